package onnxpb

import (
	"cmp"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/floats"
)

// The data types of a tensor that hold weights, indices or conditions.
const (
	Float32  = 1
	Int32    = 6
	Int64    = 7
	Bool     = 9
	Float16  = 10
	Float64  = 11
	BFloat16 = 16
)

var typeNames = map[int32]string{
	Float32: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", Int32: "int32", Int64: "int64", 8: "string",
	Bool: "bool", Float16: "float16", Float64: "float64", 12: "uint32", 13: "uint64", BFloat16: "bfloat16",
}

// TypeName gives the usual name of a data type.
func TypeName(dataType int32) string {
	return cmp.Or(typeNames[dataType], fmt.Sprint("type ", dataType))
}

// NewModel wraps a graph whose nodes follow opset 17.
func NewModel(graph *Graph) *Model {
	return &Model{IrVersion: 8, ProducerName: "lstmrt", Graph: graph, OpsetImport: []*OperatorSet{{Version: 17}}}
}

// NewPort describes an input or output. Each size is an int, or a string that names a free one.
func NewPort(name string, dataType int32, sizes ...any) *Port {
	shape := &Shape{}
	for _, size := range sizes {
		fixed, _ := size.(int)
		free, _ := size.(string)
		shape.Dim = append(shape.Dim, &Shape_Dim{DimValue: int64(fixed), DimParam: free})
	}
	return &Port{Name: name, Type: &Port_Type{TensorType: &TensorType{ElemType: dataType, Shape: shape}}}
}

// FloatTensor copies values into a tensor.
func FloatTensor(name string, values []float32, shape ...int) *Tensor {
	return &Tensor{Name: name, DataType: Float32, Dims: widen(shape), RawData: floats.Append(nil, values)}
}

// IntTensor makes a tensor of one axis.
func IntTensor(name string, values ...int64) *Tensor {
	return &Tensor{Name: name, DataType: Int64, Dims: []int64{int64(len(values))}, Int64Data: values}
}

// Int makes an attribute of one integer.
func Int(name string, value int) *Attribute {
	return &Attribute{Name: name, Type: Attribute_INT, I: new(int64(value))}
}

// Ints makes an attribute of several integers.
func Ints(name string, values ...int) *Attribute {
	return &Attribute{Name: name, Type: Attribute_INTS, Ints: widen(values)}
}

// Float makes an attribute of one number.
func Float(name string, value float32) *Attribute {
	return &Attribute{Name: name, Type: Attribute_FLOAT, F: &value}
}

// Floats makes an attribute of several numbers.
func Floats(name string, values ...float32) *Attribute {
	return &Attribute{Name: name, Type: Attribute_FLOATS, Floats: values}
}

// String makes an attribute of one string.
func String(name, value string) *Attribute {
	return &Attribute{Name: name, Type: Attribute_STRING, S: []byte(value)}
}

// Strings makes an attribute of several strings.
func Strings(name string, values ...string) *Attribute {
	a := &Attribute{Name: name, Type: Attribute_STRINGS}
	for _, v := range values {
		a.Strings = append(a.Strings, []byte(v))
	}
	return a
}

func widen(values []int) []int64 {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return wide
}
