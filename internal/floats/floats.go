// Package floats converts between float32 and the bytes of stored floating-point numbers.
package floats

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/x448/float16"
)

// A Type is a floating-point format, by its usual name.
type Type string

// The formats that [Type.Decode] reads.
const (
	Float16  Type = "float16"
	BFloat16 Type = "bfloat16"
	Float32  Type = "float32"
	Float64  Type = "float64"
)

// Size is the number of bytes in one value, or 0 if t is none of the formats.
func (t Type) Size() int {
	switch t {
	case Float16, BFloat16:
		return 2
	case Float32:
		return 4
	case Float64:
		return 8
	}
	return 0
}

// Decode fills dst from the first len(dst) little-endian values in src.
func (t Type) Decode(dst []float32, src []byte) {
	le := binary.LittleEndian
	switch t {
	case Float16:
		for i := range dst {
			dst[i] = float16.Frombits(le.Uint16(src[2*i:])).Float32()
		}
	case BFloat16:
		for i := range dst {
			dst[i] = math.Float32frombits(uint32(le.Uint16(src[2*i:])) << 16)
		}
	case Float32:
		for i := range dst {
			dst[i] = math.Float32frombits(le.Uint32(src[4*i:]))
		}
	case Float64:
		for i := range dst {
			dst[i] = float32(math.Float64frombits(le.Uint64(src[8*i:])))
		}
	}
}

// Swap makes big-endian elements of the given size little-endian.
func Swap(data []byte, size int) {
	for element := range slices.Chunk(data, size) {
		slices.Reverse(element)
	}
}
