package cpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// Under these tunings, small models take the paths of large ones.
var (
	smallCaches = tuning{l1: 500, l2: 4000, groupRows: 5, aheadRows: 7, windowRows: 11, outerRows: 9, outerFeatures: 20, callWork: 20_000, shareWork: 4000, stepWork: 2000}
	eager       = tuning{l1: 1 << 20, l2: 1 << 20, groupRows: 96, aheadRows: 20, windowRows: 20, outerRows: 64, outerFeatures: 99, callWork: 1 << 20, shareWork: 24_000, stepWork: 24_000}
)

// eachBackend runs a test on every kind of kernel, and under each way of scheduling.
func eachBackend(t *testing.T, test func(*testing.T, *Backend)) {
	const procs = 100 // however many there are, so that the work is always divided
	run := func(name string, b *Backend) { t.Run(b.Kernels()+"/"+name, func(t *testing.T) { test(t, b) }) }
	all := availableKernels()
	for _, k := range all {
		run("default", newBackend(k, 2, 2, defaultTuning))
		run("small caches, 3 threads", newBackend(k, 3, procs, smallCaches))
	}
	run("small caches", newBackend(all[0], 1, procs, smallCaches))
	run("eager, 2 threads", newBackend(all[0], 2, procs, eager))
}

func eachKernels(t *testing.T, test func(*testing.T, *Backend)) {
	for _, k := range availableKernels() {
		t.Run(k.name, func(t *testing.T) { test(t, newBackend(k, 1, 1, defaultTuning)) })
	}
}

func mustRun(t *testing.T, p rnn.Program, call rnn.Call) {
	t.Helper()
	if err := p.Run(t.Context(), call); err != nil {
		t.Fatal(err)
	}
}

func TestSuite(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) { rnntest.Run(t, b) })
}

// These cross the default sizes of groups, windows, kernel calls and shares.
func TestLargeCalls(t *testing.T) {
	for _, c := range []struct {
		rnn.Geometry
		batch, steps int
	}{
		{rnn.Geometry{Input: 3, Hidden: 5, Layers: 3}, 200, 12},
		{rnn.Geometry{Input: 20, Hidden: 38, Layers: 2}, 1, 1000},
		{rnn.Geometry{Input: 9, Hidden: 250, Layers: 1}, 2, 9},
		{rnn.Geometry{Input: 9, Hidden: 130, Projection: 70, Layers: 1, Bidirectional: true}, 30, 3},
	} {
		stack := c.Zeros("lstm").Randomize(1)
		for _, k := range availableKernels() {
			p := rnntest.Compile(t, newBackend(k, 2, 2, defaultTuning), stack)
			rnntest.Check(t, p, stack, stack.RandomCall(c.batch, c.steps, 1))
			rnntest.Check(t, p, stack, rnntest.RaggedCall(rand.New(rand.NewPCG(1, 2)), stack, c.batch, c.steps))
		}
	}
}

