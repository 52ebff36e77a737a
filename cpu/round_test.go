package cpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// eachRounding is eachBackend in 16 bits. All but the default tuning round every matrix.
func eachRounding(t *testing.T, test func(*testing.T, *Backend)) {
	eachBackend(t, func(t *testing.T, b *Backend) {
		if b.rounds = b.kernels.canRound; !b.rounds {
			t.Skip("these kernels have no 16-bit products")
		}
		test(t, b)
	})
}

// checkRounded holds a call to the reference, and returns its distance.
func checkRounded(t *testing.T, p rnn.Program, stack rnn.Stack, call rnn.Call) float64 {
	t.Helper()
	want := call.Twin()
	mustRun(t, rnntest.Compile(t, rnntest.Reference{}, stack), want)
	mustRun(t, p, call)
	d := call.Distance(&want)
	if d > rnntest.Int16Tolerance {
		t.Errorf("batch %d, %d steps, lengths %v: off the reference by %g", call.Batch, call.Steps, call.Lengths, d)
	}
	return d
}

func TestRoundedStacks(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		rng := rand.New(rand.NewPCG(1, 1))
		stacks := []rnn.Stack{
			rnn.Geometry{Input: 3, Hidden: 51, Layers: 2}.Zeros("lstm").Randomize(1),
			rnn.Geometry{Input: 201, Hidden: 9, Layers: 1}.Zeros("lstm").Randomize(1),
			rnn.Geometry{Input: 40, Hidden: 130, Projection: 71, Layers: 1, Bidirectional: true}.Zeros("lstm").Randomize(1),
		}
		for range 12 {
			stacks = append(stacks, rnntest.RandomStack(rng, false, rnntest.Variants))
		}
		for i, stack := range stacks {
			p := rnntest.Compile(t, b, stack)
			for _, call := range []rnn.Call{stack.RandomCall(1, 1, 1), stack.RandomCall(1, 9, 1), rnntest.RaggedCall(rng, stack, 13, 4)} {
				checkRounded(t, p, stack, call)
				if n := testing.AllocsPerRun(2, func() { mustRun(t, p, call) }); n > 0 {
					t.Errorf("stack %d, batch %d, %d steps: %v allocations", i, call.Batch, call.Steps, n)
				}
			}
		}
	})
}

func wideStack() rnn.Stack {
	return rnn.Geometry{Input: 65, Hidden: 47, Layers: 1}.Zeros("lstm").Randomize(1)
}

func TestRoundingKeepsFeaturesOfAnyScale(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		stack := wideStack()
		c, call := &stack[0].Cells[0], stack.RandomCall(3, 4, 1)
		unit := func(feature int) float32 { return float32(math.Pow10(feature%21 - 10)) }
		for i := range call.X {
			call.X[i] *= unit(i % c.Input)
		}
		for i := range c.Input * gates * c.Hidden {
			c.Kernel[i] /= unit(i / (gates * c.Hidden))
		}
		clear(c.Kernel[:gates*c.Hidden])
		if d := checkRounded(t, rnntest.Compile(t, b, stack), stack, call); d < 1e-6 {
			t.Errorf("off by only %g, so nothing was rounded", d)
		}
	})
}

func TestRoundingSpoilsOnlyTheSequenceThatIsNotFinite(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		stack := wideStack()
		p, clean := rnntest.Compile(t, b, stack), stack.RandomCall(3, 2, 1)
		mustRun(t, p, clean)
		for _, v := range []float32{float32(math.NaN()), infinity, -infinity, 1e30} {
			call, want := stack.RandomCall(3, 2, 1), slices.Clone(clean.Y)
			rnntest.Sequence(call.X, 1, 3)[64] = v
			copy(rnntest.Sequence(want, 1, 3), slices.Repeat([]float32{float32(math.NaN())}, len(want)))
			if mustRun(t, p, call); rnn.Distance(call.Y, want) > rnntest.Int16Tolerance {
				t.Errorf("with %g, got %v", v, call.Y)
			}
		}
	})
}

func TestRoundingKeepsNaNWeights(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		stack := wideStack()
		stack[0].Cells[0].Kernel[20] = float32(math.NaN())
		checkRounded(t, rnntest.Compile(t, b, stack), stack, stack.RandomCall(1, 1, 1))
	})
}

// A sum is largest when its inputs are parallel to its weights, and an integer when
// its row has no other.
func TestRoundedSumsDoNotOverflow(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		for depth := 1; depth < 5000; depth += 1 + depth/8 {
			l := &rnn.Dense{Input: depth, Output: 50, Kernel: slices.Repeat([]float32{1, -1}, 25*depth)}
			x := slices.Concat(slices.Repeat([]float32{3}, depth), slices.Repeat([]float32{-3}, depth), make([]float32, 2*depth))
			x[2*depth] = float32(3 * depth)
			y, d := make([]float32, 4*l.Output), b.CompileDense(l, rnn.Activation{Function: rnn.Linear})
			if err := d.Run(t.Context(), x, y, []int{0, 1, 2, 3}); err != nil {
				t.Fatal(err)
			}
			if off := rnn.Distance(y, expected(x, l)) / float64(3*depth); off > rnntest.Int16Tolerance {
				t.Errorf("depth %d: off by %g of the sum", depth, off)
			}
			_ = d.Close()
		}
	})
}

func TestRoundedDense(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) { checkDense(t, b, rnntest.Int16Tolerance) })
}

func TestTrainersDoNotRound(t *testing.T) {
	eachRounding(t, func(t *testing.T, b *Backend) {
		stack := wideStack()
		call := stack.RandomCall(2, 3, 1)
		want := call.Twin()
		mustRun(t, rnntest.Compile(t, rnntest.Reference{}, stack), want)
		if err := rnntest.NewTrainer(t, b, stack).Forward(t.Context(), call); err != nil || call.Distance(&want) > rnntest.Tolerance {
			t.Errorf("off by %g, %v", call.Distance(&want), err)
		}
	})
}
