//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

// A Pass is one batch's way through an [LSTM].
type Pass struct {
	LSTM                   LSTM
	X, Y                   Sequences
	H, C                   Tensor
	Lengths, Weights, Work Memory
	Reserve                Memory // only for training; it carries Forward's results to Backward
}

// Arrays are a pass's inputs and outputs, or their gradients.
type Arrays struct{ X, Y, InitialH, FinalH, InitialC, FinalC Memory }

// Forward enqueues the forward pass.
func (p *Pass) Forward(values Arrays) error {
	return cudnnError("cudnnRNNForward", C.call_cudnnRNNForward(p.LSTM.handle, forwardMode(p.Reserve.Len > 0), p.c(), values.c()))
}

// Backward enqueues the gradients of the inputs from those of the outputs, and
// adds those of the weights to weightGradients.
func (p *Pass) Backward(values, gradients Arrays, weightGradients Memory) error {
	if err := cudnnError("cudnnRNNBackwardData_v8", C.call_cudnnRNNBackwardData_v8(p.LSTM.handle, p.c(), values.c(), gradients.c())); err != nil {
		return err
	}
	return cudnnError("cudnnRNNBackwardWeights_v8", C.call_cudnnRNNBackwardWeights_v8(p.LSTM.handle, p.c(), values.c(), weightGradients.address))
}

func (p *Pass) c() C.Pass {
	return C.Pass{
		rnn: p.LSTM.c, xDesc: p.X.c, yDesc: p.Y.c, hDesc: p.H.c, cDesc: p.C.c, lengths: p.Lengths.address,
		weights: p.Weights.address, weightBytes: p.Weights.bytes(),
		work: p.Work.address, workBytes: p.Work.bytes(),
		reserve: p.Reserve.address, reserveBytes: p.Reserve.bytes(),
	}
}

func (a Arrays) c() C.Arrays {
	return C.Arrays{x: a.X.address, y: a.Y.address, hx: a.InitialH.address, hy: a.FinalH.address, cx: a.InitialC.address, cy: a.FinalC.address}
}
