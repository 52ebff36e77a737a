package main

import (
	"context"
	"fmt"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// compareStreams races one step of many streams: in one call, and in a call of ONNX Runtime for each.
func (r Rules) compareStreams(ctx context.Context, shape bench.Shape, streams int) (bench.Result, error) {
	shape.Name, shape.Batch, shape.Steps, shape.Ragged = fmt.Sprint(streams, " streams of ", shape.Name), streams, 1, false
	together := library{name: "lstmrt", open: func(stack rnn.Stack, call rnn.Call, _ int) (entrant, error) {
		return newOurStreams(ctx, stack, call, r.options())
	}}
	return r.compare(ctx, shape, []library{together, {name: onnxRuntimeLibrary.name, open: newOneByOne}})
}

// stateOf returns one sequence's part of a one-way state.
func stateOf(state rnn.State, b, batch int) (own rnn.State) {
	for _, layer := range state {
		own = append(own, rnn.LayerState{H: rnntest.Sequence(layer.H, b, batch), C: rnntest.Sequence(layer.C, b, batch)})
	}
	return own
}

type ourStreams struct {
	ctx     context.Context
	model   *lstmrt.Model
	streams []*lstmrt.Stream
	in      lstmrt.Input
	out     lstmrt.Output
}

func newOurStreams(ctx context.Context, stack rnn.Stack, call rnn.Call, options []lstmrt.Option) (entrant, error) {
	model, err := lstmrt.New(stack.Network(), options...)
	if err != nil {
		return nil, err
	}
	o := &ourStreams{ctx: ctx, model: model, in: lstmrt.Input{X: call.X, Batch: call.Batch, Steps: 1}}
	for b := range call.Batch {
		stream, err := model.NewStream()
		if err == nil {
			err = stream.SetState(stateOf(call.Initial, b, call.Batch))
		}
		if err != nil {
			o.Close()
			return nil, err
		}
		o.streams = append(o.streams, stream)
	}
	return o, nil
}

func (o *ourStreams) Run() error { return o.model.RunStreams(o.ctx, o.streams, o.in, &o.out) }

func (o *ourStreams) Results() ([]float32, rnn.State) { return o.out.Y, o.out.State }

func (o *ourStreams) Close() { o.model.Close() }

// oneByOne passes each stream through one session's bound buffers.
type oneByOne struct {
	*onnxRuntime
	one, all       rnn.Call
	initial, final []rnn.State // by stream
}

func newOneByOne(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
	o := &oneByOne{one: stack.NewCall(1, 1), all: call.Twin()}
	o.one.Initial = stack.NewState(1)
	for b := range call.Batch {
		o.initial, o.final = append(o.initial, stateOf(call.Initial, b, call.Batch)), append(o.final, stateOf(o.all.Final, b, call.Batch))
	}
	var err error
	o.onnxRuntime, err = openGraph(stack, o.one, threads)
	return o, err
}

func (o *oneByOne) Run() error {
	for b := range o.all.Batch {
		copy(o.graph.inputs[0].values, rnntest.Sequence(o.all.X, b, o.all.Batch))
		o.one.Initial.CopyFrom(o.initial[b])
		if err := o.onnxRuntime.Run(); err != nil {
			return err
		}
		copy(rnntest.Sequence(o.all.Y, b, o.all.Batch), o.graph.y)
		o.final[b].CopyFrom(o.graph.final)
	}
	return nil
}

func (o *oneByOne) Results() ([]float32, rnn.State) { return o.all.Y, o.all.Final }
