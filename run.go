package lstmrt

import (
	"context"
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/rnn"
)

// An Input is a batch of sequences. [Model.Run] only reads it.
type Input struct {
	X            []float32 // [Batch, Steps, input size]
	IDs          []int     // [Batch, Steps], in place of X for a model that takes tokens
	Batch, Steps int       // each at least 1

	// Lengths holds each sequence's number of valid steps, from 1 to Steps and in any
	// order. What lies past a length is ignored. If it is empty, all steps are valid.
	Lengths []int
	// State is the initial state: zeros where it is empty.
	State rnn.State
}

// An Output receives the results of [Model.Run], which reuses its memory from call
// to call. The zero value is ready. Calls that run at once each need their own.
type Output struct {
	Y     []float32 // zero past each length
	Shape []int     // of Y: [batch, steps, output size]
	State rnn.State // after each sequence's last valid step

	// A call computes into these where it must not yet overwrite the fields above.
	spareY     []float32
	spareState rnn.State
}

// Run computes a batch into out, and allocates nothing once out has grown to fit.
// The input may share memory with out, as when out.State is passed back as in.State.
//
// Bad input leaves out as it was. So does a call that fails midway or that ctx
// ends, except for the values in out.Y, unless they are its input.
func (m *Model) Run(ctx context.Context, in Input, out *Output) error {
	if out == nil {
		return errors.New("the output is nil; pass a pointer to an Output")
	}
	size, err := m.check(&in)
	if err != nil {
		return err
	}
	y := resize(out.Y, size)
	call := rnn.Call{Batch: in.Batch, Steps: in.Steps, Lengths: in.Lengths, X: in.X, Initial: in.State, Y: y}
	aliased := in.overlaps(y)
	if aliased {
		out.spareY = resize(out.spareY, size)
		call.Y = out.spareY
	}
	out.spareState = m.lstms.ResizeState(out.spareState, in.Batch)
	call.Final = out.spareState
	if err := m.compute(ctx, &call); err != nil {
		return err
	}
	if aliased {
		copy(y, call.Y)
	}
	out.Y, out.Shape = y, append(out.Shape[:0], in.Batch, in.Steps, m.outputSize)
	out.State = m.lstms.ResizeState(out.State, in.Batch)
	copyState(out.State, call.Final)
	return nil
}

// check returns the number of values in the output.
func (m *Model) check(in *Input) (int, error) {
	if len(in.IDs) > 0 {
		return 0, m.takesNoIDs()
	}
	if in.Batch < 1 || in.Steps < 1 {
		return 0, fmt.Errorf("the batch size is %d and the number of steps %d; each must be at least 1", in.Batch, in.Steps)
	}
	if _, ok := array.Count(in.Batch, in.Steps, max(m.inputSize, m.outputSize)); !ok {
		return 0, fmt.Errorf("a batch of %d with %d steps is too large to address", in.Batch, in.Steps)
	}
	if want := in.Batch * in.Steps * m.inputSize; len(in.X) != want {
		return 0, fmt.Errorf("x has %d values, but its shape [batch steps features] = [%d %d %d] needs %d",
			len(in.X), in.Batch, in.Steps, m.inputSize, want)
	}
	if len(in.Lengths) != 0 && len(in.Lengths) != in.Batch {
		return 0, fmt.Errorf("there are %d lengths, but the batch has %d sequences", len(in.Lengths), in.Batch)
	}
	for b, length := range in.Lengths {
		if length < 1 || length > in.Steps {
			return 0, fmt.Errorf("lengths[%d] is %d; it must be from 1 to the number of steps, %d", b, length, in.Steps)
		}
	}
	return in.Batch * in.Steps * m.outputSize, m.lstms.CheckState(in.State, in.Batch)
}

func (m *Model) takesNoIDs() error {
	return fmt.Errorf("the model has no embedding, so it takes no token ids; give it %d features for each step", m.inputSize)
}

func (in *Input) overlaps(values []float32) bool {
	for _, layer := range in.State {
		if overlap(layer.H, values) || overlap(layer.C, values) {
			return true
		}
	}
	return overlap(in.X, values)
}
