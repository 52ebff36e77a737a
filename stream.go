package lstmrt

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/engine"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Stream runs one sequence whose steps arrive over time, and carries its state
// from call to call. A call that fails leaves the state as it was. A model can have
// any number of streams, each used by one goroutine at a time.
type Stream struct {
	model       *Model
	state, next rnn.State
	y, spareY   []float32
	id          [1]int
	row         int // in the latest [Model.RunStreams]
}

// NewStream returns a stream whose state is zero. It fails for a model whose output
// depends on later steps.
func (m *Model) NewStream() (*Stream, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	if m.cannotStream != nil {
		return nil, m.cannotStream
	}
	return &Stream{
		model: m, state: m.lstms.NewState(1), next: m.lstms.NewState(1),
		y: make([]float32, m.outputSize), spareY: make([]float32, m.outputSize),
	}, nil
}

func checkStreams(net *rnn.Network) error {
	for i, layer := range net.Layers {
		reason := ""
		switch l := layer.(type) {
		case *rnn.LSTM:
			if len(l.Cells) > 1 {
				reason = fmt.Sprintf("of %q is bidirectional", l.Name)
			}
		case *rnn.Reverse:
			reason = "reverses the sequence"
		case *rnn.Repeat:
			reason = "repeats a summary of the whole sequence"
		}
		if reason != "" {
			return fmt.Errorf("the model cannot stream: layer %d %s, so its output depends on later steps; run whole sequences instead", i, reason)
		}
	}
	return nil
}

// Step takes one step's features and returns its output, and allocates nothing. The
// output is valid until the stream's next call, whose input it may be. A model that
// ends in a last or a final gives its answer for the sequence so far.
func (s *Stream) Step(x []float32) ([]float32, error) {
	if len(x) != s.model.inputSize || s.model.vocabulary > 0 {
		return nil, cmp.Or(s.model.checkKind(true, false), fmt.Errorf("x has %d values, but the model takes %d features for each step", len(x), s.model.inputSize))
	}
	return s.advance(context.Background(), x, nil, 1)
}

// StepID is [Stream.Step] for a model that takes tokens.
func (s *Stream) StepID(id int) ([]float32, error) {
	s.id[0] = id
	return s.FeedIDs(context.Background(), s.id[:])
}

// Feed is [Stream.Step] for a chunk x [steps, input size]. The result is [steps, output
// size] or, after a last or a final, the one answer. An empty chunk gives an empty result.
func (s *Stream) Feed(ctx context.Context, x []float32) ([]float32, error) {
	if len(x)%s.model.inputSize != 0 {
		return nil, fmt.Errorf("x has %d values, which is no whole number of steps of %d features", len(x), s.model.inputSize)
	}
	return s.feed(ctx, &Input{X: x, Batch: 1, Steps: len(x) / s.model.inputSize})
}

// FeedIDs is [Stream.Feed] for a model that takes tokens.
func (s *Stream) FeedIDs(ctx context.Context, ids []int) ([]float32, error) {
	return s.feed(ctx, &Input{IDs: ids, Batch: 1, Steps: len(ids)})
}

func (s *Stream) feed(ctx context.Context, in *Input) ([]float32, error) {
	if in.Steps == 0 {
		return nil, s.model.checkOpen()
	}
	if _, err := s.model.check(in); err != nil {
		return nil, err
	}
	return s.advance(ctx, in.X, in.IDs, in.Steps)
}

func (s *Stream) advance(ctx context.Context, x []float32, ids []int, steps int) ([]float32, error) {
	if overlap(x, s.y[:cap(s.y)]) {
		s.y, s.spareY = s.spareY, s.y
	}
	s.y = spare.Resize(s.y, s.model.OutputSteps(steps)*s.model.outputSize)
	var call engine.Call
	call.Batch, call.Steps, call.X, call.IDs, call.Initial, call.Y, call.Final = 1, steps, x, ids, s.state, s.y, s.next
	if err := s.model.compute(ctx, &call); err != nil {
		return nil, err
	}
	s.state, s.next = s.next, s.state
	return s.y, nil
}

// Reset sets the state to zero, to start a new sequence.
func (s *Stream) Reset() { s.state.CopyFrom(nil) }

// State returns a copy of the state, which is that of a batch of 1.
func (s *Stream) State() rnn.State { return s.state.Clone() }

// SetState copies in a state for a batch of 1, from this or any other stream or run
// of an equal model. What is empty stands for zeros.
func (s *Stream) SetState(state rnn.State) error {
	if err := s.model.lstms.CheckState(state, 1); err != nil {
		return err
	}
	s.state.CopyFrom(state)
	return nil
}
