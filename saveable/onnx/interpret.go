package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

// maxDepth bounds the nodes on a path through the graph.
const maxDepth = 10000

// An interpreter evaluates a graph on demand, under one guess at the roles of its input's axes.
type interpreter struct {
	*model
	port  *onnxpb.Port // the input that is x
	x     *value
	batch size
	steps size    // zero if the graph takes one step, with no axis for time
	alone []*node // the LSTMs that --layer names

	results map[origin]*value
	layers  map[*node]*flow // of LSTM nodes
	used    map[*onnxpb.Tensor]bool

	active   *node // for messages
	depth    int
	progress int // how far the data got

	lengths        *onnxpb.Port
	ragged, padded *node // a node that stops at the lengths, and one that goes to the last step
	sort           *node // of the lengths
	takesState     bool
}

func (m *model) newInterpreter() *interpreter {
	return &interpreter{
		model: m, batch: one,
		results: map[origin]*value{}, layers: map[*node]*flow{}, used: map[*onnxpb.Tensor]bool{},
	}
}

// try runs f, and names the node at which it stopped.
func (it *interpreter) try(f func()) error {
	active, depth := it.active, it.depth
	err := catch(f)
	if err != nil && it.active != nil {
		err = fmt.Errorf("the %v: %w", it.active, err)
	}
	it.active, it.depth = active, depth
	return err
}

// attempt is try for work that may fail, unless the file is damaged.
func (it *interpreter) attempt(f func()) error {
	err := it.try(f)
	if errors.As(err, new(damage)) {
		it.active = nil
		panic(stop{err})
	}
	return err
}

func (it *interpreter) evaluate(g *graph, name string) *value {
	it.spend(1, 64)
	o := g.find(name)
	v := it.results[o]
	switch {
	case v != nil:
		return v
	case o.tensor != nil:
		v, it.used[o.tensor] = it.constant(o.tensor), true
	case o.node != nil:
		v = it.run(o.node, o.output)
	case o.input == it.port:
		v = it.x
	default:
		v = it.givenValue(o.input)
	}
	it.results[o] = v
	return v
}

func (it *interpreter) run(n *node, output int) *value {
	caller := it.active
	if it.active, it.depth = n, it.depth+1; it.depth > maxDepth {
		damaged("it lies on a cycle, or on a path of more than %d nodes; export the model again", maxDepth)
	}
	op, ok := operators[n.op()]
	if !ok {
		refuse("this op is not supported here")
	}
	it.spend(len(n.Attribute), 64)
	for _, a := range n.Attribute {
		if !slices.Contains(op.attributes, a.Name) {
			refuse("its attribute %q is not supported", a.Name)
		}
	}
	if output > 0 && !op.manyOutputs {
		refuse("its output %q is not supported", n.Output[output])
	}
	c := call{it, n, output}
	v := c.passGiven(op.given)
	if v == nil {
		v = op.evaluate(c)
	}
	if v.count(); v.isData() {
		it.progress++
	}
	if v.withRole(timeRole) > 1 || v.withRole(batchRole)+v.withRole(sortedRole) > 1 {
		refuse("its result has the shape %v, which pairs steps or sequences with one another", v.axes)
	}
	it.active, it.depth = caller, it.depth-1
	return v
}

// A call is a request for one output of a node.
type call struct {
	*interpreter
	*node
	output int
}

func (c call) has(i int) bool { return c.input(i) != "" }

// any evaluates an input that may be a given value.
func (c call) any(i int) *value { return c.evaluate(c.graph, c.input(i)) }

func (c call) in(i int) *value {
	v := c.any(i)
	if v.given != nil {
		refuse("it reads %s; besides one input of data, only initial states and lengths are supported", v.what())
	}
	c.spend(len(v.elements), 8)
	return v
}

// list reads integers that older opsets give as an attribute, and newer ones as an input.
func (c call) list(attribute string, input int) []size {
	if c.has(input) {
		return c.in(input).sizes()
	}
	var sizes []size
	for _, n := range c.attribute(attribute).GetInts() {
		sizes = append(sizes, size{n: n})
	}
	c.spend(len(sizes), elementBytes)
	return sizes
}

// axesIn reads a list of distinct axes.
func (c call) axesIn(attribute string, input, rank int) []int {
	var axes []int
	for _, s := range c.list(attribute, input) {
		i := index(s.fixed(), rank)
		if slices.Contains(axes, i) || len(axes) == maxRank {
			refuse("its axes repeat, or are more than %d", maxRank)
		}
		axes = append(axes, i)
	}
	return axes
}

func (c call) axisOf(v *value, otherwise int64) int {
	return index(c.integer("axis", otherwise), len(v.axes))
}
