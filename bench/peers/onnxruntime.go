package main

import (
	"errors"
	"slices"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/lstmrt/lstmrt/rnn"
)

// onnxRuntime runs a graph whose inputs and outputs are bound once.
type onnxRuntime struct {
	graph   *graph
	session *ort.DynamicAdvancedSession
	binding *ort.IoBinding
	owned   []interface{ Destroy() error }

	batch, steps, directions int
}

// startONNXRuntime loads the library, which the run script puts on the loader's path.
func startONNXRuntime() error {
	ort.SetSharedLibraryPath("libonnxruntime.so")
	return ort.InitializeEnvironment()
}

func newONNXRuntime(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
	o := &onnxRuntime{graph: newGraph(stack, call), batch: call.Batch, steps: call.Steps, directions: len(stack[len(stack)-1].Cells)}
	if err := o.open(threads); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *onnxRuntime) open(threads int) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	o.owned = append(o.owned, options)
	err = errors.Join(
		options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelEnableAll),
		options.SetIntraOpNumThreads(threads),
		options.SetInterOpNumThreads(1),
	)
	if err != nil {
		return err
	}
	if o.session, err = ort.NewDynamicAdvancedSessionWithONNXData(o.graph.model(), nil, nil, options); err != nil {
		return err
	}
	o.owned = append(o.owned, o.session)
	if o.binding, err = o.session.CreateIoBinding(); err != nil {
		return err
	}
	o.owned = append(o.owned, o.binding)
	return errors.Join(o.bind(o.graph.inputs, o.binding.BindInput), o.bind(o.graph.outputs, o.binding.BindOutput))
}

func (o *onnxRuntime) bind(ports []port, bind func(string, ort.Value) error) error {
	for _, p := range ports {
		var shape ort.Shape
		for _, size := range p.dims {
			shape = append(shape, int64(size))
		}
		tensor, err := ort.NewTensor(shape, p.values)
		if err != nil {
			return err
		}
		o.owned = append(o.owned, tensor)
		if err := bind(p.name, tensor); err != nil {
			return err
		}
	}
	return nil
}

func (o *onnxRuntime) Run() error { return o.session.RunWithBinding(o.binding) }

func (o *onnxRuntime) Results() ([]float32, rnn.State) {
	return swapAxes(o.graph.y, o.steps*o.directions, o.batch), o.graph.final
}

func (o *onnxRuntime) Close() {
	for _, object := range slices.Backward(o.owned) {
		_ = object.Destroy() // releasing reports no errors
	}
}
