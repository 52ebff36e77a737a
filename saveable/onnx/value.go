package onnx

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

const maxRank = 8

// A size is an integer that may depend on the call: n * batch^batches * steps^steps.
// A size that the graph fixes is a plain number.
type size struct {
	n              int64
	batches, steps int8
}

var (
	one       = size{n: 1}
	freeBatch = size{n: 1, batches: 1}
	freeSteps = size{n: 1, steps: 1}
)

func (s size) isFixed() bool { return s.batches == 0 && s.steps == 0 }

func (s size) fixed() int64 {
	if !s.isFixed() {
		refuse("it uses the size %v where only a fixed number is supported", s)
	}
	return s.n
}

func (s size) times(t size) size {
	p := size{s.n * t.n, s.batches + t.batches, s.steps + t.steps}
	if s.n != 0 && p.n/s.n != t.n || max(p.batches, p.steps) > maxRank {
		refuse("the product of %v and %v is too large", s, t)
	}
	if p.n == 0 {
		return size{}
	}
	return p
}

// over divides as integers do, where that can be proved.
func (s size) over(t size) size {
	if t.n == 0 || s.batches < t.batches || s.steps < t.steps || !s.isFixed() && s.n%t.n != 0 {
		refuse("%v is no multiple of %v, so the graph works at one batch size or length only", s, t)
	}
	return size{s.n / t.n, s.batches - t.batches, s.steps - t.steps}
}

func (s size) String() string {
	text := fmt.Sprint(s.n) + strings.Repeat("*batch", int(s.batches)) + strings.Repeat("*steps", int(s.steps))
	return strings.TrimPrefix(text, "1*")
}

// The roles of an axis. One that is flattened from both has both letters, outer first.
const (
	batchRole  = "b"
	sortedRole = "s" // the batch, in order of length
	timeRole   = "t"
)

// An axis with a role runs over sequences or steps. All of them are treated alike, so
// a value stores only one. A batch of 1 needs no axis, and may lose its role.
type axis struct {
	size
	role string
}

var unitAxis = axis{size: one}

func fixedAxis(n int) axis { return axis{size: size{n: int64(n)}} }

// extent is how many positions of the axis a value stores.
func (a axis) extent() int {
	if a.role != "" {
		return 1
	}
	return int(a.n)
}

func (a axis) hasTime() bool { return strings.Contains(a.role, timeRole) }

func (a axis) String() string {
	if a.role == "" {
		return a.size.String()
	}
	return strings.NewReplacer(batchRole, "*batch", sortedRole, "*sorted", timeRole, "*steps").Replace(a.role)[1:]
}

// An element is an integer or, if it has a flow, feature n of that flow.
type element struct {
	size
	flow *flow
}

const elementBytes = 24

// A value is what is known of a tensor: floats that are constant, integers that are
// constants or sizes, data that comes from the input, or another input of the graph.
type value struct {
	axes     []axis
	read     func(dst []float32, at int) // for floats
	elements []element                   // for integers and data

	given *onnxpb.Port // a state or the lengths; its axes are nil once they are unknown
	form  form
}

func (v *value) isData() bool { return len(v.elements) > 0 && v.elements[0].flow != nil }

func (v *value) hasTime() bool { return v.withRole(timeRole) > 0 }

// withRole counts the axes that have a role.
func (v *value) withRole(role string) (n int) {
	for _, a := range v.axes {
		n += strings.Count(a.role, role)
	}
	return n
}

func (v *value) what() string {
	switch {
	case v.given != nil:
		return fmt.Sprintf("the graph's input %q", v.given.Name)
	case v.isData():
		return "data from the input"
	case v.read != nil:
		return "a constant of floats"
	}
	return "integers"
}

// with returns the same elements under other axes.
func (v *value) with(axes []axis) *value {
	return &value{axes: axes, read: v.read, elements: v.elements}
}

// withAxis returns the same elements with one axis changed.
func (v *value) withAxis(i int, a axis) *value {
	return v.with(slices.Replace(slices.Clone(v.axes), i, i+1, a))
}

// count is how many elements the value stores.
func (v *value) count() int { return count(v.axes) }

func count(axes []axis) int {
	n, nonZero := int64(1), int64(1)
	for _, a := range axes {
		if a.n < 0 || a.n > math.MaxInt32 || len(axes) > maxRank || nonZero*int64(a.extent()) > math.MaxInt32 {
			refuse("the shape %v is negative, or has more than %d axes or 2^31 values", axes[:min(len(axes), maxRank+1)], maxRank)
		}
		n, nonZero = n*int64(a.extent()), nonZero*int64(max(a.extent(), 1))
	}
	return int(n)
}

func product(axes []axis) size {
	p := one
	for _, a := range axes {
		p = p.times(a.size)
	}
	return p
}

// index turns a position that may count from the end into one from 0 to n-1.
func index(i int64, n int) int {
	if i < -int64(n) || i >= int64(n) {
		refuse("the index or axis %d is out of range for %d", i, n)
	}
	return int((i + int64(n)) % int64(n))
}

func floatsOf(values []float32, axes ...axis) *value {
	return &value{axes: axes, read: func(dst []float32, at int) { copy(dst, values[at:]) }}
}

func integersOf(sizes []size, axes ...axis) *value {
	v := &value{axes: axes}
	for _, s := range sizes {
		v.elements = append(v.elements, element{size: s})
	}
	return v
}

func (v *value) sizes() []size {
	if v.isData() || v.read != nil {
		refuse("it takes %s where constant integers are supported", v.what())
	}
	sizes := make([]size, len(v.elements))
	for i, e := range v.elements {
		sizes[i] = e.size
	}
	return sizes
}

func (v *value) integers() []int64 {
	var integers []int64
	for _, s := range v.sizes() {
		integers = append(integers, s.fixed())
	}
	return integers
}

func isUniform[T comparable](values []T) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(v T) bool { return v != values[0] })
}

func isZero(values []float32) bool { return isUniform(values) && values[0] == 0 }
