//go:build cuda && cgo && linux

// Package cuda is a thin binding to the CUDA driver and to cuDNN 9's LSTM, in float32.
//
// Sizes and offsets count 4-byte elements. A context belongs to an OS thread, so
// whatever follows [Device.Attach] must be called from the same locked thread.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "calls.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// LoadDriver opens the driver's library, once for the process.
var LoadDriver = sync.OnceValue(func() error {
	if err := open("libcuda.so.1", false); err != nil {
		return err
	}
	return failure(C.bind_driver())
})

// LoadCUDNN opens cuDNN 9, once for the process.
var LoadCUDNN = sync.OnceValue(func() error {
	// cuDNN opens its parts late, and aborts the process if one is missing.
	for _, part := range []string{"", "_graph", "_ops", "_adv"} {
		if err := open(fmt.Sprintf("libcudnn%s.so.9", part), false); err != nil {
			return err
		}
	}
	return failure(C.bind_cudnn())
})

// LoadCUBLAS opens the cuBLAS of a major version of CUDA. cuDNN would open it at
// its first product, and abort the process if it is missing.
func LoadCUBLAS(major int) error { return open(fmt.Sprint("libcublasLt.so.", major), true) }

// open loads a shared library for good.
func open(name string, forCUDNN bool) error {
	runtime.LockOSThread() // the loader's message lives in the thread
	defer runtime.UnlockOSThread()
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	if forCUDNN {
		return failure(C.open_for_cudnn(text))
	}
	return failure(C.open_library(text))
}

func failure(message *C.char) error {
	if message == nil {
		return nil
	}
	return errors.New(C.GoString(message))
}
