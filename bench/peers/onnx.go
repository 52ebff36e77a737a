package main

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

var onnxGates = saveable.GateOrder{rnn.InputGate, rnn.OutputGate, rnn.ForgetGate, rnn.CandidateGate}

// A port is an input or output of a graph, and the memory that is bound to it.
type port struct {
	name   string
	values []float32
	dims   []int
}

// A graph is the ONNX model that costs ONNX Runtime least for one call: every
// size is fixed, and x and y keep the LSTM operator's own layouts.
type graph struct {
	*onnxpb.Graph
	inputs, outputs []port

	y     []float32 // [steps, directions, batch, hidden]
	final rnn.State
}

func newGraph(stack rnn.Stack, call rnn.Call) *graph {
	g := &graph{Graph: &onnxpb.Graph{Name: "lstm"}, y: make([]float32, len(call.Y)), final: stack.NewState(call.Batch)}
	x := g.input("x", swapAxes(call.X, call.Batch, call.Steps), call.Steps, call.Batch, stack.InputSize())
	lengths := "" // an input that is left out
	if len(call.Lengths) > 0 {
		lengths = "lengths"
		g.node("Cast", []string{g.sizes("wide_lengths", call.Lengths...)}, []string{lengths}, onnxpb.Int("to", onnxpb.Int32))
	}
	for k, layer := range stack {
		name := func(part string) string { return fmt.Sprintf("%s_%d", part, k) }
		directions, hidden := len(layer.Cells), layer.Cells[0].Hidden

		weights := exportWeights(layer, onnxGates)
		var biases []float32
		for _, bias := range weights.bias {
			biases = slices.Concat(biases, bias, make([]float32, len(bias))) // the second is the recurrent bias
		}
		inputs := []string{
			x,
			g.weights(name("w"), weights.input, directions, rnn.Gates*hidden, layer.InputSize()),
			g.weights(name("r"), weights.recurrent, directions, rnn.Gates*hidden, hidden),
			g.weights(name("b"), biases, directions, 2*rnn.Gates*hidden),
			lengths,
		}
		state := []int{directions, call.Batch, hidden}
		if initial := call.Initial.Layer(k); len(initial.H) > 0 {
			inputs = append(inputs, g.input(name("h0"), initial.H, state...), g.input(name("c0"), initial.C, state...))
		}
		direction := "forward"
		if directions == 2 {
			direction = "bidirectional"
		}
		y := name("y")
		g.node("LSTM", inputs, []string{y, g.output(name("h"), g.final[k].H, state...), g.output(name("c"), g.final[k].C, state...)},
			onnxpb.Int("hidden_size", hidden), onnxpb.String("direction", direction))

		if k == len(stack)-1 {
			g.output(y, g.y, call.Steps, directions, call.Batch, hidden)
			break
		}
		if directions > 1 && call.Batch > 1 { // otherwise the values are in order already
			g.node("Transpose", []string{y}, []string{name("joined")}, onnxpb.Ints("perm", 0, 2, 1, 3))
			y = name("joined")
		}
		x = name("x")
		g.node("Reshape", []string{y, g.sizes(name("shape"), call.Steps, call.Batch, layer.OutputSize())}, []string{x})
	}
	return g
}

func (g *graph) input(name string, values []float32, dims ...int) string {
	g.inputs, g.Input = append(g.inputs, port{name, values, dims}), append(g.Input, describe(name, dims))
	return name
}

func (g *graph) output(name string, values []float32, dims ...int) string {
	g.outputs, g.Output = append(g.outputs, port{name, values, dims}), append(g.Output, describe(name, dims))
	return name
}

func describe(name string, dims []int) *onnxpb.Port {
	var sizes []any
	for _, size := range dims {
		sizes = append(sizes, size)
	}
	return onnxpb.NewPort(name, onnxpb.Float32, sizes...)
}

func (g *graph) weights(name string, values []float32, dims ...int) string {
	g.Initializer = append(g.Initializer, onnxpb.FloatTensor(name, values, dims...))
	return name
}

func (g *graph) sizes(name string, values ...int) string {
	g.Initializer = append(g.Initializer, onnxpb.IntTensor(name, widen(values)...))
	return name
}

func widen(values []int) (wide []int64) {
	for _, v := range values {
		wide = append(wide, int64(v))
	}
	return wide
}

func (g *graph) node(operator string, inputs, outputs []string, attributes ...*onnxpb.Attribute) {
	g.Node = append(g.Node, &onnxpb.Node{OpType: operator, Input: inputs, Output: outputs, Attribute: attributes})
}
