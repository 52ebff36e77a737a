package tf

import (
	"fmt"
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
)

// blockCellClip is the block ops' own default for cell_clip.
const blockCellClip = 3

// A step is one place where the graph computes a cell: one step of an unrolled
// network, the body of a loop, or an op that takes a whole sequence.
type step struct {
	cell                *cell
	op                  *tfgraph.Node // the one that takes the kernel
	x, h, c, newH, newC tfgraph.Value
	view                view // of x and newH
	settings            settings

	run      *run
	position int  // in an unrolled run
	unrolled bool // whether it stands for one time step, rather than all
}

type settings struct {
	forgetBias, cellClip, projectionClip float32
	activations                          rnn.Activations
}

// matchStep checks that the ops around a use of the kernel compute exactly the
// equations of [rnn.Cell].
func (m *meta) matchStep(c *cell, op *tfgraph.Node) (*step, error) {
	if !op.Is("MatMul") {
		return m.matchBlock(c, op)
	}
	split, inputs := gateSplit(op), op.Arg(0)
	if split == nil {
		return nil, foreignOp(c, afterBias(op), "where an LSTM splits its four gates")
	}
	if !inputs.Is("Concat") || len(inputs.Inputs) != 3 || !lastAxis(inputs.In(-1)) {
		return nil, foreignOp(c, inputs.Node, "where an LSTM joins its input and its last output")
	}
	if sum := split.Arg(1); !m.is(op.In(1), c.kernel) || !m.is(sum.In(0), c.bias) && !m.is(sum.In(1), c.bias) {
		return nil, foreignOp(c, sum.Node, "where an LSTM adds its bias")
	}
	for _, h := range outputCandidates(split) {
		e := equations{meta: m, split: split, step: step{cell: c, op: op, x: inputs.In(0), h: inputs.In(1), newH: h.Out(0)}}
		if e.matchOutput(h) && e.matchProjection() {
			return &e.step, nil
		}
	}
	for _, n := range split.Out(rnn.CandidateGate).Users() {
		if _, known := activationOps[n.Op]; !known && !n.Is("Add", "Mul", "StackPush", "StackPushV2", "Shape", "ZerosLike") {
			return nil, unsupported(c.scope, "an activation other than tanh, sigmoid, relu and linear", fmt.Sprintf("its candidate goes into %v", n))
		}
	}
	return nil, unsupported(c.scope, "other equations than an LSTM", fmt.Sprintf("see what follows %v", split))
}

func foreignOp(c *cell, op *tfgraph.Node, where string) error {
	variant := variantIn(op.Name)
	if op.Is("Split") && op.Int("num_split") == rnn.Gates-1 {
		variant = "coupled gates"
	} else if variant == "" {
		variant = "other equations than an LSTM"
	}
	return unsupported(c.scope, variant, fmt.Sprintf("the graph has %v %s", op, where))
}

// afterBias returns the first op that reads a product and its bias, for a message.
func afterBias(product *tfgraph.Node) *tfgraph.Node {
	next := product
	for range 2 {
		if users := next.Out(0).Users(); len(users) > 0 && next.Is("MatMul", "Add") {
			next = users[0]
		}
	}
	return next
}

// gateSplit returns the op that splits a product plus a bias into four gates, or nil.
func gateSplit(product *tfgraph.Node) *tfgraph.Node {
	for _, sum := range product.Out(0).Users() {
		for _, n := range sum.Out(0).Users() {
			if sum.Is("Add") && n.Is("Split") && n.Int("num_split") == rnn.Gates && lastAxis(n.In(0)) {
				return n
			}
		}
	}
	return nil
}

// lastAxis reports whether a constant names the features of a matrix.
func lastAxis(axis tfgraph.Value) bool { return view{}.isFeatures(axis) }

// outputCandidates lists the products with the output gate: h, and any gradients.
func outputCandidates(split *tfgraph.Node) []*tfgraph.Node {
	var products []*tfgraph.Node
	for _, n := range split.Out(rnn.OutputGate).Users() {
		for _, gate := range append(n.Out(0).Users(), n) {
			if gate.Is("Sigmoid") {
				products = append(products, gate.Out(0).Users()...)
			}
		}
	}
	return products
}

// equations matches one step, from h back to the gates.
type equations struct {
	*meta
	step
	split *tfgraph.Node
}

// either reports whether match accepts the two inputs of a commutative op in some order.
func either(v tfgraph.Value, op string, match func(a, b tfgraph.Value) bool) bool {
	return v.Is(op) && (match(v.Arg(0), v.Arg(1)) || match(v.Arg(1), v.Arg(0)))
}

// matchOutput matches h = σ(zo + po*c') * act(c').
func (e *equations) matchOutput(h *tfgraph.Node) bool {
	return either(h.Out(0), "Mul", func(gate, content tfgraph.Value) bool {
		e.settings.activations.Output, e.newC = activation(content)
		var c tfgraph.Value
		c, e.settings.cellClip = unclipped(e.newC)
		return e.matchGate(gate, rnn.OutputGate, e.cell.peepholes[2], e.newC) && either(c, "Add", e.matchState)
	})
}

