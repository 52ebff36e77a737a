package onnx

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// iofg is the order of the gates in an LSTM node's weights.
var iofg = saveable.GateOrder{rnn.InputGate, rnn.OutputGate, rnn.ForgetGate, rnn.CandidateGate}

// The inputs of an LSTM node.
const (
	inX = iota
	inW
	inR
	inB
	inLengths
	inH
	inC
	inP
)

// The outputs of an LSTM node.
const (
	outY = iota
	outH
	outC
)

func (n *node) direction() string {
	return cmp.Or(string(n.attribute("direction").GetS()), "forward")
}

func (c call) lstm() *value {
	x, steps := c.sequence()
	c.progress++ // the layout is right, so a later error is the one to report
	f := c.layers[c.node]
	if f == nil {
		f = c.lstmFlow(x, steps)
		c.layers[c.node] = f
	}
	directions, hidden := fixedAxis(f.directions), fixedAxis(f.size/f.directions)
	axes, batchFirst := []axis{directions, x.axes[1], hidden}, []int{1, 0, 2}
	switch {
	case c.output == outY:
		axes, batchFirst = slices.Insert(axes, 0, steps), []int{2, 0, 1, 3}
		if c.direction() == "reverse" {
			f = f.reversed()
		}
	case c.output == outC:
		f = f.child(cellStateFlow, nil)
	case c.output != outH:
		refuse("it has more than three outputs")
	case steps.hasTime(): // in a graph of one step, h is that step's output
		f = f.final()
	}
	if c.integer("layout", 0) != 0 {
		return c.permute(c.features(f, axes), batchFirst)
	}
	return c.features(f, axes)
}

// sequence returns the node's input as [steps, batch, features], and its first axis.
func (c call) sequence() (*value, axis) {
	if len(c.alone) > 0 && c.alone[0] == c.node {
		return c.x, c.x.axes[0]
	}
	x := c.in(inX)
	if !x.isData() || len(x.axes) != 3 {
		refuse("it takes %s of shape %v, and no sequence from the input", x.what(), x.axes)
	}
	if c.integer("layout", 0) != 0 {
		x = c.permute(x, []int{1, 0, 2})
	}
	if x.axes[0].size == one && !x.hasTime() && !x.elements[0].flow.steps && c.steps != one {
		x = c.grow(x, 0, one)
	}
	steps := x.axes[0]
	singleStep := steps.size == one && c.steps == size{} && x.elements[0].flow.steps && !x.hasTime()
	if !singleStep && steps.role != timeRole || !c.isBatch(x.axes[1]) {
		refuse("its input has the shape %v where [steps batch features] is needed", x.axes)
	}
	if singleStep {
		steps = unitAxis
	}
	return x, steps
}

func (c call) lstmFlow(x *value, steps axis) *flow {
	below := c.vector(x, 2, 3)
	directions := map[string]int{"forward": 1, "reverse": 1, "bidirectional": 2}[c.direction()]
	if directions == 0 {
		refuseLSTM("its direction %q is unknown", c.direction())
	}
	cells := c.cellSettings(directions)
	hidden := c.lastSize(inR)
	if stated := c.integer("hidden_size", int64(hidden)); stated != int64(hidden) {
		refuseLSTM("its hidden_size is %d, but its R is for %d", stated, hidden)
	}
	if c.lastSize(inW) != below.size {
		refuse("its W is for %d features, but its input has the shape %v", c.lastSize(inW), x.axes)
	}
	units := rnn.Gates * hidden
	w, r := c.weights(inW, "W", directions, units, below.size), c.weights(inR, "R", directions, units, hidden)
	b, p := c.weights(inB, "B", directions, 2*units), c.weights(inP, "P", directions, 3*hidden)
	if c.alone == nil {
		c.takeLengths(x, steps.size, inLengths)
	}
	c.checkState(inH, "initial_h")
	c.checkState(inC, "initial_c")

	if c.direction() == "reverse" {
		below = below.reversed()
	}
	f := below.then(lstmFlow, directions*hidden, func() rnn.Layer {
		l := &rnn.LSTM{Name: c.layerName(c.node), Cells: slices.Clone(cells)}
		for d := range l.Cells {
			cell := &l.Cells[d]
			cell.Input, cell.Hidden, cell.Output = below.size, hidden, hidden
			c.load(cell, d, w, r, b, p)
		}
		return l
	}, c.node)
	f.directions, f.twoWay = directions, f.twoWay || directions == 2
	return f
}

// lastSize is the number of columns in W or R.
func (c call) lastSize(input int) int {
	v := c.in(input)
	if v.read == nil || len(v.axes) != 3 || v.count() == 0 {
		refuseLSTM("its weights %q are %s of shape %v, and no constant of three axes", c.input(input), v.what(), v.axes)
	}
	return v.axes[2].extent()
}

// weights returns a constant input of the given shape, or nil if the node omits it.
func (c call) weights(input int, name string, shape ...int) *value {
	if !c.has(input) {
		return nil
	}
	v := c.in(input)
	if v.read == nil || !slices.EqualFunc(v.axes, shape, func(a axis, n int) bool { return a == fixedAxis(n) }) {
		refuseLSTM("its %s, %q, is %s of shape %v; it must be a constant of shape %v", name, c.input(input), v.what(), v.axes, shape)
	}
	return v
}

