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

func TestTrainerSuite(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) { rnntest.RunTrainer(t, b) })
}

func sameBits(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) })
}

// alone returns a backend with b's kernels that never divides its work.
func alone(b *Backend) *Backend { return newBackend(b.kernels, 1, 1, defaultTuning) }

func TestGradientsDoNotDependOnTheSchedule(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		for seed := range uint64(12) {
			rng := rand.New(rand.NewPCG(seed, 2))
			stack := rnntest.RandomStack(rng, false, rnntest.Variants)
			call := rnntest.RaggedCall(rng, stack, 1+rng.IntN(1+3*int(seed)), 1+rng.IntN(9))
			g := rnntest.RandomGradients(rng, stack, call)
			got := rnntest.Differentiate(t, rnntest.NewTrainer(t, b, stack), call, g)
			if want := rnntest.Differentiate(t, rnntest.NewTrainer(t, alone(b), stack), call, g); !sameBits(got, want) {
				t.Errorf("seed %d: off one thread's results by %g", seed, rnn.Distance(got, want))
			}
		}
	})
}

// These cross the default sizes of groups, kernel calls and blocks of products.
func TestGradientsOfLargeCalls(t *testing.T) {
	for _, c := range []struct {
		rnn.Geometry
		batch, steps int
	}{
		{rnn.Geometry{Input: 3, Hidden: 5, Layers: 2}, 200, 9},
		{rnn.Geometry{Input: 600, Hidden: 3, Layers: 1, Bidirectional: true}, 2, 200},
		{rnn.Geometry{Input: 9, Hidden: 300, Layers: 1}, 5, 4},
	} {
		rng, stack := rand.New(rand.NewPCG(1, 2)), c.Zeros("lstm").Randomize(1)
		trainer := rnntest.NewTrainer(t, newBackend(bestKernels, 2, 2, defaultTuning), stack)
		rnntest.CheckGradients(t, rng, trainer, stack, rnntest.RaggedCall(rng, stack, c.batch, c.steps))
	}
}

func TestRepeatedTrainingStepAllocatesNothing(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		rng := rand.New(rand.NewPCG(1, 3))
		for i := range 4 {
			stack := rnntest.RandomStack(rng, false, rnntest.Variants)
			trainer, call := rnntest.NewTrainer(t, b, stack), rnntest.RaggedCall(rng, stack, 1+4*i, 4)
			g := rnntest.RandomGradients(rng, stack, call)
			n := testing.AllocsPerRun(3, func() {
				if err := errors.Join(trainer.SetWeights(stack), trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
					t.Fatal(err)
				}
			})
			if n > 0 {
				t.Errorf("stack %d: %v allocations", i, n)
			}
		}
	})
}

func TestMisshapenGradientsAreRefused(t *testing.T) {
	rng, stack := rand.New(rand.NewPCG(1, 4)), rnn.Geometry{Input: 4, Hidden: 4, Layers: 1}.Zeros("lstm")
	trainer, call := rnntest.NewTrainer(t, newBackend(bestKernels, 1, 1, defaultTuning), stack), stack.NewCall(2, 3)
	for name, spoil := range map[string]func(*rnn.Gradients){
		"short x":      func(g *rnn.Gradients) { g.X = g.X[1:] },
		"no y":         func(g *rnn.Gradients) { g.Y = nil },
		"short final":  func(g *rnn.Gradients) { g.Final = stack.NewState(1) },
		"no initial":   func(g *rnn.Gradients) { g.Initial = nil },
		"no weights":   func(g *rnn.Gradients) { g.Weights = nil },
		"short kernel": func(g *rnn.Gradients) { g.Weights[0].Cells[0].Kernel = make([]float32, 3) },
	} {
		g := rnntest.RandomGradients(rng, stack, call)
		spoil(&g)
		if err := trainer.Forward(t.Context(), call); err != nil || trainer.Backward(t.Context(), g) == nil {
			t.Errorf("%s: the forward pass returned %v, and the backward pass no error", name, err)
		}
	}
}

func TestBackwardCancelledPartWay(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		rng, stack := rand.New(rand.NewPCG(1, 5)), rnn.Geometry{Input: 2, Hidden: 20, Projection: 9, Layers: 2}.Zeros("lstm").Randomize(1)
		trainer, call := rnntest.NewTrainer(t, b, stack), stack.RandomCall(3, 4, 1)
		g := rnntest.RandomGradients(rng, stack, call)
		want := rnntest.Differentiate(t, trainer, call, g)
		for patience := range int64(20) {
			ctx := &impatient{Context: t.Context()}
			ctx.left.Store(patience)
			if err := errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(ctx, g)); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want context.Canceled", err)
			}
			if !sameBits(rnntest.Differentiate(t, trainer, call, g), want) {
				t.Errorf("the pass after one that was cancelled at check %d differs", patience)
			}
		}
	})
}

