package engine

import (
	"context"
	"errors"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A sequence is a program made of programs, each for the next few layers of a stack.
type sequence struct {
	parts   []part
	between spare.Pool[[2][]float32] // which the parts write in turn
}

type part struct {
	rnn.Program
	layers, outputSize int
}

func (s *sequence) add(backend rnn.Backend, stack rnn.Stack) error {
	program, err := backend.Compile(stack)
	if err == nil {
		s.parts = append(s.parts, part{program, len(stack), stack.OutputSize()})
	}
	return err
}

func (s *sequence) Run(ctx context.Context, call rnn.Call) error {
	between := s.between.Get()
	if between == nil {
		between = new([2][]float32)
	}
	defer s.between.Put(between)
	first := 0
	for i, p := range s.parts {
		next := layersOf(call, first, p.layers)
		if i < len(s.parts)-1 {
			between[i%2] = spare.Resize(between[i%2], call.Batch*call.Steps*p.outputSize)
			next.Y = between[i%2]
		}
		if err := p.Run(ctx, next); err != nil {
			return err
		}
		call.X, first = next.Y, first+p.layers
	}
	return nil
}

func (s *sequence) Close() error {
	var err error
	for _, p := range s.parts {
		err = errors.Join(err, p.Close())
	}
	return err
}
