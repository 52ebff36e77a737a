package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

// Trained weights amplify rounding more than the standard shapes' do.
const modelTolerance = 1e-4

// compareModel races lstmrt and ONNX Runtime on an ONNX file with one batch-major input and output.
func (r Rules) compareModel(ctx context.Context, path string, batch, steps int) (bench.Result, error) {
	net, err := lstmrt.Load(path)
	if err != nil {
		return bench.Result{}, err
	}
	in, err := bench.NewInput(net, batch, steps)
	if err != nil {
		return bench.Result{}, err
	}
	in.State = nil // the graph has no input for it
	model, err := lstmrt.New(net, r.options()...)
	if err != nil {
		return bench.Result{}, err
	}
	defer model.Close()
	var out lstmrt.Output
	run := func() error { return model.Run(ctx, in, &out) }
	if err := run(); err != nil {
		return bench.Result{}, err
	}

	var peer session
	defer peer.Close()
	y := make([]float32, len(out.Y))
	if err := peer.openFile(path, r.Threads, in, port{values: y, dims: out.Shape}); err != nil {
		return bench.Result{}, err
	}
	if err := peer.Run(); err != nil {
		return bench.Result{}, err
	}
	if distance, limit := rnn.Distance(y, out.Y), r.ourTolerance(modelTolerance); distance > limit {
		return bench.Result{}, fmt.Errorf("the two outputs lie %.2g apart; the limit is %g", distance, limit)
	}
	timings, err := r.race(ctx, []bench.Contender{{Name: "lstmrt", Run: run}, {Name: onnxRuntimeLibrary.name, Run: peer.Run}})
	if err != nil {
		return bench.Result{}, err
	}
	return bench.NewResult(filepath.Base(path), net, in, timings), nil
}

func (s *session) openFile(path string, threads int, in lstmrt.Input, y port) error {
	model, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	inputs, outputs, err := ort.GetInputOutputInfoWithONNXData(model)
	if err != nil {
		return err
	}
	if len(inputs) != 1 || len(outputs) != 1 {
		return fmt.Errorf("the graph has %d inputs and %d outputs; lstmrt convert makes one that has one of each", len(inputs), len(outputs))
	}
	if err := s.open(model, threads); err != nil {
		return err
	}
	if in.IDs != nil {
		err = bindArray(s, s.binding.BindInput, inputs[0].Name, widen(in.IDs), in.Batch, in.Steps)
	} else {
		err = bindArray(s, s.binding.BindInput, inputs[0].Name, in.X, in.Batch, in.Steps, len(in.X)/(in.Batch*in.Steps))
	}
	if err != nil {
		return err
	}
	return bindArray(s, s.binding.BindOutput, outputs[0].Name, y.values, y.dims...)
}
