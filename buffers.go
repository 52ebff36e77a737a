package lstmrt

import (
	"unsafe"

	"github.com/lstmrt/lstmrt/rnn"
)

// overlap reports whether two slices share an element.
func overlap(a, b []float32) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}

// copyState fills dst from src, with zeros where src is empty.
func copyState(dst, src rnn.State) {
	for k, to := range dst {
		from := src.Layer(k)
		clear(to.H[copy(to.H, from.H):])
		clear(to.C[copy(to.C, from.C):])
	}
}
