package bench

import (
	"context"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Caller repeats one call to a model as a program would make it: through a
// stream if it is one step of one sequence and the model can stream, and
// otherwise through [lstmrt.Model.Run].
type Caller struct {
	ctx    context.Context
	model  *lstmrt.Model
	stream *lstmrt.Stream
	in     lstmrt.Input
	out    lstmrt.Output
}

// NewCaller prepares a call on an input from [NewInput]. The context covers every [Caller.Run].
func NewCaller(ctx context.Context, model *lstmrt.Model, in lstmrt.Input) (*Caller, error) {
	c := &Caller{ctx: ctx, model: model, in: in}
	if in.Batch == 1 && in.Steps == 1 {
		if stream, err := model.NewStream(); err == nil {
			c.stream = stream
			return c, stream.SetState(in.State)
		}
	}
	return c, nil
}

// Run makes the call. A stream goes on from the state that the last Run left.
func (c *Caller) Run() (err error) {
	switch {
	case c.stream == nil:
		err = c.model.Run(c.ctx, c.in, &c.out)
	case c.in.IDs != nil:
		c.out.Y, err = c.stream.StepID(c.in.IDs[0])
	default:
		c.out.Y, err = c.stream.Step(c.in.X)
	}
	return err
}

// Results returns the output and final state of the latest Run, valid until the next.
func (c *Caller) Results() (y []float32, final rnn.State) {
	if c.stream != nil {
		return c.out.Y, c.stream.State()
	}
	return c.out.Y, c.out.State
}

// Hardware names the CPU kernels and the GPU that a model or a trainer uses, for a report's setup.
func Hardware(model interface{ Placement() lstmrt.Placement }) string {
	var parts []string
	placement := model.Placement()
	if placement.Int16 {
		parts = append(parts, placement.Kernels+" kernels in int16")
	} else if placement.Kernels != "" {
		parts = append(parts, placement.Kernels+" kernels")
	}
	if placement.GPU != "" {
		parts = append(parts, placement.GPU)
	}
	return strings.Join(parts, " and ")
}