// matchState matches c' = σ(zf + forget bias + pf*c)*c + σ(zi + pi*c)*g(zg).
func (e *equations) matchState(kept, added tfgraph.Value) bool {
	return either(kept, "Mul", func(gate, c tfgraph.Value) bool {
		e.c = c
		return e.matchGate(gate, rnn.ForgetGate, e.cell.peepholes[1], c)
	}) && either(added, "Mul", func(gate, content tfgraph.Value) bool {
		var z tfgraph.Value
		e.settings.activations.Candidate, z = activation(content)
		return z == e.split.Out(rnn.CandidateGate) && e.matchGate(gate, rnn.InputGate, e.cell.peepholes[0], e.c)
	})
}

func (e *equations) matchGate(v tfgraph.Value, gate int, peephole weights, c tfgraph.Value) bool {
	if !v.Is("Sigmoid") {
		return false
	}
	var splits, peepholes int
	var forgetBias float64
	for _, term := range terms(v.Arg(0), 2) {
		constant, isConstant := term.Scalar()
		switch {
		case term == e.split.Out(gate):
			splits++
		case isConstant && gate == rnn.ForgetGate:
			forgetBias += constant
		case either(term, "Mul", func(w, state tfgraph.Value) bool { return state == c && e.is(w, peephole) }):
			peepholes++
		default:
			return false
		}
	}
	if gate == rnn.ForgetGate {
		e.settings.forgetBias = float32(forgetBias)
	}
	return splits == 1 && peepholes == len(peephole)
}

// matchProjection moves newH on to the projected and clipped output, if the cell has one.
func (e *equations) matchProjection() bool {
	if len(e.cell.projection) == 0 {
		return true
	}
	users := e.newH.Users()
	i := slices.IndexFunc(users, func(n *tfgraph.Node) bool {
		return n.Is("MatMul") && !n.Bool("transpose_a", false) && !n.Bool("transpose_b", false) && e.is(n.In(1), e.cell.projection)
	})
	if i < 0 {
		return false
	}
	e.newH = users[i].Out(0)
	for _, first := range e.newH.Users() {
		for _, n := range append(first.Out(0).Users(), first) {
			if inner, clip := unclipped(n.Out(0)); inner == e.newH && n != inner.Node {
				e.newH, e.settings.projectionClip = n.Out(0), clip
				return true
			}
		}
	}
	return true
}

// terms flattens a sum, down to a depth.
func terms(v tfgraph.Value, depth int) []tfgraph.Value {
	if !v.Is("Add") || depth == 0 {
		return []tfgraph.Value{v}
	}
	return append(terms(v.Arg(0), depth-1), terms(v.Arg(1), depth-1)...)
}

var activationOps = map[string]rnn.Function{"Tanh": rnn.Tanh, "Sigmoid": rnn.Sigmoid, "Relu": rnn.ReLU}

// activation takes v apart into a function and its argument.
func activation(v tfgraph.Value) (rnn.Activation, tfgraph.Value) {
	if f, ok := activationOps[v.Op]; ok {
		return rnn.Activation{Function: f}, v.Arg(0)
	}
	return rnn.Activation{Function: rnn.Linear}, v
}

// unclipped takes a symmetric clip_by_value apart. Otherwise it returns v and 0.
func unclipped(v tfgraph.Value) (tfgraph.Value, float32) {
	inner, low, high := v.Arg(0), v.In(1), v.In(2)
	if v.Is("Maximum") && inner.Is("Minimum") {
		inner, high = inner.Arg(0), inner.In(1)
	} else if !v.Is("ClipByValue") {
		return v, 0
	}
	lower, _ := low.Scalar()
	if bound, _ := high.Scalar(); bound > 0 && lower == -bound {
		return inner, clipOf(float32(bound))
	}
	return v, 0
}

// clipOf gives 0 for a bound that clips nothing.
func clipOf(bound float32) float32 {
	if bound > 0 && bound <= math.MaxFloat32 {
		return bound
	}
	return 0
}

// matchBlock matches LSTMBlockCell and BlockLSTM, whose inputs are the same from x on.
func (m *meta) matchBlock(c *cell, op *tfgraph.Node) (*step, error) {
	const x, oldC, oldH, kernel, peepholes, bias, newC, newH = 0, 1, 2, 3, 4, 7, 1, 6
	in := func(i int) tfgraph.Value { return op.In(weightInputs[op.Op] - kernel + i) }
	hasPeepholes := len(c.peepholes[0]) > 0
	ok := op.Is("LSTMBlockCell", "BlockLSTM") && m.is(in(kernel), c.kernel) && m.is(in(bias), c.bias) &&
		len(c.projection) == 0 && op.Bool("use_peephole", false) == hasPeepholes
	for i, p := range c.peepholes {
		ok = ok && (!hasPeepholes || m.is(in(peepholes+i), p))
	}
	if !ok {
		return nil, foreignOp(c, op, "with other variables than the cell's own")
	}
	s := &step{cell: c, op: op, x: in(x), h: in(oldH), c: in(oldC), newH: op.Out(newH), newC: op.Out(newC)}
	s.settings = settings{forgetBias: op.Float("forget_bias", 1), cellClip: clipOf(op.Float("cell_clip", blockCellClip)), activations: rnn.Activations{}.Resolved()}
	if op.Is("BlockLSTM") {
		s.view = timeMajor
	}
	return s, nil
}
