package onnx

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// This file has the ops that pick and join elements, and with them steps.

// endless is the least index that stands for the end of a free axis. Exporters write
// the largest integer of 32 or 64 bits, or a round billion.
const endless = 1e9

func (c call) slice() *value {
	v := c.in(0)
	starts, ends, steps := c.list("starts", 1), c.list("ends", 2), c.list("steps", 4)
	along := c.axesIn("axes", 3, len(v.axes))
	if along == nil {
		for i := range starts {
			along = append(along, index(int64(i), len(v.axes)))
		}
	}
	if steps == nil {
		steps = slices.Repeat([]size{one}, len(starts))
	}
	if len(starts) != len(along) || len(ends) != len(along) || len(steps) != len(along) || slices.Contains(steps, size{}) {
		refuse("its starts, ends, axes and steps differ in length, or a step is 0")
	}
	for k, i := range along {
		v = c.sliceAxis(v, i, starts[k], ends[k], steps[k].fixed())
	}
	return v
}

func (c call) sliceAxis(v *value, i int, start, end size, step int64) *value {
	a, length := v.axes[i], v.axes[i].n
	if !a.isFixed() {
		// Only the ends of a free axis have a meaning at every length, so only those pass below.
		length = endless
		if end == a.size {
			end = size{n: endless}
		}
	}
	first, n := sliceRange(start.fixed(), end.fixed(), step, length)
	isSteps := a.role == timeRole && v.isData()
	switch {
	case isSteps && n == length && step == -1:
		c.goesToTheEnd(v)
		return c.derive(v, (*flow).reversed)
	case isSteps && n == 1 && first == length-1 && (start.n == -1 || a.isFixed() && length > 1) && (step == 1 || a.isFixed()):
		return c.lastStep(v, i)
	case isSteps && n == 1 && start.n == 0 && (end.n == 1 || a.isFixed() && length > 1) && hasFirstStep(v, i):
		return c.derive(v, (*flow).first).withAxis(i, unitAxis)
	case n == length && step == 1:
		return v
	}
	return c.take(c.withoutRole(v, i), i, int(n), func(k int) int { return int(first + int64(k)*step) })
}

// sliceRange clamps a slice as the op does, and returns its first position and how many it has.
func sliceRange(start, end, step, length int64) (first, n int64) {
	if start < 0 {
		start += length
	}
	if end < 0 {
		end += length
	}
	step = max(min(step, math.MaxInt32), -math.MaxInt32)
	if step > 0 {
		first, end = min(max(start, 0), length), min(max(end, 0), length)
		return first, max(end-first+step-1, 0) / step
	}
	first, end = min(max(start, 0), length-1), min(max(end, -1), length-1)
	return first, max(first-end-step-1, 0) / -step
}

// hasFirstStep reports whether step 0 means the first. In a one-way graph that was
// exported for one step at a time, it means the latest.
func hasFirstStep(v *value, i int) bool {
	return v.axes[i].size != one || v.elements[0].flow.twoWay
}

func (c call) lastStep(v *value, i int) *value {
	c.goesToTheEnd(v)
	return c.derive(v, (*flow).last).withAxis(i, unitAxis)
}

// goesToTheEnd notes a node whose result would depend on padding, if the graph took lengths.
func (c call) goesToTheEnd(v *value) {
	if !v.elements[0].flow.repeated {
		c.padded = c.node
	}
}

func (c call) gather() *value {
	v := c.in(0)
	i := c.axisOf(v, 0)
	if order := c.any(1); order.form == sorter || order.form == unsorter {
		return c.reorder(v, i, order.form)
	}
	indices := c.in(1)
	if indices.isData() {
		return c.embed(v, i, indices)
	}
	positions, a := indices.integers(), v.axes[i]
	isStep := a.role == timeRole && v.isData() && len(positions) == 1
	switch {
	case slices.ContainsFunc(indices.axes, func(a axis) bool { return a.role != "" }):
		refuse("its indices of shape %v differ from call to call", indices.axes)
	case isStep && positions[0] == 0 && hasFirstStep(v, i):
		v = c.derive(v, (*flow).first)
	case isStep && (positions[0] == -1 || a.isFixed() && positions[0] == a.n-1):
		v = c.lastStep(v, i)
	default:
		v = c.withoutRole(v, i)
		v = c.take(v, i, len(positions), func(k int) int { return index(positions[k], a.extent()) })
	}
	return v.with(slices.Concat(v.axes[:i], indices.axes, v.axes[i+1:]))
}

func (c call) embed(table *value, along int, ids *value) *value {
	from := whole(ids.elements)
	if from == nil || from.kind != idsFlow || from.size != 1 || table.read == nil || len(table.axes) != 2 || along != 0 {
		refuse("its indices come from the input, which is supported only as an embedding: one id a step, into the rows of a constant matrix")
	}
	vocabulary, width := table.axes[0].extent(), table.axes[1].extent()
	f := from.below.then(otherFlow, width, func() rnn.Layer {
		return &rnn.Embedding{Name: c.layerName(c.node), Vocabulary: vocabulary, Size: width, Table: c.floats(table)}
	}, c.node)
	return c.features(f, append(slices.Clone(ids.axes), fixedAxis(width)))
}

func (c call) split() *value {
	v := c.in(0)
	i := c.axisOf(v, 0)
	v = c.withoutRole(v, i)
	length, parts := v.axes[i].n, int64(len(c.Output))
	n := (length + parts - 1) / parts
	first := n * int64(c.output)
	if sizes := c.list("split", 1); sizes != nil {
		first, n = 0, sizes[index(int64(c.output), len(sizes))].fixed()
		for _, s := range sizes[:c.output] {
			first += s.fixed()
		}
	}
	first, n = sliceRange(first, first+n, 1, length)
	return c.take(v, i, int(n), func(k int) int { return int(first) + k })
}

func (c call) concat() *value {
	first := c.in(0)
	along := c.axisOf(first, 0)
	var parts []*value
	for i := range c.Input {
		v := c.in(i)
		if v.what() != first.what() || len(v.axes) != len(first.axes) {
			refuse("it joins %s of shape %v to %s of shape %v", v.what(), v.axes, first.what(), first.axes)
		}
		parts = append(parts, c.withoutRole(v, along))
	}
	return c.concatenate(parts, along)
}

func (c call) reverseSequence() *value {
	v := c.in(0)
	time, batch := index(c.integer("time_axis", 0), len(v.axes)), index(c.integer("batch_axis", 1), len(v.axes))
	if !v.isData() || v.axes[time].role != timeRole || !c.isBatch(v.axes[batch]) {
		refuse("it reverses axis %d of the shape %v, and only reversing the steps of data is supported", time, v.axes)
	}
	c.takeLengths(v, v.axes[time].size, 1)
	return c.derive(v, (*flow).reversed)
}

func (it *interpreter) isBatch(a axis) bool {
	return a.role == batchRole || a.role == sortedRole || a == unitAxis && it.batch == one
}
