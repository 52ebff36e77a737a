//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
)

// The kinds of failure that a caller can act on. Test for them with [errors.Is].
var (
	ErrOutOfMemory = errors.New("out of memory")
	// ErrFatal marks an error that every later call repeats, until the process ends.
	ErrFatal = errors.New("fatal device error")
)

type callError struct {
	message string
	kind    error
}

func (e *callError) Error() string { return e.message }
func (e *callError) Unwrap() error { return e.kind }

func driverError(call string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var name, text *C.char // left nil for a code that the driver does not know
	C.call_cuGetErrorName(result, &name)
	C.call_cuGetErrorString(result, &text)
	err := &callError{message: fmt.Sprintf("%s: error %d %s: %s", call, result, C.GoString(name), C.GoString(text))}
	const contained, tensorMemoryLeak = 226, 721 // unnamed in the headers before CUDA 12.8
	switch result {
	case C.CUDA_ERROR_STUB_LIBRARY:
		err.message = call + ": the libcuda.so.1 on the library path is a stub for linking, not the driver"
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		err.kind = ErrOutOfMemory
	case contained, C.CUDA_ERROR_ECC_UNCORRECTABLE, C.CUDA_ERROR_ILLEGAL_ADDRESS, C.CUDA_ERROR_LAUNCH_TIMEOUT,
		C.CUDA_ERROR_ASSERT, C.CUDA_ERROR_HARDWARE_STACK_ERROR, C.CUDA_ERROR_ILLEGAL_INSTRUCTION, C.CUDA_ERROR_MISALIGNED_ADDRESS,
		C.CUDA_ERROR_INVALID_ADDRESS_SPACE, C.CUDA_ERROR_INVALID_PC, C.CUDA_ERROR_LAUNCH_FAILED, tensorMemoryLeak,
		C.CUDA_ERROR_MPS_CLIENT_TERMINATED, C.CUDA_ERROR_EXTERNAL_DEVICE:
		err.kind = ErrFatal
	}
	return err
}

func cudnnError(call string, status C.cudnnStatus_t) error {
	if status == C.CUDNN_STATUS_SUCCESS {
		return nil
	}
	err := &callError{message: call + ": " + C.GoString(C.call_cudnnGetErrorString(status))}
	var detail [512]C.char
	C.call_cudnnGetLastErrorString(&detail[0], C.size_t(len(detail)))
	if words := strings.Fields(C.GoString(&detail[0])); len(words) > 0 {
		err.message += ": " + strings.Join(words, " ")
	}
	if status == C.CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED || status == C.CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED {
		err.kind = ErrOutOfMemory
	}
	return err
}