func TestNew(t *testing.T) {
	names := Available()
	if names[len(names)-1] != "gonum" {
		t.Errorf("Available() = %v, want gonum last", names)
	}
	for i, name := range append([]string{""}, names...) {
		if b, err := New(Options{Kernels: name}); err != nil || b.Kernels() != names[max(i-1, 0)] {
			t.Errorf("kernels %q: got %v, %v", name, b, err)
		}
	}
	for want, o := range map[string]Options{`no "sse" kernels; use one of`: {Kernels: "sse"}, "threads is -1": {Threads: -1}} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMisshapenCallsAreRefused(t *testing.T) {
	stack := rnn.Geometry{Input: 4, Hidden: 4, Layers: 1}.Zeros("lstm")
	b := newBackend(availableKernels()[0], 1, 1, defaultTuning)
	p := rnntest.Compile(t, b, stack)
	for name, spoil := range map[string]func(*rnn.Call){
		"no batch":        func(c *rnn.Call) { c.Batch = 0 },
		"overflow":        func(c *rnn.Call) { c.Steps += math.MaxInt/2 + 1 },
		"short x":         func(c *rnn.Call) { c.X = c.X[1:] },
		"short y":         func(c *rnn.Call) { c.Y = c.Y[1:] },
		"few lengths":     func(c *rnn.Call) { c.Lengths = []int{1} },
		"long length":     func(c *rnn.Call) { c.Lengths = []int{1, 4} },
		"negative length": func(c *rnn.Call) { c.Lengths = []int{-1, 3} },
		"no final state":  func(c *rnn.Call) { c.Final = nil },
		"no final c":      func(c *rnn.Call) { c.Final[0].C = nil },
		"short initial":   func(c *rnn.Call) { c.Initial = stack.NewState(1) },
	} {
		call := stack.NewCall(2, 3)
		spoil(&call)
		if p.Run(t.Context(), call) == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if _, err := b.Compile(nil); err == nil {
		t.Error("an empty stack compiled")
	}
}

func TestRepeatedRunAllocatesNothing(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		rng := rand.New(rand.NewPCG(1, 1))
		for i, stack := range []rnn.Stack{
			rnn.Geometry{Input: 8, Hidden: 260, Layers: 1}.Zeros("lstm").Randomize(1),
			rnn.Geometry{Input: 8, Hidden: 50, Projection: 20, Layers: 3, Bidirectional: true}.Zeros("lstm").Randomize(1),
			rnntest.RandomStack(rng, true, rnntest.Variants),
		} {
			p := rnntest.Compile(t, b, stack)
			for _, call := range []rnn.Call{stack.RandomCall(1, 1, 1), stack.RandomCall(1, 6, 1), rnntest.RaggedCall(rng, stack, 13, 4)} {
				if n := testing.AllocsPerRun(4, func() { mustRun(t, p, call) }); n > 0 {
					t.Errorf("stack %d, batch %d, %d steps: %v allocations", i, call.Batch, call.Steps, n)
				}
			}
		}
	})
}

func TestMemoryDoesNotGrowWithLength(t *testing.T) {
	stack := rnn.Geometry{Input: 4, Hidden: 48, Layers: 3}.Zeros("lstm").Randomize(1)
	allocated := func(steps int) uint64 {
		p, call := rnntest.Compile(t, newBackend(availableKernels()[0], 1, 1, defaultTuning), stack), stack.NewCall(1, steps)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustRun(t, p, call)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if short, long := allocated(500), allocated(2000); long > short*11/10 {
		t.Errorf("500 steps take %d bytes, and 2000 take %d", short, long)
	}
}

// An impatient context is cancelled once it has been asked often enough.
type impatient struct {
	context.Context
	left atomic.Int64
}

func (c *impatient) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancelledPartWay(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		for _, g := range []rnn.Geometry{
			{Input: 2, Hidden: 16, Layers: 1},
			{Input: 2, Hidden: 64, Projection: 9, Layers: 1, Bidirectional: true},
		} {
			stack := g.Zeros("lstm").Randomize(1)
			p, call := rnntest.Compile(t, b, stack), stack.RandomCall(3, 8000, 1)
			for patience := range int64(5) {
				ctx := &impatient{Context: t.Context()}
				ctx.left.Store(patience)
				if err := p.Run(ctx, call); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v, want context.Canceled", err)
				}
			}
			if middle := call.Y[call.Steps/2*stack.OutputSize()]; middle != 0 {
				t.Error("the run went on to the middle of a sequence")
			}
			rnntest.Check(t, p, stack, stack.RandomCall(8, 3, 1))
		}
	})
}

func TestInfiniteInputsGiveTheLimits(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) {
		for _, v := range rnntest.Variants {
			stack := rnn.Geometry{Input: 1, Hidden: 21, Layers: 1}.Zeros("lstm")
			v.Apply(&stack[0].Cells[0])
			stack.Randomize(1)
			call := stack.NewCall(2, 2)
			copy(call.X, []float32{infinity, -infinity, -infinity, 0.5})
			t.Run(v.Name, func(t *testing.T) { rnntest.Check(t, rnntest.Compile(t, b, stack), stack, call) })
		}
	})
}

