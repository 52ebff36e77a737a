package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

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
	inputs, outputs []port
	body            message // the nodes and initializers of a GraphProto

	y     []float32 // [steps, directions, batch, hidden]
	final rnn.State
}

func newGraph(stack rnn.Stack, call rnn.Call) *graph {
	g := &graph{y: make([]float32, len(call.Y)), final: stack.NewState(call.Batch)}
	x := g.input("x", swapAxes(call.X, call.Batch, call.Steps), call.Steps, call.Batch, stack.InputSize())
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
		}
		state := []int{directions, call.Batch, hidden}
		if initial := call.Initial.Layer(k); len(initial.H) > 0 {
			const noLengths = ""
			inputs = append(inputs, noLengths, g.input(name("h0"), initial.H, state...), g.input(name("c0"), initial.C, state...))
		}
		direction := "forward"
		if directions == 2 {
			direction = "bidirectional"
		}
		y := name("y")
		g.node("LSTM", inputs, []string{y, g.output(name("h"), g.final[k].H, state...), g.output(name("c"), g.final[k].C, state...)},
			intAttribute("hidden_size", hidden), stringAttribute("direction", direction))

		if k == len(stack)-1 {
			g.output(y, g.y, call.Steps, directions, call.Batch, hidden)
			break
		}
		if directions > 1 && call.Batch > 1 { // otherwise the values are in order already
			g.node("Transpose", []string{y}, []string{name("joined")}, intsAttribute("perm", 0, 2, 1, 3))
			y = name("joined")
		}
		x = name("x")
		g.node("Reshape", []string{y, g.sizes(name("shape"), call.Steps, call.Batch, layer.OutputSize())}, []string{x})
	}
	return g
}

// The numbers below are the fields and enumerations of onnx.proto.

const (
	floatType = 1
	int64Type = 7
)

// model encodes the graph as a ModelProto.
func (g *graph) model() []byte {
	const irVersion, opset = 8, 17
	body := slices.Clone(g.body).text(2, "lstm")
	for _, p := range g.inputs {
		body = body.nested(11, p.valueInfo())
	}
	for _, p := range g.outputs {
		body = body.nested(12, p.valueInfo())
	}
	return message{}.ints(1, irVersion).nested(7, body).nested(8, message{}.ints(2, opset))
}

func (g *graph) input(name string, values []float32, dims ...int) string {
	g.inputs = append(g.inputs, port{name, values, dims})
	return name
}

func (g *graph) output(name string, values []float32, dims ...int) string {
	g.outputs = append(g.outputs, port{name, values, dims})
	return name
}

func (g *graph) weights(name string, values []float32, dims ...int) string {
	var raw []byte
	for _, v := range values {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(v))
	}
	g.body = g.body.nested(5, message{}.ints(1, dims...).ints(2, floatType).text(8, name).nested(9, raw))
	return name
}

func (g *graph) sizes(name string, values ...int) string {
	g.body = g.body.nested(5, message{}.ints(1, len(values)).ints(2, int64Type).ints(7, values...).text(8, name))
	return name
}

func (g *graph) node(operator string, inputs, outputs []string, attributes ...message) {
	node := message{}.text(1, inputs...).text(2, outputs...).text(4, operator)
	for _, attribute := range attributes {
		node = node.nested(5, attribute)
	}
	g.body = g.body.nested(1, node)
}

func (p port) valueInfo() message {
	var shape message
	for _, size := range p.dims {
		shape = shape.nested(1, message{}.ints(1, size))
	}
	tensorType := message{}.ints(1, floatType).nested(2, shape)
	return message{}.text(1, p.name).nested(2, message{}.nested(1, tensorType))
}

func intAttribute(name string, value int) message {
	return message{}.text(1, name).ints(3, value).ints(20, 2)
}

func stringAttribute(name, value string) message {
	return message{}.text(1, name).text(4, value).ints(20, 3)
}

func intsAttribute(name string, values ...int) message {
	return message{}.text(1, name).ints(8, values...).ints(20, 7)
}

// A message is an encoded protocol buffer. Each method appends a field.
type message []byte

func (m message) ints(field protowire.Number, values ...int) message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
	}
	return m
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, v := range values {
		m = m.nested(field, message(v))
	}
	return m
}

func (m message) nested(field protowire.Number, inner message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), inner)
}
