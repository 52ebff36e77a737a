// Package array holds the n-dimensional array that data files are read into and written from.
package array

import (
	"fmt"
	"math"
	"slices"
)

// MaxRank bounds the number of axes in a file's array.
const MaxRank = 32

// An Array is row-major. Its values are in Ints if they were stored as integers,
// and otherwise in Floats.
type Array struct {
	Shape  []int
	Floats []float32
	Ints   []int64
}

// Named is an array with its name, for writers that keep an order.
type Named struct {
	Name string
	Array
}

// Float32s returns the values, converting integers.
func (a Array) Float32s() []float32 {
	if a.Ints == nil {
		return a.Floats
	}
	values := make([]float32, len(a.Ints))
	for i, v := range a.Ints {
		values[i] = float32(v)
	}
	return values
}

// Integers returns the values, which must be whole and fit in 32 bits.
func (a Array) Integers() ([]int, error) {
	if a.Ints == nil {
		return whole(a.Floats)
	}
	return whole(a.Ints)
}

func whole[T float32 | int64](values []T) ([]int, error) {
	ints := make([]int, len(values))
	for i, v := range values {
		if f := float64(v); f != math.Trunc(f) || math.Abs(f) > math.MaxInt32 {
			return nil, fmt.Errorf("element %d is %v, not a whole number within ±%d", i, v, math.MaxInt32)
		}
		ints[i] = int(v)
	}
	return ints, nil
}

// Count is the number of elements in a shape. It reports false for a negative
// size, and for a count whose values could not be addressed.
func Count(shape ...int) (int, bool) {
	const limit = math.MaxInt / 8
	count := 1
	for _, size := range shape {
		if size < 0 || size > limit/count {
			return 0, false
		}
		count *= max(size, 1)
	}
	if slices.Contains(shape, 0) {
		return 0, true
	}
	return count, true
}

// Index gives the position along each axis of the element at a row-major offset.
func Index(shape []int, offset int) []int {
	index := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		index[axis], offset = offset%size, offset/size
	}
	return index
}
