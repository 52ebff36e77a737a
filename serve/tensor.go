package serve

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// fp32 is the datatype of every output.
const fp32 = "FP32"

// A datatype is floats of a format, or integers of a size.
type datatype struct {
	floats floats.Type
	size   int
	signed bool
}

var datatypes = map[string]datatype{
	"FP16": {floats.Float16, 2, true}, "BF16": {floats.BFloat16, 2, true}, fp32: {floats.Float32, 4, true}, "FP64": {floats.Float64, 8, true},
	"INT8": {"", 1, true}, "INT16": {"", 2, true}, "INT32": {"", 4, true}, "INT64": {"", 8, true},
	"UINT8": {"", 1, false}, "UINT16": {"", 2, false}, "UINT32": {"", 4, false}, "UINT64": {"", 8, false},
}

// A tensor is an input as a client declares it, with its values either as numbers or as bytes.
type tensor struct {
	name, datatype string
	shape          []int64
	numbers        array.Array // flat, unless its shape says how they were nested
	bytes          []byte
	binary         bool
}

// decode checks the declaration against the values.
func (t *tensor) decode() (array.Array, error) {
	kind, ok := datatypes[t.datatype]
	if !ok {
		return array.Array{}, fmt.Errorf("has the datatype %.20q; give FP32, or INT64 for token ids and lengths", t.datatype)
	}
	if len(t.shape) > array.MaxRank {
		return array.Array{}, fmt.Errorf("has %d axes, and no input has more than 3", len(t.shape))
	}
	a, shape := t.numbers, convert[int](t.shape)
	count, ok := array.Count(shape...)
	given := len(a.Floats) + len(a.Ints)
	switch {
	case !ok:
		return a, fmt.Errorf("has the shape %v, whose sizes are negative or too large", t.shape)
	case t.binary && given > 0:
		return a, fmt.Errorf("has %d values as numbers and %d bytes as well; send one form", given, len(t.bytes))
	case t.binary && len(t.bytes) != count*kind.size:
		return a, fmt.Errorf("has %d bytes, but %s of shape %v needs %d", len(t.bytes), t.datatype, shape, count*kind.size)
	case t.binary:
		a = kind.decode(t.bytes)
	case given != count:
		return a, fmt.Errorf("has %d values, but its shape %v needs %d", given, shape, count)
	case len(a.Shape) > 1 && !slices.Equal(a.Shape, shape):
		return a, fmt.Errorf("has the shape %v, but its data is nested as %v; nest it as the shape says, or send a flat list", shape, a.Shape)
	}
	a.Shape = shape
	return a, nil
}

// decode reads little-endian values.
func (d datatype) decode(data []byte) (a array.Array) {
	if d.floats != "" {
		a.Floats = make([]float32, len(data)/d.size)
		d.floats.Decode(a.Floats, data)
		return a
	}
	a.Ints = make([]int64, len(data)/d.size)
	unused := 64 - 8*d.size
	for i := range a.Ints {
		var word [8]byte
		copy(word[:], data[i*d.size:][:d.size])
		if bits := binary.LittleEndian.Uint64(word[:]); d.signed {
			a.Ints[i] = int64(bits<<unused) >> unused
		} else {
			a.Ints[i] = int64(min(bits, math.MaxInt64))
		}
	}
	return a
}

type number interface {
	int | int32 | int64 | uint32 | uint64 | float32 | float64
}

func convert[To, From number](values []From) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = To(v)
	}
	return converted
}
