package onnx

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// Write exports a network as a graph that takes x and gives y, both batch-major, at any
// batch size and length. The graph is the whole model, so there is no advice.
func Write(w io.Writer, net *rnn.Network) (advice []string, err error) {
	if err := net.Validate(); err != nil {
		return nil, err
	}
	for i, layer := range net.Layers {
		if err := checkExpressible(layer); err != nil {
			return nil, fmt.Errorf("ONNX cannot express layer %d, %w; save a .lstm file, which can", i, err)
		}
	}
	model, err := export(net)
	if err != nil {
		return nil, err
	}
	if size := proto.Size(model); size >= math.MaxInt32 {
		return nil, fmt.Errorf("the model takes %d bytes, and an ONNX file holds at most 2 GiB; save a .lstm file", size)
	}
	data, err := proto.Marshal(model)
	if err == nil {
		_, err = w.Write(data)
	}
	return nil, err
}

func checkExpressible(layer rnn.Layer) error {
	switch l := layer.(type) {
	case *rnn.Masking:
		return errors.New("a masking layer: its LSTM op cannot pass over masked steps")
	case *rnn.Embedding:
		if l.MaskZero {
			return fmt.Errorf("the embedding %q with mask_zero: its LSTM op cannot pass over masked steps", l.Name)
		}
	case *rnn.LSTM:
		for _, c := range l.Cells {
			switch {
			case len(c.Projection) > 0:
				return fmt.Errorf("the LSTM %q: its LSTM op has no projection", l.Name)
			case c.CellClip != 0:
				return fmt.Errorf("the LSTM %q: its LSTM op has no cell clip, and clips only the gates", l.Name)
			case c.GateClip != l.Cells[0].GateClip:
				return fmt.Errorf("the LSTM %q: its LSTM op has one gate clip for both directions", l.Name)
			}
		}
	}
	return nil
}

// A writer appends nodes to a graph. Between layers, values are [steps, batch, features],
// as LSTM nodes take them, or [batch, features].
type writer struct {
	graph *onnxpb.Graph
	taken names
	names map[string][]string
	top   string // the value that the layers so far give
}

func export(net *rnn.Network) (*onnxpb.Model, error) {
	x := onnxpb.NewPort("x", onnxpb.Float32, "batch", "steps", net.InputSize())
	order := []int{1, 0, 2}
	if net.Vocabulary() > 0 {
		x, order = onnxpb.NewPort("x", onnxpb.Int64, "batch", "steps"), order[:2]
	}
	w := &writer{graph: &onnxpb.Graph{Name: "lstmrt", Input: []*onnxpb.Port{x}}, taken: names{"x": 1, "y": 1}, names: map[string][]string{}, top: "x"}
	w.apply("Transpose", nil, onnxpb.Ints("perm", order...))
	var steps any = "steps"
	for i, layer := range net.Layers {
		if r, ok := layer.(*rnn.Repeat); ok {
			steps = r.Steps
		}
		finalFollows := false
		if i+1 < len(net.Layers) {
			_, finalFollows = net.Layers[i+1].(*rnn.Final)
		}
		w.layer(layer, finalFollows)
	}
	y := onnxpb.NewPort("y", onnxpb.Float32, "batch", net.OutputSize())
	if net.ReturnsSequences() {
		y = onnxpb.NewPort("y", onnxpb.Float32, "batch", steps, net.OutputSize())
		w.apply("Transpose", nil, onnxpb.Ints("perm", 1, 0, 2))
	}
	w.graph.Node[len(w.graph.Node)-1].Output, w.graph.Output = []string{"y"}, []*onnxpb.Port{y}

	model := onnxpb.NewModel(w.graph)
	layerNames, err := json.Marshal(w.names)
	model.MetadataProps = []*onnxpb.Entry{{Key: namesKey, Value: string(layerNames)}}
	return model, err
}

func (w *writer) unique(name string) string {
	return w.taken.unique(strings.ToValidUTF8(name, "\uFFFD"))
}

