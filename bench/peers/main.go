// Peers times lstmrt beside ONNX Runtime and oneDNN, after checking that all
// three compute the same. Start it with the run script, which installs them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"
	ort "github.com/yalue/onnxruntime_go"

	"github.com/lstmrt/lstmrt/bench"
)

type command struct {
	Shapes  []bench.Shape `arg:"" optional:"" name:"shape" help:"A standard shape's name, or INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS. The default is all the standard shapes."`
	Threads int           `default:"1" help:"Threads for each contender."`
	Time    time.Duration `default:"1s" help:"About how long to time each contender on each shape."`
	Backend string        `default:"cpu" enum:"cpu,gonum,auto" help:"The backend of lstmrt to time: cpu, gonum or auto."`
	JSON    bool          `help:"Print JSON instead of a table."`
}

func main() {
	var c command
	parser := kong.Parse(&c, kong.Name("bench/peers/run"),
		kong.Description("Time lstmrt beside ONNX Runtime and oneDNN, after checking that their results agree."))
	parser.FatalIfErrorf(c.run(context.Background()))
}

func (c *command) run(ctx context.Context) error {
	if c.Threads < 1 {
		return errors.New("--threads must be at least 1")
	}
	if len(c.Shapes) == 0 {
		c.Shapes = bench.Shapes
	}
	if err := startONNXRuntime(); err != nil {
		return fmt.Errorf("cannot load ONNX Runtime; start this program with bench/peers/run: %w", err)
	}
	hardware, err := ourHardware(c.Backend)
	if err != nil {
		return err
	}
	libraries := append([]library{ours(ctx, c.Backend)}, peers...)
	var report bench.Report
	report.Setup = bench.Setup(fmt.Sprintf("%s, threads %d, ONNX Runtime %s, oneDNN %s", hardware, c.Threads, ort.GetVersion(), oneDNNVersion()))
	for _, shape := range c.Shapes {
		fmt.Fprintln(os.Stderr, "timing", shape.Name)
		result, err := compare(ctx, shape, libraries, c.Threads, c.Time)
		if err != nil {
			return fmt.Errorf("%s: %w", shape.Name, err)
		}
		report.Add(result)
	}
	if c.JSON {
		return report.WriteJSON(os.Stdout)
	}
	return report.WriteTable(os.Stdout)
}
