package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// A dtype is a format of floats, or else has integer to decode one little-endian element.
type dtype struct {
	size      int
	float     floats.Type
	integer   func([]byte) int64
	bigEndian bool
}

var le = binary.LittleEndian

var dtypes = map[string]dtype{
	"f2": {size: 2, float: floats.Float16},
	"f4": {size: 4, float: floats.Float32},
	"f8": {size: 8, float: floats.Float64},
	"b1": {size: 1, integer: func(b []byte) int64 { return int64(min(b[0], 1)) }},
	"i1": {size: 1, integer: func(b []byte) int64 { return int64(int8(b[0])) }},
	"i2": {size: 2, integer: func(b []byte) int64 { return int64(int16(le.Uint16(b))) }},
	"i4": {size: 4, integer: func(b []byte) int64 { return int64(int32(le.Uint32(b))) }},
	"i8": {size: 8, integer: func(b []byte) int64 { return int64(le.Uint64(b)) }},
	"u1": {size: 1, integer: func(b []byte) int64 { return int64(b[0]) }},
	"u2": {size: 2, integer: func(b []byte) int64 { return int64(le.Uint16(b)) }},
	"u4": {size: 4, integer: func(b []byte) int64 { return int64(le.Uint32(b)) }},
	"u8": {size: 8, integer: func(b []byte) int64 { return int64(min(le.Uint64(b), math.MaxInt64)) }},
}

func parseDType(descr string) (dtype, error) {
	code := descr
	if descr != "" && strings.Contains("<>|=", descr[:1]) { // the byte order may be left out
		code = descr[1:]
	}
	if t, ok := dtypes[code]; ok {
		t.bigEndian = descr[0] == '>'
		return t, nil
	}
	return dtype{}, fmt.Errorf("its type %.40q is not a real number; save a rectangular array with astype('float32')", descr)
}

// decodedSize is the memory that one element takes in an [array.Array].
func (t dtype) decodedSize() int {
	if t.float != "" {
		return 4
	}
	return 8
}

// grow makes room in a for n more elements.
func (t dtype) grow(a *array.Array, n int) {
	if t.float != "" {
		a.Floats = slices.Grow(a.Floats, n)
	} else {
		a.Ints = slices.Grow(a.Ints, n)
	}
}

// decode appends the elements of data, which it may overwrite, to a.
func (t dtype) decode(a *array.Array, data []byte) {
	if t.bigEndian {
		floats.Swap(data, t.size)
	}
	if t.float != "" {
		done, n := len(a.Floats), len(data)/t.size
		a.Floats = slices.Grow(a.Floats, n)[:done+n]
		t.float.Decode(a.Floats[done:], data)
		return
	}
	for element := range slices.Chunk(data, t.size) {
		a.Ints = append(a.Ints, t.integer(element))
	}
}
