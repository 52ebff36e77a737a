package tf

import "github.com/lstmrt/lstmrt/internal/tfgraph"

// droppedOut returns x if v is dropout(x), which is x at inference, and otherwise None.
func droppedOut(v tfgraph.Value) tfgraph.Value {
	scaled, mask := v.Arg(0), v.Arg(1)
	var ok bool
	switch {
	case !v.Is("Mul"):
	case scaled.Is("Div") && mask.Is("Floor"): // x/keep * floor(keep + random), up to 1.13 and in variational dropout
		ok = either(mask.Arg(0), "Add", func(keep, random tfgraph.Value) bool { return equal(keep, scaled.Arg(1)) && uniform(random) })
	case scaled.Is("Mul") && mask.Is("Cast"): // x * 1/(1-rate) * (random >= rate)
		scale, test := scaled.Arg(1), mask.Arg(0)
		keep := scale.Arg(1)
		ok = scale.Is("Div") && isOne(scale.In(0)) && keep.Is("Sub") && isOne(keep.In(0)) &&
			test.Is("GreaterEqual") && uniform(test.Arg(0)) && equal(test.Arg(1), keep.Arg(1))
	}
	if !ok {
		return tfgraph.None
	}
	return scaled.In(0)
}

// uniform reports whether v is random_uniform: a sample times a range plus a minimum.
func uniform(v tfgraph.Value) bool {
	return v.Is("RandomUniform") || v.Is("Add") && v.Arg(0).Is("Mul") && v.Arg(0).Arg(0).Is("RandomUniform")
}

func equal(a, b tfgraph.Value) bool {
	x, ok1 := a.Scalar()
	y, ok2 := b.Scalar()
	return a == b || ok1 && ok2 && x == y
}

func isOne(v tfgraph.Value) bool {
	x, _ := v.Scalar()
	return x == 1
}

// lengthMasked returns x if v is x * sequence_mask(lengths), and otherwise None.
func lengthMasked(v tfgraph.Value) tfgraph.Value {
	const maxReshapes = 8
	mask := v.Arg(1)
	for i := 0; i < maxReshapes && mask.Is("Tile", "ExpandDims", "Transpose", "Reshape", "Cast"); i++ {
		mask = mask.Arg(0)
	}
	if !mask.Is("Less") || !mask.Arg(0).Is("Range") {
		return tfgraph.None
	}
	return v.In(0)
}

// pastEnd reports whether a condition says that a sequence has ended: time >= length,
// which is length <= time for a constant time, or a decoder's flag.
func pastEnd(condition tfgraph.Value) bool {
	v := condition.Source()
	if v.Is("LogicalOr") {
		v = v.Arg(0)
	}
	compares := v.Is("GreaterEqual") || v.Is("LessEqual") && v.Arg(1).Is("Const")
	return compares && (v.Type("T") == "int32" || v.Type("T") == "int64") || v.Carried() != tfgraph.None
}
