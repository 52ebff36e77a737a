package main

import (
	"context"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

// ourModel is lstmrt through its public API, checks and copies included.
type ourModel struct {
	*bench.Caller
	model *lstmrt.Model
}

func ours(ctx context.Context, backend string) library {
	return library{"lstmrt", func(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
		model, err := lstmrt.New(stack.Network(), lstmrt.WithBackend(backend), lstmrt.WithThreads(threads))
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

// ourHardware names the kernels that a backend picks on this machine.
func ourHardware(backend string) (string, error) {
	model, err := lstmrt.New(bench.Shapes[0].Stack().Network(), lstmrt.WithBackend(backend))
	if err != nil {
		return "", err
	}
	defer model.Close()
	return bench.Hardware(model), nil
}
