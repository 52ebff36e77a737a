//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import (
	"errors"

	"github.com/lstmrt/lstmrt/saveable"
)

// An Algorithm is one of cuDNN's ways to run an LSTM.
type Algorithm int

// All but Standard keep the recurrent weights on the chip, and need equal lengths.
const (
	Standard       Algorithm = C.CUDNN_RNN_ALGO_STANDARD
	PersistStatic  Algorithm = C.CUDNN_RNN_ALGO_PERSIST_STATIC
	PersistDynamic Algorithm = C.CUDNN_RNN_ALGO_PERSIST_DYNAMIC
	PersistSmall   Algorithm = C.CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H
)

func (a Algorithm) String() string {
	return [...]string{Standard: "standard", PersistStatic: "static", PersistDynamic: "dynamic", PersistSmall: "small"}[a]
}

// Config says what an [LSTM] computes, and how.
type Config struct {
	saveable.Layout
	Algorithm Algorithm
	Batch     int // the one size that PersistDynamic is compiled for
	TF32      bool
	Padded    bool // accept padded [Sequences]
	CellClip  float32
}

// An LSTM describes a uniform stack.
type LSTM struct {
	c      C.cudnnRNNDescriptor_t
	handle C.cudnnHandle_t
}

var biasModes = map[saveable.Biases]C.cudnnRNNBiasMode_t{
	saveable.BothBiases:    C.CUDNN_RNN_DOUBLE_BIAS,
	saveable.InputBias:     C.CUDNN_RNN_SINGLE_INP_BIAS,
	saveable.RecurrentBias: C.CUDNN_RNN_SINGLE_REC_BIAS,
	saveable.NoBias:        C.CUDNN_RNN_NO_BIAS,
}

// NewLSTM describes a stack of a valid layout.
func (h *Handle) NewLSTM(c Config) (LSTM, error) {
	l := LSTM{handle: h.c}
	if err := cudnnError("cudnnCreateRNNDescriptor", C.call_cudnnCreateRNNDescriptor(&l.c)); err != nil {
		return l, err
	}
	direction, math, flags := C.cudnnDirectionMode_t(C.CUDNN_UNIDIRECTIONAL), C.cudnnMathType_t(C.CUDNN_FMA_MATH), C.uint(0)
	if c.Bidirectional {
		direction = C.CUDNN_BIDIRECTIONAL
	}
	if c.TF32 {
		math = C.CUDNN_DEFAULT_MATH
	}
	if c.Padded {
		flags = C.CUDNN_RNN_PADDED_IO_ENABLED
	}
	err := cudnnError("cudnnSetRNNDescriptor_v8", C.call_cudnnSetRNNDescriptor_v8(l.c, C.cudnnRNNAlgo_t(c.Algorithm), biasModes[c.Biases],
		direction, math, C.int(c.Input), C.int(c.Hidden), C.int(c.Output()), C.int(c.Layers), h.noDropout, flags))
	if err == nil && c.CellClip != 0 {
		err = cudnnError("cudnnRNNSetClip_v9", C.call_cudnnRNNSetClip_v9(l.c, C.double(c.CellClip)))
	}
	if err == nil && c.Algorithm == PersistDynamic {
		err = cudnnError("cudnnBuildRNNDynamic", C.call_cudnnBuildRNNDynamic(h.c, l.c, C.int(c.Batch)))
	}
	return l, closeOnError(l, err)
}

// Close destroys the descriptor.
func (l LSTM) Close() error {
	return cudnnError("cudnnDestroyRNNDescriptor", C.call_cudnnDestroyRNNDescriptor(l.c))
}

// WeightSize is the size of the opaque buffer.
func (l LSTM) WeightSize() (int, error) {
	var bytes C.size_t
	err := cudnnError("cudnnGetRNNWeightSpaceSize", C.call_cudnnGetRNNWeightSpaceSize(l.handle, l.c, &bytes))
	return elements(bytes), err
}

// A Block is a matrix or a bias in an opaque buffer. The zero value is an absent one.
type Block struct{ Offset, Rows, Columns int }

// Locate finds the matrix and the bias of one part of a cell: 0 to 3 are the gates'
// input weights, 4 to 7 their recurrent weights, and 8 is the projection.
func (l LSTM) Locate(weights Memory, cell, part int) (blocks [2]Block, err error) {
	var descriptors [2]Tensor
	for i := range descriptors {
		if descriptors[i], err = NewTensor([3]int{1, 1, 1}); err != nil {
			return blocks, err
		}
		defer func() { err = errors.Join(err, descriptors[i].Close()) }()
	}
	var addresses [2]C.CUdeviceptr
	err = cudnnError("cudnnGetRNNWeightParams", C.call_cudnnGetRNNWeightParams(l.handle, l.c, C.int(cell), weights.bytes(), weights.address,
		C.int(part), descriptors[0].c, &addresses[0], descriptors[1].c, &addresses[1]))
	for i, address := range addresses {
		if err == nil && address != 0 {
			var shape [3]int
			shape, err = descriptors[i].shape()
			blocks[i] = Block{int(address-weights.address) / ElementBytes, shape[1], shape[2]}
		}
	}
	return blocks, err
}

// TempSizes gives the workspace and the reserve that a batch needs.
func (l LSTM) TempSizes(x Sequences, training bool) (work, reserve int, err error) {
	var w, r C.size_t
	err = cudnnError("cudnnGetRNNTempSpaceSizes", C.call_cudnnGetRNNTempSpaceSizes(l.handle, l.c, forwardMode(training), x.c, &w, &r))
	return elements(w), elements(r), err
}

func forwardMode(training bool) C.cudnnForwardMode_t {
	if training {
		return C.CUDNN_FWD_MODE_TRAINING
	}
	return C.CUDNN_FWD_MODE_INFERENCE
}
