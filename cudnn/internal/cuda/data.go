//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import "slices"

// A Tensor describes a dense array of three dimensions.
type Tensor struct{ c C.cudnnTensorDescriptor_t }

// NewTensor describes an array of the given shape.
func NewTensor(shape [3]int) (Tensor, error) {
	var t Tensor
	if err := cudnnError("cudnnCreateTensorDescriptor", C.call_cudnnCreateTensorDescriptor(&t.c)); err != nil {
		return t, err
	}
	dims := [3]C.int{C.int(shape[0]), C.int(shape[1]), C.int(shape[2])}
	strides := [3]C.int{dims[1] * dims[2], dims[2], 1}
	return t, closeOnError(t, cudnnError("cudnnSetTensorNdDescriptor", C.call_cudnnSetTensorNdDescriptor(t.c, 3, &dims[0], &strides[0])))
}

// Close destroys the descriptor.
func (t Tensor) Close() error {
	return cudnnError("cudnnDestroyTensorDescriptor", C.call_cudnnDestroyTensorDescriptor(t.c))
}

func (t Tensor) shape() ([3]int, error) {
	var kind C.cudnnDataType_t
	var rank C.int
	var dims, strides [3]C.int
	err := cudnnError("cudnnGetTensorNdDescriptor", C.call_cudnnGetTensorNdDescriptor(t.c, 3, &kind, &rank, &dims[0], &strides[0]))
	return [3]int{int(dims[0]), int(dims[1]), int(dims[2])}, err
}

// MaxSteps is the longest sequence that cuDNN takes.
const MaxSteps = 65535

// Sequences describes a time-major batch.
type Sequences struct{ c C.cudnnRNNDataDescriptor_t }

// NewSequences describes a batch of positive lengths. Unless it is padded, with
// zeros, the lengths must not rise, and each step holds only the sequences that reach it.
func NewSequences(lengths []int32, width int, padded bool) (Sequences, error) {
	var s Sequences
	if err := cudnnError("cudnnCreateRNNDataDescriptor", C.call_cudnnCreateRNNDataDescriptor(&s.c)); err != nil {
		return s, err
	}
	layout, fill := C.cudnnRNNDataLayout_t(C.CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED), (*C.float)(nil)
	if padded {
		layout, fill = C.CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, new(C.float)
	}
	status := C.call_cudnnSetRNNDataDescriptor(s.c, layout, C.int(slices.Max(lengths)), C.int(len(lengths)), C.int(width), (*C.int)(&lengths[0]), fill)
	return s, closeOnError(s, cudnnError("cudnnSetRNNDataDescriptor", status))
}

// Close destroys the descriptor.
func (s Sequences) Close() error {
	return cudnnError("cudnnDestroyRNNDataDescriptor", C.call_cudnnDestroyRNNDataDescriptor(s.c))
}
