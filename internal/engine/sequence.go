package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lstmrt/lstmrt/rnn"
)

// A sequence is a program made of programs, each for the next few layers of a stack.
type sequence struct {
	parts   []part
	between sync.Pool // of *[2][]float32, which the parts write in turn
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
	between, ok := s.between.Get().(*[2][]float32)
	if !ok {
		between = new([2][]float32)
	}
	defer s.between.Put(between)
	next, first := call, 0
	for i, p := range s.parts {
		if next.Y = call.Y; i < len(s.parts)-1 {
			n := call.Batch * call.Steps * p.outputSize
			between[i%2] = slices.Grow(between[i%2][:0], n)[:n]
			next.Y = between[i%2]
		}
		if next.Final = call.Final[first:][:p.layers]; len(call.Initial) > 0 {
			next.Initial = call.Initial[first:][:p.layers]
		}
		if err := p.Run(ctx, next); err != nil {
			return err
		}
		next.X, first = next.Y, first+p.layers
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
