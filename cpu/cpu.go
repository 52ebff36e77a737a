// Package cpu runs LSTM stacks, dense layers and activations on the processor, with
// packed weights and fused SIMD kernels, or with gonum where there are none.
package cpu

//go:generate go run -C _gen .

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
)

// Options configure a [Backend].
type Options struct {
	// Threads is the most threads that one call uses. Zero, or more than
	// GOMAXPROCS, means GOMAXPROCS.
	Threads int
	// Kernels is "avx512", "avx2", "neon" or "gonum". Empty means the best of [Available].
	Kernels string
	// Int16 has programs and dense layers multiply in 16-bit integers, wherever that
	// is faster. Trainers ignore it, as do some kernels: see [Backend.Int16].
	Int16 bool
}

// A Backend compiles stacks for one set of kernels. It implements [rnn.Backend].
type Backend struct {
	kernels kernels
	threads int
	procs   int // GOMAXPROCS
	tuning  tuning
	rounds  bool // to 16-bit integers
	// Its programs share the helpers, which one layer of a network leaves awake for the next.
	crew crew
}

func newBackend(k kernels, threads, procs int, t tuning) *Backend {
	return &Backend{kernels: k, threads: threads, procs: procs, tuning: t, crew: crew{maxRest: t.maxRest}}
}

// kernels names a way to do a [job].
type kernels struct {
	name     string
	lanes    int  // the floats in a vector, and so the units in a panel
	canRound bool // they multiply 16-bit integers
}

func (k kernels) panelColumns() int { return gates * k.lanes }

func (k kernels) panels(columns int) int { return ceilDiv(columns, k.panelColumns()) }

// gonum has no vectors, but wide panels spread the cost of its calls.
const portableLanes = 64

// Available lists the kernels that this machine and build can run, best first.
func Available() []string {
	var names []string
	for _, k := range availableKernels() {
		names = append(names, k.name)
	}
	return names
}

func availableKernels() []kernels {
	return append(assemblyKernels(), kernels{name: "gonum", lanes: portableLanes})
}

// New returns a backend, or says why the options cannot be met.
func New(o Options) (*Backend, error) {
	if o.Threads < 0 {
		return nil, fmt.Errorf("the number of threads is %d; it must be positive, or 0 for all cores", o.Threads)
	}
	names := Available()
	chosen := slices.Index(names, cmp.Or(o.Kernels, names[0]))
	if chosen < 0 {
		return nil, fmt.Errorf("this machine and build have no %q kernels; use one of %s", o.Kernels, strings.Join(names, ", "))
	}
	procs := runtime.GOMAXPROCS(0)
	b := newBackend(availableKernels()[chosen], min(cmp.Or(o.Threads, procs), procs), procs, defaultTuning)
	b.rounds = o.Int16 && b.kernels.canRound
	return b, nil
}

// Int16 reports whether [Options.Int16] is in effect. It needs the avx2 kernels, or
// the avx512 ones on a processor with VNNI.
func (b *Backend) Int16() bool { return b.rounds }

// Kernels names the kernels in use.
func (b *Backend) Kernels() string { return b.kernels.name }

// Compile packs the stack's weights into a program. Every valid stack is supported.
func (b *Backend) Compile(stack rnn.Stack) (rnn.Program, error) {
	if err := stack.Validate(); err != nil {
		return nil, err
	}
	return newProgram(b, stack, true), nil
}
