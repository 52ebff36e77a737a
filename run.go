package lstmrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/engine"
	"github.com/lstmrt/lstmrt/internal/spare"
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
	Shape []int     // of Y: [batch, steps, output size], or [batch, output size] after a last or a final
	State rnn.State // after each sequence's last valid step

	// A call computes into these where it must not yet overwrite the fields above.
	spareY     []float32
	spareState rnn.State

	gathered rnn.State // the initial state of [Model.RunStreams]
}

var errNilOutput = errors.New("the output is nil; pass a pointer to an Output")

// Run computes a batch into out, and allocates nothing once out has grown to fit.
// The input may share memory with out, as when out.State is passed back as in.State.
//
// Bad input leaves out as it was. So does a call that fails midway or that ctx
// ends, except for the values in out.Y, unless they are its input.
func (m *Model) Run(ctx context.Context, in Input, out *Output) error {
	if out == nil {
		return errNilOutput
	}
	size, err := m.check(&in)
	if err != nil {
		return err
	}
	y := spare.Resize(out.Y, size)
	call := engine.Call{Call: rnn.Call{Batch: in.Batch, Steps: in.Steps, Lengths: in.Lengths, X: in.X, Initial: in.State, Y: y}, IDs: in.IDs}
	aliased := in.overlaps(y)
	if aliased {
		out.spareY = spare.Resize(out.spareY, size)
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
	out.Y, out.Shape = y, append(out.Shape[:0], in.Batch, m.OutputSteps(in.Steps), m.outputSize)
	if !m.sequences {
		out.Shape = slices.Delete(out.Shape, 1, 2)
	}
	out.State = m.lstms.ResizeState(out.State, in.Batch)
	out.State.CopyFrom(call.Final)
	return nil
}

// check returns the number of values in the output.
func (m *Model) check(in *Input) (int, error) {
	if err := m.checkKind(len(in.X) > 0, len(in.IDs) > 0); err != nil {
		return 0, err
	}
	if in.Batch < 1 || in.Steps < 1 {
		return 0, fmt.Errorf("the batch size is %d and the number of steps %d; each must be at least 1", in.Batch, in.Steps)
	}
	_, stepsFit := array.Count(in.Batch, in.Steps, m.perStep)
	if _, restFits := array.Count(in.Batch, m.fixed); !stepsFit || !restFits {
		return 0, fmt.Errorf("a batch of %d with %d steps is too large to address", in.Batch, in.Steps)
	}
	if want := in.Batch * in.Steps * m.inputSize; m.vocabulary == 0 && len(in.X) != want {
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
	return in.Batch * m.OutputSteps(in.Steps) * m.outputSize, cmp.Or(m.checkIDs(in), m.lstms.CheckState(in.State, in.Batch))
}

// checkKind refuses features where the model takes ids, and the reverse.
func (m *Model) checkKind(features, ids bool) error {
	if ids && m.vocabulary == 0 {
		return fmt.Errorf("the model has no embedding, so it takes no token ids; give it %d features for each step", m.inputSize)
	}
	if features && m.vocabulary > 0 {
		return errors.New("the model starts with an embedding, so it takes token ids and no features; use Input.IDs, StepID or FeedIDs")
	}
	return nil
}

func (m *Model) checkIDs(in *Input) error {
	if m.vocabulary == 0 {
		return nil
	}
	if want := in.Batch * in.Steps; len(in.IDs) != want {
		return fmt.Errorf("there are %d token ids, but their shape [batch steps] = [%d %d] needs %d", len(in.IDs), in.Batch, in.Steps, want)
	}
	sizes := rnn.Call{Steps: in.Steps, Lengths: in.Lengths}
	for b := range in.Batch {
		for t, id := range in.IDs[b*in.Steps:][:sizes.Length(b)] {
			if id < 0 || id >= m.vocabulary {
				return fmt.Errorf("the token id at step %d of sequence %d is %d, but the model's ids are 0 to %d; use the vocabulary that it was trained with", t, b, id, m.vocabulary-1)
			}
		}
	}
	return nil
}

func (in *Input) overlaps(values []float32) bool {
	for _, layer := range in.State {
		if overlap(layer.H, values) || overlap(layer.C, values) {
			return true
		}
	}
	return overlap(in.X, values)
}
