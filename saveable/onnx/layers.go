package onnx

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// This file has the ops that start a layer other than an LSTM.

func (s *store) newDense(name string, input, output int) *rnn.Dense {
	s.spend(input, 4*output)
	return &rnn.Dense{Name: name, Input: input, Output: output, Kernel: make([]float32, input*output)}
}

// vector returns the flow of a value whose features are the given axes, and lie on no other.
func (c call) vector(v *value, from, to int) *flow {
	hasRole := func(a axis) bool { return a.role != "" && a.size != one }
	if from < 0 || v.isData() && (slices.ContainsFunc(v.axes[from:to], hasRole) || count(v.axes[from:to]) != v.count()) {
		refuse("it acts along axis %d of the shape %v, and only acting on all of one step's features is supported", from, v.axes)
	}
	return c.flowOf(v)
}

func (c call) matMul() *value {
	v, matrix := c.in(0), c.in(1)
	if len(matrix.axes) == 1 {
		y := c.dense(v, matrix.with([]axis{matrix.axes[0], unitAxis}), false)
		return c.dropAxis(y, len(y.axes)-1)
	}
	return c.dense(v, matrix, false)
}

func (c call) gemm() *value {
	v := c.in(0)
	if len(v.axes) != 2 {
		refuse("it takes the shape %v, which is no matrix", v.axes)
	}
	if c.integer("transA", 0) != 0 {
		v = c.permute(v, []int{1, 0})
	}
	y := c.dense(v, c.in(1), c.integer("transB", 0) != 0)
	y = c.affine(y, floatsOf([]float32{c.float("alpha", 1)}), func(alpha float32) (float32, float32) { return alpha, 0 })
	if !c.has(2) {
		return y
	}
	beta := c.float("beta", 1)
	return c.affine(y, c.in(2), func(bias float32) (float32, float32) { return 1, beta * bias })
}

func (c call) dense(v, matrix *value, transposed bool) *value {
	last := len(v.axes) - 1
	below := c.vector(v, last, last+1)
	if matrix.read == nil || len(matrix.axes) != 2 || matrix.count() == 0 {
		refuse("it multiplies by %s of shape %v, and only a constant matrix is supported", matrix.what(), matrix.axes)
	}
	input, output := matrix.axes[0], matrix.axes[1]
	if transposed {
		input, output = output, input
	}
	if input != fixedAxis(below.size) || output.role != "" || v.axes[last].hasTime() {
		refuse("its matrix %v does not fit the shape %v", matrix.axes, v.axes)
	}
	f := below.then(denseFlow, output.extent(), func() rnn.Layer {
		l := &rnn.Dense{Name: c.layerName(c.node), Input: below.size, Output: output.extent(), Kernel: c.floats(matrix)}
		if stored := l.Kernel; transposed {
			l.Kernel = make([]float32, len(stored))
			saveable.Transpose(l.Kernel, stored, l.Output)
		}
		return l
	}, c.node)
	return c.features(f, v.withAxis(last, output).axes)
}

func (c call) arithmetic() *value {
	a, b := c.in(0), c.in(1)
	op := c.OpType
	dataFirst := a.isData()
	if !dataFirst && b.isData() {
		a, b = b, a
	}
	switch {
	case !a.isData() && a.read == nil:
		return c.foldIntegers(op, a, b)
	case a.hasIDs():
		return c.onIDs(a, b, dataFirst)
	case floatOps[op] == nil || op == "Div" && b.isData():
	case !a.isData():
		return c.foldFloats(a, b)
	case b.isData() && op != "Sub":
		return c.merge(a, b, map[string]rnn.MergeMode{"Add": rnn.Sum, "Mul": rnn.Product}[op])
	case b.isData():
	case op == "Add":
		return c.affine(a, b, func(k float32) (float32, float32) { return 1, k })
	case op == "Mul":
		return c.affine(a, b, func(k float32) (float32, float32) { return k, 0 })
	case op == "Sub" && dataFirst:
		return c.affine(a, b, func(k float32) (float32, float32) { return 1, -k })
	case op == "Sub":
		return c.affine(a, b, func(k float32) (float32, float32) { return -1, k })
	case dataFirst:
		return c.affine(a, b, func(k float32) (float32, float32) { return 1 / k, 0 })
	}
	refuse("this op is not supported on %s and %s", c.in(0).what(), c.in(1).what())
	return nil
}