func TestDenseTrainer(t *testing.T) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		rng := rand.New(rand.NewPCG(1, 6))
		for i, size := range [][3]int{{1, 1, 1}, {5, 3, 0}, {50, 1, 300}, {7, 600, 20}, {600, 70, 30}, {33, 17, 5}} {
			in, out, n := size[0], size[1], size[2]+2
			l := &rnn.Dense{Input: in, Output: out, Kernel: make([]float32, in*out), Bias: make([]float32, out*(1-i%2))}
			trainer, single := b.NewDenseTrainer(l), alone(b).NewDenseTrainer(l)
			(&rnn.Network{Layers: []rnn.Layer{l}}).Randomize(1)
			x, dy, rows := make([]float32, n*in), make([]float32, n*out), rng.Perm(n)[2:]
			rnntest.Fill(rng, x)
			rnntest.Fill(rng, dy)
			got, want := denseResults(t, trainer, l, x, dy, rows), denseByDefinition(l, x, dy, rows)
			if d := rnn.Distance(got, want); d > rnntest.Tolerance*math.Sqrt(float64(n)) {
				t.Errorf("sizes %v: off by %g", size, d)
			}
			if !sameBits(got, denseResults(t, single, l, x, dy, rows)) {
				t.Errorf("sizes %v: the results depend on the schedule", size)
			}
			if trainer.SetWeights(&rnn.Dense{Input: in, Output: out}) == nil || trainer.Backward(t.Context(), x, dy, nil, []int{n}, l) == nil {
				t.Errorf("sizes %v: a missing kernel or row was accepted", size)
			}
			if err := errors.Join(trainer.Close(), single.Close()); err != nil {
				t.Error(err)
			}
		}
	})
}

// denseResults returns y and the gradients of x, the kernel and the bias.
func denseResults(t *testing.T, trainer *DenseTrainer, l *rnn.Dense, x, dy []float32, rows []int) []float32 {
	y, dx, g := make([]float32, len(dy)), make([]float32, len(x)), *l
	g.Kernel, g.Bias = slices.Clone(l.Kernel), slices.Clone(l.Bias)
	if err := errors.Join(trainer.SetWeights(l), trainer.Forward(t.Context(), x, y, rows), trainer.Backward(t.Context(), x, dy, dx, rows, &g)); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(y, dx, g.Kernel, g.Bias)
}

func denseByDefinition(l *rnn.Dense, x, dy []float32, rows []int) (results []float32) {
	y, dx, kernel, bias := make([]float64, len(dy)), make([]float64, len(x)), make([]float64, len(l.Kernel)), make([]float64, len(l.Bias))
	for _, r := range rows {
		for o, b := range l.Bias {
			y[r*l.Output+o] = float64(b)
			bias[o] += float64(dy[r*l.Output+o])
		}
		for k, w := range l.Kernel {
			i, o := r*l.Input+k/l.Output, r*l.Output+k%l.Output
			y[o] += float64(x[i]) * float64(w)
			dx[i] += float64(dy[o]) * float64(w)
			kernel[k] += float64(x[i]) * float64(dy[o])
		}
	}
	for _, v := range slices.Concat(y, dx, kernel, bias) {
		results = append(results, float32(v))
	}
	return results
}

func TestAdamFollowsItsFormula(t *testing.T) {
	c := AdamStep{Step: 3, Rate: 0.01, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-3, Decay: 0.5, Scale: 0.25}
	eachKernels(t, func(t *testing.T, b *Backend) {
		for n := range 40 {
			var arrays [4][]float32
			for i := range arrays {
				arrays[i] = make([]float32, n+1)
				rnntest.Fill(rand.New(rand.NewPCG(uint64(n), uint64(i))), arrays[i])
			}
			w, gradient, m, v := arrays[0], arrays[1], arrays[2], arrays[3]
			for i := range v {
				v[i] *= v[i] / 100
			}
			wantW, wantM, wantV := slices.Clone(w), slices.Clone(m), slices.Clone(v)
			for i := range n {
				g := 0.25 * float64(gradient[i])
				first, second := 0.9*float64(m[i])+0.1*g, 0.999*float64(v[i])+0.001*g*g
				step := 0.01 * first / (1 - 0.9*0.9*0.9) / (math.Sqrt(second/(1-0.999*0.999*0.999)) + 1e-3)
				wantW[i], wantM[i], wantV[i] = float32(float64(w[i])*0.995-step), float32(first), float32(second)
			}
			b.kernels.adamStep(w[:n], gradient, m, v, c)
			if d := max(rnn.Distance(w, wantW), rnn.Distance(m, wantM), 100*rnn.Distance(v, wantV)); d > 3e-7 {
				t.Errorf("%d values: off by %g", n, d)
			}
		}
	})
}

func TestAdamsMomentsDecayToZero(t *testing.T) {
	eachKernels(t, func(t *testing.T, b *Backend) {
		w, m, v := []float32{1}, []float32{1}, []float32{1}
		for step := range 900 {
			b.kernels.adamStep(w, []float32{0}, m, v, AdamStep{Step: step + 1, Rate: 1e-3, Beta1: 0.9, Beta2: 0.9, Epsilon: 1e-8})
		}
		if m[0] != 0 || v[0] != 0 {
			t.Errorf("the moments are %g and %g, which are denormal and slow", m[0], v[0])
		}
	})
}
