package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

// The sizes of a typical call, for a model whose own are not given.
const (
	typicalBatch = 32
	typicalSteps = 100
)

type benchCommand struct {
	Model     string        `arg:"" optional:"" help:"The model to time; by default the standard shapes, with random weights."`
	Batch     *int          `placeholder:"N" help:"The sequences in each call to MODEL; 1 if only --steps is given."`
	Steps     *int          `placeholder:"N" help:"The steps in each call to MODEL; 100 if only --batch is given."`
	Shape     []bench.Shape `sep:"none" placeholder:"SHAPE" help:"In place of MODEL: a standard shape's name, or INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS. May be repeated."`
	Random    uint          `placeholder:"N" help:"In place of MODEL: this many shapes, drawn at random."`
	Seed      uint64        `default:"1" placeholder:"N" help:"The seed for --random; by default ${default}."`
	Parts     bool          `help:"Also time the parts of each shape's call alone, to show what keeps it from the limit. Needs --threads 1."`
	Train     bool          `help:"Time a step of training with Adam; by default on the standard shapes that have a batch."`
	Serve     bool          `help:"Time lstmrt serve under load, with batching and without; by default on step-256x2, or single steps of MODEL."`
	Clients   *int          `placeholder:"N" help:"The clients for --serve; by default 256."`
	Time      time.Duration `default:"200ms" placeholder:"DURATION" help:"About how long to time each row; by default ${default}."`
	JSON      bool          `help:"Print JSON."`
	Loading   LoadFlags     `embed:""`
	Computing ComputeFlags  `embed:""`
}

func (*benchCommand) Help() string {
	return `Each row is the median time of a call on random input, after a warm-up. Without --batch and --steps, a model is timed on one step, on a sequence of 100 steps, and on a batch of 32 such sequences.

Examples:

	lstmrt bench --threads 1
	lstmrt bench --train
	lstmrt bench --serve --time 5s
	lstmrt bench model.ckpt --batch 8 --steps 30 --json
	lstmrt bench --shape seq-128 --shape 20,64,2,1,1,30`
}

func (b *benchCommand) AfterApply() error {
	switch {
	case b.Model == "" && (b.Batch != nil || b.Steps != nil || b.Loading != LoadFlags{}):
		return errors.New("--batch, --steps and the loading flags need a MODEL; without one, give the sizes with --shape")
	case b.Model != "" && (len(b.Shape) > 0 || b.Random > 0):
		return errors.New("give a MODEL or shapes, by --shape or --random, not both")
	case b.Parts && (b.Model != "" || b.Train || b.Serve || b.Computing.Threads != 1):
		return errors.New("--parts times calls to shapes on one thread; give --threads 1, and no MODEL, --train or --serve")
	case b.Train && b.Computing.Precision != "float32":
		return errors.New("training is always in float32; leave out --precision")
	case b.Time < 0:
		return fmt.Errorf("--time is %v; it must not be negative", b.Time)
	}
	return cmp.Or(atLeast("batch", b.Batch, 1), atLeast("steps", b.Steps, 1), b.checkServing())
}

func (b *benchCommand) Run(ctx context.Context, c *console) error {
	if b.Serve {
		return b.timeServing(ctx, c)
	}
	timeAll := b.timeShapes
	if b.Model != "" {
		timeAll = b.timeModel
	}
	var report bench.Report
	if err := timeAll(ctx, &report); err != nil {
		return err
	}
	if b.JSON {
		return report.WriteJSON(c.out)
	}
	return report.WriteTable(c.out)
}

// A workload is the name of a row and the size of its calls.
type workload struct {
	name         string
	batch, steps int
	lengths      []int
}

func (b *benchCommand) timeShapes(ctx context.Context, report *bench.Report) error {
	if b.Train && len(b.Shape) == 0 && b.Random == 0 {
		b.Shape = bench.TrainingShapes()
	}
	for s := range bench.Choose(b.Shape, b.Random, b.Seed) {
		if err := b.timeNetwork(ctx, report, s.Stack().Network(), workload{s.Name, s.Batch, s.Steps, s.Lengths()}); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchCommand) timeModel(ctx context.Context, report *bench.Report) error {
	net, err := lstmrt.Load(b.Model, b.Loading.options()...)
	if err != nil {
		return err
	}
	if b.Batch == nil && b.Steps == nil {
		return b.timeNetwork(ctx, report, net, workload{"step", 1, 1, nil}, workload{"sequence", 1, typicalSteps, nil}, workload{"batch", typicalBatch, typicalSteps, nil})
	}
	return b.timeNetwork(ctx, report, net, workload{"call", *cmp.Or(b.Batch, new(1)), *cmp.Or(b.Steps, new(typicalSteps)), nil})
}

func (b *benchCommand) timeNetwork(ctx context.Context, report *bench.Report, net *rnn.Network, workloads ...workload) error {
	timeOne := b.timeCall
	if b.Train {
		timeOne = b.timeTraining
	}
	for _, w := range workloads {
		in, err := bench.NewInput(net, w.batch, w.steps)
		if err != nil {
			return err
		}
		in.Lengths = w.lengths
		if err := timeOne(ctx, report, w.name, net, in); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchCommand) timeCall(ctx context.Context, report *bench.Report, name string, net *rnn.Network, in lstmrt.Input) error {
	model, err := lstmrt.New(net, b.Computing.options()...)
	if err != nil {
		return err
	}
	defer model.Close()
	report.Setup = b.setup(bench.Hardware(model))
	caller, err := bench.NewCaller(ctx, model, in)
	if err != nil {
		return err
	}
	var parts []bench.Contender
	machine := bench.MachineOf(model, b.Computing.Threads)
	if b.Parts {
		if parts, err = machine.Parts(ctx, net.LSTMs(), in); err != nil {
			return err
		}
	}
	timings, err := b.race(ctx, caller.Run, parts...)
	if err != nil {
		return err
	}
	result := bench.NewResult(name, net, in, timings[:1])
	if result.Parts = timings[1:]; machine != nil {
		if result.Limit = machine.Limit(net, in); report.Machine == "" {
			report.Machine = machine.String()
		}
	}
	report.Add(result)
	return nil
}

func (b *benchCommand) timeTraining(ctx context.Context, report *bench.Report, name string, net *rnn.Network, in lstmrt.Input) error {
	learner, err := bench.NewLearner(ctx, net, in, b.Computing.options()...)
	if err != nil {
		return err
	}
	defer learner.Close()
	timings, err := b.race(ctx, learner.Run)
	if err == nil {
		report.Setup = b.setup(bench.Hardware(learner)) + ", training"
		report.Add(bench.NewTrainingResult(name, net, in, timings))
	}
	return err
}

func (b *benchCommand) race(ctx context.Context, run func() error, others ...bench.Contender) ([]bench.Timing, error) {
	return bench.Race{Budget: b.Time}.Time(ctx, append([]bench.Contender{{Name: "lstmrt", Run: run}}, others...)...)
}

func (b *benchCommand) setup(hardware string) string {
	threads := cmp.Or(b.Computing.Threads, runtime.GOMAXPROCS(0))
	return bench.Setup(fmt.Sprintf("%s backend, %s, %s", b.Computing.Backend, hardware, count(threads, "thread")))
}
