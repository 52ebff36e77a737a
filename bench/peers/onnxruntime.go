package main

import (
	"errors"
	"slices"

	ort "github.com/yalue/onnxruntime_go"
	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
)

// startONNXRuntime loads the library, which the run script puts on the loader's path.
func startONNXRuntime() error {
	ort.SetSharedLibraryPath("libonnxruntime.so")
	return ort.InitializeEnvironment()
}

// A session runs a model whose inputs and outputs are bound once.
type session struct {
	runner  *ort.DynamicAdvancedSession
	binding *ort.IoBinding
	owned   []interface{ Destroy() error }
}

func (s *session) open(model []byte, threads int) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	s.owned = append(s.owned, options)
	err = errors.Join(
		options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelEnableAll),
		options.SetIntraOpNumThreads(threads),
		options.SetInterOpNumThreads(1),
	)
	if err != nil {
		return err
	}
	if s.runner, err = ort.NewDynamicAdvancedSessionWithONNXData(model, nil, nil, options); err != nil {
		return err
	}
	s.owned = append(s.owned, s.runner)
	if s.binding, err = s.runner.CreateIoBinding(); err == nil {
		s.owned = append(s.owned, s.binding)
	}
	return err
}

func bindArray[T float32 | int64](s *session, bind func(string, ort.Value) error, name string, values []T, dims ...int) error {
	tensor, err := ort.NewTensor(widen(dims), values)
	if err != nil {
		return err
	}
	s.owned = append(s.owned, tensor)
	return bind(name, tensor)
}

func (s *session) Run() error { return s.runner.RunWithBinding(s.binding) }

func (s *session) Close() {
	for _, object := range slices.Backward(s.owned) {
		_ = object.Destroy() // releasing reports no errors
	}
}

// onnxRuntime is a session on the graph for one call.
type onnxRuntime struct {
	session
	graph                    *graph
	batch, steps, directions int
}

func newONNXRuntime(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
	return openGraph(stack, call, threads)
}

func openGraph(stack rnn.Stack, call rnn.Call, threads int) (*onnxRuntime, error) {
	o := &onnxRuntime{graph: newGraph(stack, call), batch: call.Batch, steps: call.Steps, directions: len(stack[len(stack)-1].Cells)}
	model, err := proto.Marshal(onnxpb.NewModel(o.graph.Graph))
	if err == nil {
		err = o.open(model, threads)
	}
	if err == nil {
		err = errors.Join(o.bind(o.graph.inputs, o.binding.BindInput), o.bind(o.graph.outputs, o.binding.BindOutput))
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *onnxRuntime) bind(ports []port, bind func(string, ort.Value) error) (err error) {
	for _, p := range ports {
		err = errors.Join(err, bindArray(&o.session, bind, p.name, p.values, p.dims...))
	}
	return err
}

func (o *onnxRuntime) Results() ([]float32, rnn.State) {
	return swapAxes(o.graph.y, o.steps*o.directions, o.batch), o.graph.final
}
