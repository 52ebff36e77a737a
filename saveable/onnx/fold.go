package onnx

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

// This file has the ops that make constants and sizes, and compute on them.

func (c call) literal() *value {
	if len(c.Attribute) != 1 {
		refuse("it has %d values in place of one", len(c.Attribute))
	}
	switch a := c.Attribute[0]; a.Name {
	case "value_float":
		return floatsOf([]float32{a.GetF()})
	case "value_floats":
		return floatsOf(a.Floats, fixedAxis(len(a.Floats)))
	case "value_int":
		return integersOf([]size{{n: a.GetI()}})
	case "value_ints":
		return integersOf(c.list(a.Name, 0), fixedAxis(len(a.Ints)))
	}
	return c.tensorAttribute()
}

func (c call) tensorAttribute() *value {
	t := c.attribute("value").GetT()
	if t == nil {
		refuse("its value is no tensor")
	}
	return c.constant(t)
}

func (c call) constantOfShape() *value {
	fill := floatsOf([]float32{0})
	if c.attribute("value") != nil {
		fill = c.tensorAttribute()
	}
	if fill.count() != 1 {
		refuse("its value has the shape %v in place of one element", fill.axes)
	}
	return c.expandTo(fill.with(nil), c.in(0).sizes())
}

func (c call) shape() *value {
	v := c.any(0)
	if v.given != nil && v.axes == nil {
		refuse("the shape of %s is not known there", v.what())
	}
	var sizes []size
	for _, a := range v.axes {
		sizes = append(sizes, a.size)
	}
	first, n := sliceRange(c.integer("start", 0), c.integer("end", math.MaxInt32), 1, int64(len(sizes)))
	return integersOf(sizes[first:][:n], fixedAxis(int(n)))
}

func (c call) branch() *value {
	condition := c.in(0).integers()
	taken := c.subgraphs["else_branch"]
	if isUniform(condition) && condition[0] != 0 {
		taken = c.subgraphs["then_branch"]
	}
	if len(condition) != 1 || taken == nil || c.output >= len(taken.Output) {
		refuse("it lacks a condition, a branch or an output")
	}
	return c.evaluate(taken, taken.Output[c.output].Name)
}

func (c call) where() *value {
	condition := c.in(0)
	if holds := condition.integers(); len(condition.axes) == 0 && holds[0] == 0 {
		if otherwise := c.in(2); otherwise.isData() {
			return otherwise
		}
	}
	spread := c.broadcast(condition, c.in(1), c.in(2))
	chosen, otherwise := spread[1].sizes(), spread[2].sizes()
	for i, holds := range spread[0].integers() {
		if holds == 0 {
			chosen[i] = otherwise[i]
		}
	}
	return integersOf(chosen, spread[0].axes...)
}

func (c call) not() *value {
	return c.foldIntegers("Equal", c.in(0), integersOf([]size{{}}))
}

func (c call) reduceProduct() *value {
	v, p := c.in(0), one
	if len(v.axes) != 1 || v.axes[0].role != "" || c.integer("noop_with_empty_axes", 0) != 0 {
		refuse("only the product of a list of sizes is supported")
	}
	for _, s := range v.sizes() {
		p = p.times(s)
	}
	if c.integer("keepdims", 1) == 0 {
		return integersOf([]size{p})
	}
	return integersOf([]size{p}, unitAxis)
}

func (c call) foldIntegers(op string, a, b *value) *value {
	spread := c.broadcast(a, b)
	results := spread[0].sizes()
	for i, right := range spread[1].sizes() {
		results[i] = combine(op, results[i], right)
	}
	return integersOf(results, spread[0].axes...)
}

func combine(op string, a, b size) size {
	switch op {
	case "Mul":
		return a.times(b)
	case "Div":
		return a.over(b)
	case "Add":
		return size{n: a.fixed() + b.fixed()}
	case "Sub":
		return size{n: a.fixed() - b.fixed()}
	}
	// A free size is positive, so it compares with itself and with what is not.
	if a != b && (a.n > 0) == (b.n > 0) || !a.isFixed() && a.n < 0 || !b.isFixed() && b.n < 0 {
		a.fixed()
		b.fixed()
	}
	if op == "Equal" && a == b || op == "Less" && a.n < b.n {
		return one
	}
	return size{}
}

var floatOps = map[string]func(a, b float32) float32{
	"Add": func(a, b float32) float32 { return a + b },
	"Sub": func(a, b float32) float32 { return a - b },
	"Mul": func(a, b float32) float32 { return a * b },
	"Div": func(a, b float32) float32 { return a / b },
}

func (c call) foldFloats(a, b *value) *value {
	spread := c.broadcast(a, b)
	results, op := c.floats(spread[0]), floatOps[c.OpType]
	for i, right := range c.floats(spread[1]) {
		results[i] = op(results[i], right)
	}
	return floatsOf(results, spread[0].axes...)
}

func (c call) dropout() *value {
	if c.has(2) && !slices.Equal(c.in(2).integers(), []int64{0}) {
		refuse("it is in training mode; export the model after calling eval() on it")
	}
	return c.in(0)
}

func (c call) cast() *value { return c.castTo(int32(c.integer("to", 0))) }

func (c call) castLike() *value {
	if like := c.in(1); like.read == nil && (!like.isData() || like.hasIDs()) {
		return c.castTo(onnxpb.Int64)
	}
	return c.castTo(onnxpb.Float32)
}

// castTo keeps every float as a float32, and every integer as an int64.
func (c call) castTo(to int32) *value {
	v := c.in(0)
	toFloat, toInteger := floatType(to).Size() > 0, integerWidths[to] > 1
	var kind flowKind
	if v.isData() {
		kind = v.elements[0].flow.kind
	}
	switch {
	case v.isData() && toInteger && kind == inputFlow:
		return c.derive(v, (*flow).ids)
	case toFloat && kind == idsFlow && whole(v.elements) != nil:
		return c.derive(v, (*flow).fromIDs)
	case v.isData() && (toInteger && kind == idsFlow || toFloat && !v.hasIDs()), v.read != nil && toFloat:
		return v
	case v.isData() || v.read != nil:
	case toInteger:
		return v
	case to == onnxpb.Bool:
		return c.foldIntegers("Equal", c.foldIntegers("Equal", v, integersOf([]size{{}})), integersOf([]size{{}}))
	case toFloat:
		var values []float32
		for _, n := range v.integers() {
			values = append(values, float32(n))
		}
		return floatsOf(values, v.axes...)
	}
	refuse("casting %s to %s is not supported", v.what(), onnxpb.TypeName(to))
	return nil
}