func TestZeroStateDoesNotHideNaNWeights(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) {
		stack := rnn.Geometry{Input: 1, Hidden: 3, Layers: 1}.Zeros("lstm").Randomize(1)
		stack[0].Cells[0].Kernel[20] = float32(math.NaN())
		rnntest.Check(t, rnntest.Compile(t, b, stack), stack, stack.RandomCall(1, 1, 1))
	})
}

// With one gate fed by x and the others saturated, c is the function of x.
func TestSigmoidAndTanhKeepTheirDigits(t *testing.T) {
	var xs []float32
	for x := 1e-25; x < 60; x *= 1.01 {
		xs = append(xs, float32(x), float32(-x))
	}
	eachKernels(t, func(t *testing.T, b *Backend) {
		for gate, f := range map[int]func(float64) float64{
			rnn.InputGate:     func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
			rnn.CandidateGate: math.Tanh,
		} {
			for _, clip := range []float32{0, 2} { // the standard cell and the general one
				stack := rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("lstm")
				c := &stack[0].Cells[0]
				c.Bias, c.CellClip = []float32{100, 100, 0, 0}, clip
				c.Kernel[gate], c.Bias[gate] = 1, 0
				call := stack.NewCall(len(xs), 1)
				call.X = xs
				mustRun(t, rnntest.Compile(t, b, stack), call)
				for i, got := range call.Final[0].C {
					if want := f(float64(xs[i])); !(math.Abs(float64(got)/want-1) < 2e-6) {
						t.Fatalf("gate %d, clip %v: f(%g) = %g, want %g", gate, clip, xs[i], got, want)
					}
				}
			}
		}
	})
}

func TestDecayingStateIsNeverDenormal(t *testing.T) {
	const smallestNormal = 0x1p-126
	eachKernels(t, func(t *testing.T, b *Backend) {
		for _, projection := range []int{0, 5} {
			stack := rnn.Geometry{Input: 1, Hidden: 20, Projection: projection, Layers: 2}.Zeros("lstm").Randomize(1)
			stack[0].Cells[0].Bias, stack[1].Cells[0].Bias = nil, nil
			call := stack.NewCall(1, 2000)
			call.X[0] = 1
			mustRun(t, rnntest.Compile(t, b, stack), call)
			values := slices.Concat(call.Y, call.Final[0].C, call.Final[1].C)
			if i := slices.IndexFunc(values, func(v float32) bool { return v != 0 && max(v, -v) < smallestNormal }); i >= 0 {
				t.Errorf("value %d is %g", i, values[i])
			}
			if first, last := call.Y[0], call.Y[len(call.Y)-1]; first == 0 || max(last, -last) > 1e-30 {
				t.Errorf("the output went from %g to %g, so it did not decay", first, last)
			}
		}
	})
}

var denormal = float32(1e-40)

func TestCallerKeepsItsDenormals(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		stack := rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("lstm")
		mustRun(t, rnntest.Compile(t, b, stack), stack.NewCall(1, 1))
		if math.Float32bits(denormal*3) == 0 {
			t.Error("the thread still flushes denormals")
		}
	})
}

func BenchmarkRun(b *testing.B) {
	stack := rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}.Zeros("lstm").Randomize(1)
	for _, k := range availableKernels() {
		for _, size := range [][2]int{{1, 1}, {1, 100}, {32, 100}} {
			b.Run(fmt.Sprintf("%s/batch=%d/steps=%d", k.name, size[0], size[1]), func(b *testing.B) {
				p, call := rnntest.Compile(b, newBackend(k, 1, 1, defaultTuning), stack), stack.RandomCall(size[0], size[1], 1)
				call.Initial = rnntest.RandomState(rand.New(rand.NewPCG(1, 1)), stack, call.Batch)
				for b.Loop() {
					if err := p.Run(b.Context(), call); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
