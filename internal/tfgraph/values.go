package tfgraph

import (
	"encoding/binary"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/tfpb"
)

const (
	maxCopies   = 256 // in a row; this also ends a cycle
	maxConstant = 8   // elements: enough for any list of axes
)

// IsCopy reports whether a node passes its first input on: an identity, the way
// into a loop or a branch, or a change of floating-point type.
func (n *Node) IsCopy() bool {
	isFloat := func(attr string) bool { return floats.Type(n.Type(attr)).Size() > 0 }
	return n.Is("Identity", "Enter", "Switch") || n.Is("Cast") && isFloat("SrcT") && isFloat("DstT")
}

// Source returns the value that v is a copy of, or v.
func (v Value) Source() Value {
	for i := 0; i < maxCopies && v.IsCopy(); i++ {
		v = v.In(0)
	}
	return v
}

// Arg returns the [Value.Source] of an input.
func (n *Node) Arg(i int) Value { return n.In(i).Source() }

// Users lists the nodes that read v or a copy of it, but for the copies.
func (v Value) Users() []*Node {
	var users []*Node
	Walk(v.Node, func(n *Node) []*Node {
		if n != v.Node && !n.IsCopy() {
			users = append(users, n)
			return nil
		}
		return slices.DeleteFunc(slices.Clone(n.Consumers), func(c *Node) bool { return n == v.Node && !slices.Contains(c.Inputs, v) })
	})
	return users
}

// Carried returns what a loop variable becomes for the next iteration, or [None]
// if n is no loop variable.
func (n *Node) Carried() Value {
	if n.Is("Merge") && n.In(1).Is("NextIteration") {
		return n.In(1).In(0)
	}
	return None
}

// Scalar returns the value of a constant with one element.
func (v Value) Scalar() (float64, bool) {
	if values := v.Source().constant(); len(values) == 1 {
		return values[0], true
	}
	return 0, false
}

// Ints evaluates a short list of constant integers. It is nil for anything else.
func (v Value) Ints() []int {
	if v = v.Source(); !v.Is("Concat") {
		return v.simpleInts()
	}
	var ints []int
	for i := range len(v.Inputs) - 1 {
		part := v.Arg(i).simpleInts()
		if ints = append(ints, part...); part == nil {
			return nil
		}
	}
	return ints
}

func (v Value) simpleInts() []int {
	var ints []int
	for _, value := range v.constant() {
		ints = append(ints, int(value))
	}
	if v.Is("Range") {
		start, ok1 := v.In(0).Scalar()
		limit, ok2 := v.In(1).Scalar()
		delta, _ := v.In(2).Scalar()
		for i := 0; ok1 && ok2 && delta == 1 && i < maxConstant && start+float64(i) < limit; i++ {
			ints = append(ints, int(start)+i)
		}
	}
	return ints
}

// Strings returns the elements of a constant of strings.
func (v Value) Strings() []string {
	var texts []string
	for _, text := range v.attrs["value"].GetTensor().GetStringVal() {
		texts = append(texts, string(text))
	}
	return texts
}

func (v Value) constant() []float64 {
	t := v.attrs["value"].GetTensor()
	count, ok := array.Count(t.GetShape().Sizes()...)
	if !v.Is("Const") || t == nil || !ok || count > maxConstant {
		return nil
	}
	values := slices.Concat(widen(t.GetFloatVal()), t.GetDoubleVal(), widen(t.GetIntVal()), widen(t.GetInt64Val()))
	content := t.GetContent()
	for _, bits := range t.GetHalfVal() {
		content = binary.LittleEndian.AppendUint16(slices.Clip(content), uint16(bits))
	}
	values = append(values, decode(content, tfpb.TypeName(t.GetDtype()))...)
	// The last value repeats to fill the shape, and none means zeros.
	if len(values) == 0 {
		values = []float64{0}
	}
	for len(values) < count {
		values = append(values, values[len(values)-1])
	}
	return values[:count]
}

func decode(content []byte, dtype string) []float64 {
	if format := floats.Type(dtype); format.Size() > 0 {
		values := make([]float32, len(content)/format.Size())
		format.Decode(values, content)
		return widen(values)
	}
	var values []float64
	size := map[string]int{"int32": 4, "int64": 8}[dtype]
	for ; size > 0 && len(content) >= size; content = content[size:] {
		// Axes and sizes fit in the low word.
		values = append(values, float64(int32(binary.LittleEndian.Uint32(content))))
	}
	return values
}

func widen[T float32 | int32 | int64](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}