// affine scales and shifts each feature by what terms makes of a constant. That changes
// the dense layer below if there is one, and is otherwise a dense layer of its own.
func (c call) affine(v, constant *value, terms func(float32) (scale, shift float32)) *value {
	spread := c.broadcast(v, constant)
	scales := c.floats(spread[1])
	shifts := make([]float32, len(scales))
	for i, k := range scales {
		scales[i], shifts[i] = terms(k)
	}
	below := c.flowOf(spread[0])
	keepsScale, keepsLevel := isUniform(scales) && scales[0] == 1, isZero(shifts)
	switch {
	case keepsScale && keepsLevel:
		return spread[0]
	case below.merge == rnn.Sum && keepsLevel && isUniform(scales) && scales[0] == 0.5:
		return c.features(below.below.merged(rnn.Average), spread[0].axes)
	case below.kind != denseFlow:
		below = below.then(denseFlow, below.size, func() rnn.Layer {
			identity := c.newDense(c.layerName(c.node), len(scales), len(scales))
			for i := range scales {
				identity.Kernel[i*len(scales)+i] = 1
			}
			return identity
		})
	}
	f := below.below.then(denseFlow, below.size, func() rnn.Layer {
		l := below.layer().(*rnn.Dense)
		if !keepsScale {
			c.spend(len(l.Kernel), 4)
			for i := range l.Kernel {
				l.Kernel[i] *= scales[i%l.Output]
			}
		}
		if l.Bias == nil && !keepsLevel {
			l.Bias = make([]float32, l.Output)
		}
		for i := range l.Bias {
			l.Bias[i] = l.Bias[i]*scales[i] + shifts[i]
		}
		return l
	}, below.nodes...)
	return c.features(f, spread[0].axes)
}

func (f *flow) merged(mode rnn.MergeMode) *flow {
	m := f.then(otherFlow, f.size/2, func() rnn.Layer { return &rnn.Merge{Size: f.size / 2, Mode: mode} })
	m.merge = mode
	return m
}

// merge combines two values of data: two directions, or x and its sigmoid.
func (c call) merge(a, b *value, mode rnn.MergeMode) *value {
	spread := c.broadcast(a, b)
	a, b = spread[0], spread[1]
	for i, gate := range spread {
		g, x := whole(gate.elements), whole(spread[1-i].elements)
		if mode == rnn.Product && g != nil && g.kind == sigmoidFlow && g.below == x {
			return c.features(x.activated(rnn.Activation{Function: rnn.SiLU}), a.axes)
		}
	}
	return c.features(c.flowOf(&value{elements: slices.Concat(a.elements, b.elements)}).merged(mode), a.axes)
}

// reduce sums or averages over the directions.
func (c call) reduce() *value {
	v := c.in(0)
	along := c.axesIn("axes", 1, len(v.axes))
	// An axis of size 1 in a sequence may be its only step, and pooling that would not carry over to more.
	if !v.isData() || len(along) != 1 || v.axes[along[0]] != fixedAxis(2) && (v.axes[along[0]] != unitAxis || v.elements[0].flow.steps && !v.hasTime()) {
		refuse("it reduces the axes %v of the shape %v, and only reducing the directions is supported", along, v.axes)
	}
	if i := along[0]; v.axes[i] != unitAxis {
		direction := func(d int) *value { return c.take(v, i, 1, func(int) int { return d }) }
		v = c.merge(direction(0), direction(1), map[string]rnn.MergeMode{"ReduceSum": rnn.Sum, "ReduceMean": rnn.Average}[c.OpType])
	}
	if c.integer("keepdims", 1) == 0 {
		return c.dropAxis(v, along[0])
	}
	return v
}

func (f *flow) activated(a rnn.Activation) *flow {
	kind := otherFlow
	if a.Function == rnn.Sigmoid {
		kind = sigmoidFlow
	}
	return f.then(kind, f.size, func() rnn.Layer { return &rnn.Activate{Size: f.size, Activation: a} })
}

func (c call) activate() *value {
	v, a := c.in(0), activations[c.OpType].Activation
	require := func(attribute string, standard float32) {
		if got := c.float(attribute, standard); !(math.Abs(float64(got-standard)) <= 1e-6) {
			refuse("its %s is %v, and only %v is supported", attribute, got, standard)
		}
	}
	switch a.Function {
	case rnn.SELU:
		require("alpha", 1.6732632)
		require("gamma", 1.050701)
	case rnn.SiLU:
		require("alpha", 1)
	case rnn.Softmax, rnn.LogSoftmax:
		// Before opset 13 the op flattens every axis from its own on.
		from, to := 0, len(v.axes)
		if c.opset < 13 {
			from = c.axisOf(v, 1)
		} else {
			from = c.axisOf(v, -1)
			to = from + 1
		}
		return c.features(c.vector(v, from, to).activated(a), v.axes)
	default:
		a.Alpha, a.Beta = c.float("alpha", a.Alpha), c.float("beta", a.Beta)
	}
	return c.features(c.flowOf(v).activated(a), v.axes)
}
