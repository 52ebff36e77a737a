package onnx

import (
	"slices"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

// This file follows the graph's inputs other than x: states, and lengths. A graph may
// sort the batch by length, as PyTorch's packing does, if it restores the order.

// A form is what has become of a given value.
type form int

const (
	asGiven  form = iota
	moved         // cut, joined or reordered
	sorted        // the lengths, in order
	sorter        // the indices that sort the batch
	unsorter      // the indices that undo that
)

// A givenEffect is what an op does to a given value.
type givenEffect int

const (
	computes givenEffect = iota
	moves
	keepsOrder
	keepsShape
)

// givenValue takes a free size for the batch, as states and lengths have no other.
func (it *interpreter) givenValue(port *onnxpb.Port) *value {
	v := &value{given: port}
	for _, d := range declared(port).GetDim() {
		switch {
		case len(v.axes) == maxRank || d.DimValue <= 0 && it.batch.isFixed():
			return &value{given: port}
		case d.DimValue <= 0:
			v.axes = append(v.axes, axis{size: it.batch})
		default:
			v.axes = append(v.axes, axis{size: size{n: d.DimValue}})
		}
	}
	return v
}

// passGiven follows a given value through a node that computes nothing. The caller gives
// each layer its own state, so how the graph cuts that from its inputs does not matter.
func (c call) passGiven(effect givenEffect) *value {
	if effect == computes || c.any(0).given == nil {
		return nil
	}
	v := c.any(0)
	for i := range c.Input {
		if c.OpType == "Concat" && c.any(i).given == nil {
			refuse("it joins %s to %s", c.any(i).what(), v.what())
		}
	}
	switch effect {
	case keepsShape:
		return v
	case keepsOrder:
		return &value{given: v.given, form: v.form}
	}
	return &value{given: v.given, form: moved}
}

// takeLengths checks an input that says where each sequence of v ends.
func (c call) takeLengths(v *value, steps size, input int) {
	if c.has(input) {
		lengths, inOrder := c.any(input), asGiven
		if v.withRole(sortedRole) > 0 || c.batch == one && lengths.form == sorted {
			inOrder = sorted
		}
		if lengths.given != nil && lengths.form == inOrder && !v.elements[0].flow.repeated && (c.lengths == nil || c.lengths == lengths.given) {
			c.lengths, c.ragged = lengths.given, c.node
			return
		}
		if !isUniform(lengths.elements) || lengths.elements[0] != (element{size: steps}) {
			refuse("its sequence_lens are neither the graph's one input of lengths nor the number of steps; export the model with the lengths as an input")
		}
	}
	c.goesToTheEnd(v)
}

// sortLengths is a TopK of all the lengths, or of the indices that sort them.
func (c call) sortLengths() *value {
	v, k := c.any(0), []size{{n: c.integer("k", 0)}}
	if c.has(1) {
		k = c.in(1).sizes()
	}
	switch {
	case v.given == nil || !slices.Equal(v.axes, []axis{{size: c.batch}}) || !slices.Equal(k, []size{c.batch}) || c.integer("sorted", 1) == 0:
	case v.form == asGiven && (c.sort == nil || c.sort == c.node) && c.output < 2:
		c.sort = c.node
		return &value{given: v.given, axes: v.axes, form: [...]form{sorted, sorter}[c.output]}
	case v.form == sorter && c.output == 1 && c.integer("largest", 1) == 0:
		return &value{given: v.given, axes: v.axes, form: unsorter}
	}
	refuse("this op is supported only to sort the batch by length")
	return nil
}

// invertSort scatters 0, 1, 2 and so on by the indices that sort the batch.
func (c call) invertSort() *value {
	indices := c.any(1)
	if indices.form != sorter || indices.axes == nil || !c.countsBatch(2) {
		refuse("this op is supported only to undo sorting the batch by length")
	}
	return &value{given: indices.given, axes: indices.axes, form: unsorter}
}

func (c call) countsBatch(input int) bool {
	if n := c.graph.find(c.input(input)).node; n != nil && n.op() == "Range" {
		r := call{c.interpreter, n, 0}
		return slices.Equal(slices.Concat(r.in(0).sizes(), r.in(1).sizes(), r.in(2).sizes()), []size{{}, c.batch, one})
	}
	positions := c.in(input).integers()
	for i, position := range positions {
		if position != int64(i) {
			return false
		}
	}
	return c.batch == size{n: int64(len(positions))}
}

// reorder sorts the batch along an axis, or undoes that.
func (c call) reorder(v *value, i int, by form) *value {
	from, to := batchRole, sortedRole
	if by == unsorter {
		from, to = to, from
	}
	switch {
	case v.axes[i].size == c.batch && (c.batch == one || v.read != nil && isUniform(c.floats(v))):
		return v
	case v.axes[i].role != from:
		refuse("it reorders axis %d of the shape %v by the lengths, and only sorting the batch and undoing that are supported", i, v.axes)
	}
	return v.withAxis(i, axis{c.batch, to})
}
