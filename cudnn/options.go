// Package cudnn runs LSTMs on an NVIDIA GPU through cuDNN 9.
//
// It needs the build tag cuda and cgo. The driver and cuDNN are opened at run time,
// so the program also starts on a host that has neither.
package cudnn

import "errors"

// The kinds of failure that a caller can act on. Test for them with [errors.Is].
var (
	// ErrNoGPU marks a build or a host that has no card to use, as opposed to a broken installation.
	ErrNoGPU = errors.New("no GPU")
	// ErrOutOfMemory marks a model or a call that the card has no room for at present.
	ErrOutOfMemory = errors.New("the GPU has too little free memory")
	// ErrDeviceLost marks the errors that follow a fatal fault of the card.
	ErrDeviceLost = errors.New("the GPU has failed, and cannot be used")
)

// Options configure a [Backend]. The zero value is the default.
type Options struct {
	// Device is the card's index among those that CUDA shows the process.
	Device int
	// TF32 lets cards from Ampere on round the factors of products to 10 bits.
	TF32 bool
	// NoTuning keeps to cuDNN's standard algorithm. Otherwise a shape that recurs
	// is timed with each algorithm, and the fastest that agrees with the standard one is kept.
	NoTuning bool
	// NoGraphs launches every call's kernels one by one. Otherwise a shape that
	// recurs is replayed from a CUDA graph, once that has agreed with the standard algorithm.
	NoGraphs bool
}

// Info describes a card and its libraries.
type Info struct {
	Name        string `json:"name"`
	Capability  string `json:"capability"` // such as "6.1"
	MemoryBytes int64  `json:"memory_bytes"`
	Driver      string `json:"driver"` // the newest CUDA version that the driver supports
	CUDNN       string `json:"cudnn"`
}
