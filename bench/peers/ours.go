package main

import (
	"context"
	"fmt"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

// ourModel is lstmrt through its public API, checks and copies included.
type ourModel struct {
	*bench.Caller
	model *lstmrt.Model
}

func (r Rules) ours(ctx context.Context) library {
	return library{name: "lstmrt", open: func(stack rnn.Stack, call rnn.Call, _ int) (entrant, error) {
		model, err := lstmrt.New(stack.Network(), r.options()...)
		if err != nil {
			return nil, err
		}
		caller, err := bench.NewCaller(ctx, model, bench.InputOf(call))
		if err != nil {
			model.Close()
			return nil, err
		}
		return ourModel{caller, model}, nil
	}}
}

func (m ourModel) Close() { m.model.Close() }

// findMachine sets the machine, and names the kernels that the backend picks on it.
func (r *Rules) findMachine() (string, error) {
	model, err := lstmrt.New(bench.Shapes[0].Stack().Network(), r.options()...)
	if err != nil {
		return "", err
	}
	defer model.Close()
	if r.rounds() && !model.Placement().Int16 {
		return "", fmt.Errorf("the %s kernels have no int16 precision on this machine", model.Placement().Kernels)
	}
	r.machine = bench.MachineOf(model, r.Threads)
	return bench.Hardware(model), nil
}
