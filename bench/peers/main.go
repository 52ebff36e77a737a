// Peers times lstmrt beside ONNX Runtime, oneDNN and PyTorch, after checking that
// all compute the same. Start it with the run script, which installs them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/alecthomas/kong"
	ort "github.com/yalue/onnxruntime_go"

	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
)

type command struct {
	Shapes  []bench.Shape `arg:"" optional:"" name:"shape" help:"A standard shape's name, or INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS and perhaps ,ragged. The default is all the standard shapes."`
	Random  uint          `placeholder:"N" help:"Time this many shapes, drawn at random."`
	Seed    uint64        `default:"1" help:"The seed for --random."`
	Streams int           `placeholder:"N" xor:"mode" help:"Time one step of N streams of each shape: in one call, and in a call of ONNX Runtime for each."`
	Train   bool          `xor:"mode" help:"Time a step of training beside PyTorch; by default on the standard shapes that have a batch."`
	Model   []string      `placeholder:"FILE" xor:"mode" sep:"none" help:"In place of shapes: the absolute path of an ONNX model to time whole, beside ONNX Runtime. May be repeated."`
	Batch   int           `default:"1" help:"The sequences in each call to a --model."`
	Steps   int           `default:"30" help:"The steps in each call to a --model."`
	Rules
	JSON  bool   `help:"Print JSON instead of a table."`
	Chart string `placeholder:"FILE" help:"Also draw the results, as SVG, at this absolute path."`
}

func main() {
	// One OpenMP team serves all shapes. With more of its threads than cores, it would stop spinning.
	runtime.LockOSThread()
	var c command
	parser := kong.Parse(&c, kong.Name("bench/peers/run"),
		kong.Description("Time lstmrt beside ONNX Runtime, oneDNN and PyTorch, after checking that their results agree."))
	parser.FatalIfErrorf(c.run(context.Background()))
}

func (c *command) run(ctx context.Context) error {
	if c.Threads < 1 {
		return errors.New("--threads must be at least 1")
	}
	if c.Train && c.rounds() {
		return errors.New("training is always in float32; leave out --precision")
	}
	if err := startONNXRuntime(); err != nil {
		return fmt.Errorf("cannot load ONNX Runtime; start this program with bench/peers/run: %w", err)
	}
	hardware, err := c.findMachine()
	if err != nil {
		return err
	}
	if c.rounds() {
		hardware += " (the precision differs: the peers are in float32)"
	}
	var report bench.Report
	report.Setup = bench.Setup(fmt.Sprintf("%s, threads %d, ONNX Runtime %s, oneDNN %s", hardware, c.Threads, ort.GetVersion(), oneDNNVersion()))
	if c.Train {
		report.Setup = bench.Setup(fmt.Sprintf("%s, threads %d, training", hardware, c.Threads))
	}
	for _, row := range c.rows(ctx) {
		fmt.Fprintln(os.Stderr, "timing", row.name)
		result, err := row.measure()
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		report.Add(result)
	}
	if c.machine != nil {
		report.Machine = c.machine.String()
	}
	if c.Chart != "" {
		if err := atomicfile.Write(c.Chart, report.WriteChart); err != nil {
			return err
		}
	}
	if c.JSON {
		return report.WriteJSON(os.Stdout)
	}
	return report.WriteTable(os.Stdout)
}

// A row is a race that is yet to be run.
type row struct {
	name    string
	measure func() (bench.Result, error)
}

func (c *command) rows(ctx context.Context) (rows []row) {
	for _, path := range c.Model {
		rows = append(rows, row{path, func() (bench.Result, error) { return c.compareModel(ctx, path, c.Batch, c.Steps) }})
	}
	if len(rows) > 0 {
		return rows
	}
	if c.Train && len(c.Shapes) == 0 && c.Random == 0 {
		c.Shapes = bench.TrainingShapes()
	}
	for shape := range bench.Choose(c.Shapes, c.Random, c.Seed) {
		rows = append(rows, row{shape.Name, func() (bench.Result, error) {
			if c.Train {
				return c.compareTraining(ctx, shape)
			}
			if c.Streams > 0 {
				return c.compareStreams(ctx, shape, c.Streams)
			}
			return c.compare(ctx, shape, append([]library{c.ours(ctx)}, peers...))
		}})
	}
	return rows
}
