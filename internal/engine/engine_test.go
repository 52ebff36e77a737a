package engine

import (
	"context"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// backend lets the common suite drive engines.
type backend Options

func (b backend) Compile(stack rnn.Stack) (rnn.Program, error) {
	e, err := New(stack.Network(), Options(b))
	return asProgram{e}, err
}

type asProgram struct{ *Engine }

func (p asProgram) Run(ctx context.Context, call rnn.Call) error {
	return p.Engine.Run(ctx, Call{Call: call})
}

func smallStack() rnn.Stack {
	return rnn.Geometry{Input: 3, Hidden: 5, Layers: 1}.Zeros("lstm").Randomize(1)
}

func TestBackendNames(t *testing.T) {
	stack := smallStack()
	for _, name := range []string{"", "auto", "cpu", "gonum"} {
		e := rnntest.Compile(t, backend{Backend: name}, stack).(asProgram)
		rnntest.Check(t, e, stack, stack.RandomCall(2, 3, 1))
		if kernels := e.Placement().Kernels; kernels == "" || name == "gonum" && kernels != name {
			t.Errorf("backend %q runs on the kernels %q", name, kernels)
		}
	}
	if _, err := New(stack.Network(), Options{Backend: "gpu"}); err == nil || !strings.Contains(err.Error(), "cudnn") {
		t.Errorf("got %v, want an error that lists the backends", err)
	}
}

// layerByLayer compiles each layer as a part of its own.
type layerByLayer struct{}

func (layerByLayer) Compile(stack rnn.Stack) (rnn.Program, error) {
	s := new(sequence)
	for k := range stack {
		if err := s.add(rnntest.Reference{}, stack[k:k+1]); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func TestSequence(t *testing.T) { rnntest.Run(t, layerByLayer{}) }