// add appends a node whose one output becomes the top. A layer's node is given its names.
func (w *writer) add(op string, layerNames, inputs []string, attributes ...*onnxpb.Attribute) *onnxpb.Node {
	n := &onnxpb.Node{OpType: op, Input: inputs, Attribute: attributes}
	if layerNames == nil {
		n.Name = w.unique(op)
	} else {
		n.Name = w.unique(cmp.Or(layerNames[0], op))
		w.names[n.Name] = layerNames
	}
	w.top = w.unique(n.Name + "/output")
	n.Output, w.graph.Node = []string{w.top}, append(w.graph.Node, n)
	return n
}

// apply appends a node whose first input is the top.
func (w *writer) apply(op string, others []string, attributes ...*onnxpb.Attribute) *onnxpb.Node {
	return w.add(op, nil, append([]string{w.top}, others...), attributes...)
}

func (w *writer) constant(t *onnxpb.Tensor) string {
	t.Name, w.graph.Initializer = w.unique(t.Name), append(w.graph.Initializer, t)
	return t.Name
}

// lists adds a constant for each list of integers.
func (w *writer) lists(lists ...[]int64) (names []string) {
	for _, list := range lists {
		names = append(names, w.constant(onnxpb.IntTensor("integers", list...)))
	}
	return names
}

func (w *writer) layer(layer rnn.Layer, finalFollows bool) {
	switch l := layer.(type) {
	case *rnn.Embedding:
		w.add("Gather", []string{l.Name}, []string{w.constant(onnxpb.FloatTensor(l.Name+"/embeddings", l.Table, l.Vocabulary, l.Size)), w.top})
	case *rnn.LSTM:
		w.lstm(l, finalFollows)
	case *rnn.Dense:
		w.add("MatMul", []string{l.Name}, []string{w.top, w.constant(onnxpb.FloatTensor(l.Name+"/kernel", l.Kernel, l.Input, l.Output))})
		if len(l.Bias) > 0 {
			w.apply("Add", []string{w.constant(onnxpb.FloatTensor(l.Name+"/bias", l.Bias, l.Output))})
		}
	case *rnn.Activate:
		w.activate(l.Activation)
	case *rnn.Last:
		w.apply("Gather", []string{w.constant(&onnxpb.Tensor{Name: "last", DataType: onnxpb.Int64, Int64Data: []int64{-1}})})
	case *rnn.Final:
		w.apply("Transpose", nil, onnxpb.Ints("perm", 1, 0, 2))
		w.apply("Flatten", nil)
	case *rnn.Repeat:
		w.apply("Unsqueeze", w.lists([]int64{0}))
		w.apply("Tile", w.lists([]int64{int64(l.Steps), 1, 1}))
	case *rnn.Reverse:
		w.apply("Slice", w.lists([]int64{-1}, []int64{-math.MaxInt64}, []int64{0}, []int64{-1}))
	case *rnn.Merge:
		halves := w.apply("Split", nil, onnxpb.Int("axis", -1))
		halves.Output = append(halves.Output, w.unique(w.top))
		w.apply(map[rnn.MergeMode]string{rnn.Sum: "Add", rnn.Average: "Add", rnn.Product: "Mul"}[l.Mode], halves.Output[1:])
		if l.Mode == rnn.Average {
			w.apply("Mul", []string{w.constant(onnxpb.FloatTensor("half", []float32{0.5}))})
		}
	}
}

// opFor names the op of a function that has one in every opset.
func opFor(f rnn.Function) string {
	for op, a := range activations {
		if a.Function == f {
			return op
		}
	}
	return ""
}

func (w *writer) activate(a rnn.Activation) {
	switch op := opFor(a.Function); a.Function {
	case rnn.Linear:
	case rnn.SiLU: // Swish needs opset 24
		x := w.top
		w.apply("Sigmoid", nil)
		w.apply("Mul", []string{x})
	case rnn.HardSigmoid:
		w.apply(op, nil, onnxpb.Float("alpha", a.Alpha), onnxpb.Float("beta", a.Beta))
	case rnn.LeakyReLU, rnn.ELU:
		w.apply(op, nil, onnxpb.Float("alpha", a.Alpha))
	default:
		w.apply(op, nil)
	}
}

