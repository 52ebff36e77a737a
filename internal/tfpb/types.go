package tfpb

import (
	"cmp"
	"fmt"
)

var typeNames = map[int32]string{
	1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string", 8: "complex64",
	9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16", 22: "uint32", 23: "uint64",
}

// TypeName gives the usual name of a TensorFlow data type.
func TypeName(dtype int32) string { return cmp.Or(typeNames[dtype], fmt.Sprint("type ", dtype)) }

// Sizes returns the length of each axis.
func (x *Shape) Sizes() []int {
	sizes := make([]int, len(x.GetDim()))
	for i, d := range x.GetDim() {
		sizes[i] = int(d.GetSize())
	}
	return sizes
}