func (c call) load(cell *rnn.Cell, direction int, w, r, b, p *value) {
	own := func(v *value) []float32 { return c.floats(c.take(v, 0, 1, func(int) int { return direction })) }
	units := rnn.Gates * cell.Hidden
	c.spend(cell.Input+cell.Hidden, 4*units)
	cell.Kernel = make([]float32, (cell.Input+cell.Hidden)*units)
	importGates(cell.Kernel[:cell.Input*units], w, direction, cell.Hidden)
	importGates(cell.Kernel[cell.Input*units:], r, direction, cell.Hidden)
	if b != nil {
		biases := own(b)
		cell.Bias = make([]float32, units)
		iofg.Import(cell.Bias, biases[:units], cell.Hidden)
		if !isZero(biases[units:]) {
			cell.RecurrentBias = make([]float32, units)
			iofg.Import(cell.RecurrentBias, biases[units:], cell.Hidden)
		}
	}
	if p != nil {
		iof := slices.Collect(slices.Chunk(own(p), cell.Hidden))
		cell.InputPeephole, cell.OutputPeephole, cell.ForgetPeephole = iof[0], iof[1], iof[2]
	}
}

// importGates fills rows of a kernel from W or R. The cores take turns to read, and transpose side by side.
func importGates(portable []float32, v *value, direction, hidden int) {
	var reading sync.Mutex
	read := func(dst []float32, start int) error {
		reading.Lock()
		defer reading.Unlock()
		return catch(func() { v.read(dst, direction*len(portable)+start) })
	}
	if err := iofg.ImportFrom(portable, hidden, read); err != nil {
		panic(stop{err})
	}
}

// cellSettings returns the node's cells with their names and settings, but no sizes or weights.
func (c call) cellSettings(directions int) []rnn.Cell {
	if c.integer("input_forget", 0) != 0 {
		refuseLSTM("input_forget couples its input and forget gates, which is not supported; export the cell with a forget gate of its own")
	}
	clip := c.float("clip", math.MaxFloat32)
	if !(clip > 0) {
		refuseLSTM("its clip is %v; it must be positive", clip)
	}
	functions := c.cellFunctions(directions)
	cells := make([]rnn.Cell, directions)
	for d := range cells {
		cells[d].Name = c.label()
		if names := c.names[c.label()]; len(names) == 1+directions {
			cells[d].Name = names[1+d]
		} else if directions == 2 {
			cells[d].Name += [...]string{"/fw", "/bw"}[d]
		}
		if a := (rnn.Activations{Gate: functions[3*d], Candidate: functions[3*d+1], Output: functions[3*d+2]}); !a.Standard() {
			cells[d].Activations = a
		}
		if clip < math.MaxFloat32 {
			cells[d].GateClip = clip
		}
	}
	return cells
}

// cellFunctions reads three activations for each direction. Only those that take an
// alpha and a beta have an entry in the lists of them.
func (c call) cellFunctions(directions int) []rnn.Activation {
	functions := make([]rnn.Activation, 3*directions)
	names := c.attribute("activations").GetStrings()
	if len(names) != 0 && len(names) != len(functions) {
		refuseLSTM("it lists %d activations, and needs %d", len(names), len(functions))
	}
	alphas, betas := c.attribute("activation_alpha").GetFloats(), c.attribute("activation_beta").GetFloats()
	next := func(list *[]float32, otherwise float32) float32 {
		if len(*list) > 0 {
			otherwise, *list = (*list)[0], (*list)[1:]
		}
		return otherwise
	}
	for i, name := range names {
		switch lower := strings.ToLower(string(name)); {
		case lower == "sigmoid" || lower == "tanh" || lower == "relu":
			functions[i].Function = rnn.Function(lower)
		case lower == "hardsigmoid":
			a := activations["HardSigmoid"].Activation
			a.Alpha, a.Beta = next(&alphas, a.Alpha), next(&betas, a.Beta)
			functions[i] = a
		case lower == "affine" && next(&alphas, 0) == 1 && next(&betas, 0) == 0:
			functions[i].Function = rnn.Linear
		default:
			refuseLSTM("its activation %q is not supported; a cell can apply Sigmoid, Tanh, Relu, HardSigmoid, and Affine with alpha 1 and beta 0", name)
		}
	}
	return functions
}

// checkState accepts an initial state that is zero or the caller's. A layer that runs alone
// takes its state from the caller wherever the graph computes one.
func (c call) checkState(input int, name string) {
	if !c.has(input) {
		return
	}
	var state *value
	err := c.attempt(func() { state = c.any(input) })
	source := state
	if err != nil {
		source = c.sourceOf(input)
	}
	switch {
	case source != nil && source.read != nil && !isZero(c.floats(source)):
		refuseLSTM("its %s is a constant other than zero, which a network has no place for; export the model with the state as an input, and pass it as h_K and c_K", name)
	case c.alone != nil:
	case err != nil:
		refuse("its %s is not known to be zero or an input, because of %w", name, err)
	case state.given != nil:
		c.takesState = true
	case state.read == nil:
		refuse("its %s is computed from the input, as in an encoder and decoder; only a chain of layers is supported", name)
	}
}

// sourceOf follows an input back through nodes that only move values, as far as a constant.
func (c call) sourceOf(input int) (source *value) {
	o := c.graph.find(c.input(input))
	for depth := 0; o.node != nil && operators[o.node.op()].given != computes && depth < maxDepth; depth++ {
		o = o.node.graph.find(o.node.input(0))
	}
	_ = c.attempt(func() { // what is no constant has no source
		switch {
		case o.tensor != nil:
			source = c.constant(o.tensor)
		case o.node != nil && strings.HasPrefix(o.node.op(), "Constant") && o.node.attribute("value") != nil:
			source = call{c.interpreter, o.node, 0}.tensorAttribute()
		}
	})
	return source
}