// lstm leaves the sequence on top or, for a final to take, h as [directions, batch, hidden].
func (w *writer) lstm(l *rnn.LSTM, final bool) {
	directions, input, hidden := len(l.Cells), l.InputSize(), l.Cells[0].Hidden
	units := rnn.Gates * hidden
	inputs, recurrent := make([]float32, directions*units*input), make([]float32, directions*units*hidden)
	biases, peepholes := make([]float32, directions*2*units), make([]float32, directions*3*hidden)
	layerNames, hasBias, hasPeepholes := []string{l.Name}, false, false
	for d, c := range l.Cells {
		kernel := saveable.WideKernel(l, d)
		iofg.Export(inputs[d*units*input:], kernel[:input*units], hidden)
		iofg.Export(recurrent[d*units*hidden:], kernel[input*units:], hidden)
		if len(c.RecurrentBias) > 0 {
			iofg.Export(biases[(2*d+1)*units:], c.RecurrentBias, hidden)
		}
		hasBias = hasBias || len(c.Bias)+len(c.RecurrentBias) > 0 || c.ForgetBias != 0
		c.RecurrentBias = nil
		iofg.Export(biases[2*d*units:], c.TotalBias(), hidden)
		copy(peepholes[3*d*hidden:], slices.Concat(c.InputPeephole, c.OutputPeephole, c.ForgetPeephole))
		layerNames, hasPeepholes = append(layerNames, c.Name), hasPeepholes || c.HasPeepholes()
	}
	name := cmp.Or(l.Name, "lstm")
	slots := []string{
		inX: w.top,
		inW: w.constant(onnxpb.FloatTensor(name+"/W", inputs, directions, units, input)),
		inR: w.constant(onnxpb.FloatTensor(name+"/R", recurrent, directions, units, hidden)),
		inP: "",
	}
	if hasBias {
		slots[inB] = w.constant(onnxpb.FloatTensor(name+"/B", biases, directions, 2*units))
	}
	if hasPeepholes {
		slots[inP] = w.constant(onnxpb.FloatTensor(name+"/P", peepholes, directions, 3*hidden))
	}
	n := w.add("LSTM", layerNames, slots, lstmAttributes(l)...)
	switch {
	case final:
		n.Output = []string{outH: w.top}
	case directions == 1:
		w.apply("Squeeze", w.lists([]int64{1}))
	default:
		w.apply("Transpose", nil, onnxpb.Ints("perm", 0, 2, 1, 3))
		w.apply("Reshape", w.lists([]int64{0, 0, int64(l.OutputSize())}))
	}
}

func lstmAttributes(l *rnn.LSTM) []*onnxpb.Attribute {
	var functions []string
	var alphas, betas []float32
	for _, c := range l.Cells {
		resolved := c.Activations.Resolved()
		for _, a := range []rnn.Activation{resolved.Gate, resolved.Candidate, resolved.Output} {
			op := opFor(a.Function)
			if a.Function == rnn.Linear {
				op, a.Alpha = "Affine", 1
			}
			if functions = append(functions, op); a.Function == rnn.Linear || a.Function == rnn.HardSigmoid {
				alphas, betas = append(alphas, a.Alpha), append(betas, a.Beta)
			}
		}
	}
	attributes := []*onnxpb.Attribute{
		onnxpb.Int("hidden_size", l.Cells[0].Hidden),
		onnxpb.String("direction", [...]string{"forward", "bidirectional"}[len(l.Cells)-1]),
		onnxpb.Strings("activations", functions...),
	}
	if alphas != nil {
		attributes = append(attributes, onnxpb.Floats("activation_alpha", alphas...), onnxpb.Floats("activation_beta", betas...))
	}
	if clip := l.Cells[0].GateClip; clip != 0 {
		attributes = append(attributes, onnxpb.Float("clip", clip))
	}
	return attributes
}
