package lstmrt

import (
	"context"
	"fmt"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Stream runs one sequence whose steps arrive over time, and carries its state
// from call to call. A call that fails leaves the state as it was. A model can have
// any number of streams, each used by one goroutine at a time.
type Stream struct {
	model       *Model
	state, next rnn.State
	y, spareY   []float32
}

// NewStream returns a stream whose state is zero. It fails for a model whose output
// depends on later steps.
func (m *Model) NewStream() (*Stream, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	for k, l := range m.lstms {
		if len(l.Cells) > 1 {
			return nil, fmt.Errorf("the model cannot stream: layer %d of %q is bidirectional, so its output depends on later steps; run whole sequences instead", k, l.Name)
		}
	}
	return &Stream{
		model: m, state: m.lstms.NewState(1), next: m.lstms.NewState(1),
		y: make([]float32, m.outputSize), spareY: make([]float32, m.outputSize),
	}, nil
}

// Step takes one step's features and returns its output, and allocates nothing. The
// output is valid until the next Step or Feed, whose input it may be.
func (s *Stream) Step(x []float32) ([]float32, error) {
	if len(x) != s.model.inputSize {
		return nil, fmt.Errorf("x has %d values, but the model takes %d features for each step", len(x), s.model.inputSize)
	}
	return s.advance(context.Background(), x, 1)
}

// StepID is [Stream.Step] for a model that takes tokens, and an error for one that takes features.
func (s *Stream) StepID(int) ([]float32, error) { return nil, s.model.takesNoIDs() }

// Feed is [Stream.Step] for a chunk of any number of steps, none included: x is
// [steps, input size] and the result [steps, output size].
func (s *Stream) Feed(ctx context.Context, x []float32) ([]float32, error) {
	if len(x)%s.model.inputSize != 0 {
		return nil, fmt.Errorf("x has %d values, which is no whole number of steps of %d features", len(x), s.model.inputSize)
	}
	if len(x) == 0 {
		return nil, s.model.checkOpen()
	}
	in := Input{X: x, Batch: 1, Steps: len(x) / s.model.inputSize}
	if _, err := s.model.check(&in); err != nil {
		return nil, err
	}
	return s.advance(ctx, x, in.Steps)
}

func (s *Stream) advance(ctx context.Context, x []float32, steps int) ([]float32, error) {
	if overlap(x, s.y[:cap(s.y)]) {
		s.y, s.spareY = s.spareY, s.y
	}
	s.y = resize(s.y, steps*s.model.outputSize)
	call := rnn.Call{Batch: 1, Steps: steps, X: x, Initial: s.state, Y: s.y, Final: s.next}
	if err := s.model.compute(ctx, &call); err != nil {
		return nil, err
	}
	s.state, s.next = s.next, s.state
	return s.y, nil
}

// Reset sets the state to zero, to start a new sequence.
func (s *Stream) Reset() { copyState(s.state, nil) }

// State returns a copy of the state, which is that of a batch of 1.
func (s *Stream) State() rnn.State { return s.state.Clone() }

// SetState copies in a state for a batch of 1, from this or any other stream or run
// of an equal model. What is empty stands for zeros.
func (s *Stream) SetState(state rnn.State) error {
	if err := s.model.lstms.CheckState(state, 1); err != nil {
		return err
	}
	copyState(s.state, state)
	return nil
}
