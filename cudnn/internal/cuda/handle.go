//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import "errors"

// CUDNNVersions gives cuDNN's version, as major*10000 + minor*100 + patch, and
// that of the CUDA it was built for, as major*1000 + minor*10.
func CUDNNVersions() (cudnn, cuda int) {
	return int(C.call_cudnnGetVersion()), int(C.call_cudnnGetCudartVersion())
}

// A Handle is a cuDNN context that enqueues its work on one stream.
type Handle struct {
	c         C.cudnnHandle_t
	noDropout C.cudnnDropoutDescriptor_t
}

// NewHandle creates a handle on the stream.
func NewHandle(s Stream) (*Handle, error) {
	h := new(Handle)
	if err := cudnnError("cudnnCreate", C.call_cudnnCreate(&h.c)); err != nil {
		return nil, err
	}
	err := cudnnError("cudnnSetStream", C.call_cudnnSetStream(h.c, s.c))
	if err == nil {
		err = cudnnError("cudnnCreateDropoutDescriptor", C.call_cudnnCreateDropoutDescriptor(&h.noDropout))
	}
	if err == nil {
		err = cudnnError("cudnnSetDropoutDescriptor", C.call_cudnnSetDropoutDescriptor(h.noDropout, h.c))
	}
	return h, closeOnError(h, err)
}

// Close destroys the handle.
func (h *Handle) Close() error {
	var err error
	if h.noDropout != nil {
		err = cudnnError("cudnnDestroyDropoutDescriptor", C.call_cudnnDestroyDropoutDescriptor(h.noDropout))
	}
	return errors.Join(err, cudnnError("cudnnDestroy", C.call_cudnnDestroy(h.c)))
}

func closeOnError(object interface{ Close() error }, err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(err, object.Close())
}
