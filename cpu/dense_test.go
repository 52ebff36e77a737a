package cpu

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func randomDense(input, output int) *rnn.Dense {
	l := &rnn.Dense{Input: input, Output: output, Kernel: make([]float32, input*output), Bias: make([]float32, output)}
	(&rnn.Network{Layers: []rnn.Layer{l}}).Randomize(1)
	return l
}

// expected runs the reference on some rows.
func expected(x []float32, layers ...rnn.Layer) []float32 {
	return rnntest.RunNetwork(&rnn.Network{Layers: layers}, rnntest.Input{X: x, Batch: 1, Steps: len(x) / layers[0].InputSize()}).Y
}

func TestDense(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) { checkDense(t, b, rnntest.Tolerance) })
}

func checkDense(t *testing.T, b *Backend, tolerance float64) {
	rng := rand.New(rand.NewPCG(1, 0))
	for i, size := range [][3]int{{1, 1, 1}, {3, 7, 17}, {200, 40, 3}, {1, 300, 1100}, {9, 33, 600}, {140, 20, 531}, {20, 500, 5}} {
		n, l, then := size[0], randomDense(size[1], size[2]), rnntest.Activations[(3+2*i)%len(rnntest.Activations)]
		x, y := make([]float32, n*l.Input), slices.Repeat([]float32{7}, n*l.Output)
		rnntest.Fill(rng, x)
		want := expected(x, l, &rnn.Activate{Size: l.Output, Activation: then})
		var rows []int
		for row := range n {
			if row%5 == 2 {
				copy(want[row*l.Output:][:l.Output], y)
			} else {
				rows = append(rows, row)
			}
		}
		d := b.CompileDense(l, then)
		run := func() {
			if err := d.Run(t.Context(), x, y, rows); err != nil {
				t.Fatal(err)
			}
		}
		if run(); rnn.Distance(y, want) > tolerance {
			t.Errorf("%v, %v: off by %g", size, then, rnn.Distance(y, want))
		}
		if allocations := testing.AllocsPerRun(3, run); allocations > 0 {
			t.Errorf("%v, %v: %v allocations", size, then, allocations)
		}
		_ = d.Close()
	}
}

func TestDenseRefusals(t *testing.T) {
	d := newBackend(availableKernels()[0], 1, 1, defaultTuning).CompileDense(randomDense(2, 3), rnn.Activation{Function: rnn.Linear})
	x, y := make([]float32, 4), make([]float32, 5)
	for _, row := range []int{-1, 1} {
		if d.Run(t.Context(), x, y, []int{row}) == nil {
			t.Errorf("row %d was accepted", row)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.Run(ended, x, y, []int{0}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

// checkActivation also checks that the values on each side stay as they are.
func checkActivation(t *testing.T, b *Backend, a rnn.Activation, x []float32, width int) {
	t.Helper()
	got := slices.Concat([]float32{7}, x, []float32{7})
	b.Activate(a, got[1:len(got)-1], width)
	for i, want := range slices.Concat([]float32{7}, expected(x, &rnn.Activate{Size: width, Activation: a}), []float32{7}) {
		scale := 1.0
		if size := math.Abs(float64(want)); size > 1 && !math.IsInf(size, 0) {
			scale = size
		}
		if rnn.Distance(got[i:i+1], []float32{want}) > 2e-6*scale {
			t.Fatalf("%v, width %d: element %d is %v, want %v", a, width, i-1, got[i], want)
		}
	}
}

func TestActivate(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) {
		rng, nan := rand.New(rand.NewPCG(1, 0)), float32(math.NaN())
		for _, a := range rnntest.Activations {
			for _, width := range []int{1, 2, 7, 8, 9, 15, 16, 17, 33, 10_001} {
				x := make([]float32, 2*width)
				for i := range x {
					x[i] = 4 * float32(rng.NormFloat64())
				}
				checkActivation(t, b, a, x, width)
			}
			// Each lane in turn holds the one value that would overflow.
			for lane := range 20 {
				x := make([]float32, 20)
				x[lane] = 500
				checkActivation(t, b, a, x, len(x))
			}
			checkActivation(t, b, a, []float32{1e30, -1e30, 1e4, 1e4 + 1, -1e4, -1e4 - 2, 1e-30, 0, 89, -89, nan, 1, 2, 3}, 2)
		}
		for _, f := range []rnn.Function{rnn.Softmax, rnn.LogSoftmax} {
			checkActivation(t, b, rnn.Activation{Function: f}, []float32{-infinity, 1, 2}, 3)
		}
	})
}

func BenchmarkHead(b *testing.B) {
	l := randomDense(256, 10_000)
	for name, rows := range map[string][]int{"step": {0}, "batch": rand.Perm(640)} {
		for _, f := range []rnn.Function{rnn.Linear, rnn.Softmax} {
			b.Run(name+"/"+string(f), func(b *testing.B) {
				backend, _ := New(Options{})
				d, x, y := backend.CompileDense(l, rnn.Activation{Function: f}), make([]float32, len(rows)*l.Input), make([]float32, len(rows)*l.Output)
				defer d.Close()
				for b.Loop() {
					_ = d.Run(b.Context(), x, y, rows)
				}
			})
		}
	}
}
