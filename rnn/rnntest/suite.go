package rnntest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

// Tolerance is how far a float32 result may lie from the reference.
const Tolerance = 1e-5

// Int16Tolerance is the same for a result whose products were in 16-bit integers.
const Int16Tolerance = 2e-3

// Run holds a backend to the reference. It must run everything, except that it
// must refuse the named [Variants] with an [*rnn.UnsupportedError].
func Run(t *testing.T, backend rnn.Backend, unsupported ...string) {
	s := suite{backend, variantsBut(unsupported)}
	t.Run("variants", func(t *testing.T) { s.eachVariant(t, unsupported) })
	t.Run("sizes", s.sizes)
	t.Run("random stacks", seeded(40, s.randomStack))
	t.Run("alone as in a batch", seeded(12, s.aloneAsInBatch))
	t.Run("in chunks", seeded(12, s.inChunks))
	t.Run("NaN stays in its sequence", seeded(8, s.nanStays))
	t.Run("extreme inputs", s.extremes)
	t.Run("64 goroutines", seeded(2, s.shared))
	t.Run("owns its weights", seeded(2, s.ownsWeights))
	t.Run("cancelled", seeded(1, s.cancelled))
}

func variantsBut(names []string) []Variant {
	return slices.DeleteFunc(slices.Clone(Variants), func(v Variant) bool { return slices.Contains(names, v.Name) })
}

// variedStack returns a random stack whose cells all have the variant.
func variedStack(g rnn.Geometry, v Variant) rnn.Stack {
	stack := g.Zeros("lstm")
	for _, layer := range stack {
		for i := range layer.Cells {
			v.Apply(&layer.Cells[i])
		}
	}
	return stack.Randomize(1)
}

type suite struct {
	backend  rnn.Backend
	variants []Variant
}

func seeded(seeds uint64, test func(*testing.T, *rand.Rand)) func(*testing.T) {
	return func(t *testing.T) {
		for seed := range seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, seeds))) })
		}
	}
}

// Compile compiles a stack for the length of a test.
func Compile(t testing.TB, backend rnn.Backend, stack rnn.Stack) rnn.Program {
	t.Helper()
	program, err := backend.Compile(stack)
	return closedAfter(t, program, err)
}

func closedAfter[T io.Closer](t testing.TB, made T, err error) T {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := made.Close(); err != nil {
			t.Error(err)
		}
	})
	return made
}

// Check runs a call and compares its results with the reference's.
func Check(t testing.TB, program rnn.Program, stack rnn.Stack, call rnn.Call) {
	t.Helper()
	want := call.Twin()
	run(t, referenceProgram{stack}, want)
	run(t, program, call)
	if d := call.Distance(&want); d > Tolerance {
		t.Errorf("batch %d, %d steps, lengths %v: off the reference by %g", call.Batch, call.Steps, call.Lengths, d)
	}
}

// run poisons the results first, so that an unwritten element shows.
func run(t testing.TB, program rnn.Program, call rnn.Call) {
	t.Helper()
	poison(call.Y)
	for _, layer := range call.Final {
		poison(layer.H)
		poison(layer.C)
	}
	if err := program.Run(t.Context(), call); err != nil {
		t.Error(err)
	}
}

func (s suite) eachVariant(t *testing.T, unsupported []string) {
	for _, v := range Variants {
		t.Run(v.Name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			for _, projection := range []int{11, 0} {
				stack := variedStack(rnn.Geometry{Input: 7, Hidden: 21, Projection: projection, Layers: 2, Bidirectional: true}, v)
				if slices.Contains(unsupported, v.Name) {
					_, err := s.backend.Compile(stack)
					if _, ok := errors.AsType[*rnn.UnsupportedError](err); !ok {
						t.Errorf("got %v, want an UnsupportedError", err)
					}
					return
				}
				program := Compile(t, s.backend, stack)
				Check(t, program, stack, stack.RandomCall(1, 1, 1))
				Check(t, program, stack, stack.RandomCall(1, 9, 2))
				Check(t, program, stack, RaggedCall(rng, stack, 9, 6))
			}
		})
	}
}

// sizes crosses the edges of vectors and tiles.
func (s suite) sizes(t *testing.T) {
	for i, hidden := range []int{1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 50, 64, 65, 100, 128, 130} {
		t.Run(fmt.Sprint("hidden ", hidden), func(t *testing.T) {
			stack := rnn.Geometry{Input: 1 + 5*i%37, Hidden: hidden, Layers: 1}.Zeros("lstm").Randomize(uint64(i))
			program := Compile(t, s.backend, stack)
			for _, batch := range []int{1, 2, 3, 4, 5, 6, 7, 8, 13, 25} {
				Check(t, program, stack, stack.RandomCall(batch, 1+(batch+i)%4, 1))
			}
			Check(t, program, stack, stack.RandomCall(1, 150, 2))
		})
	}
}

func (s suite) randomStack(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	program := Compile(t, s.backend, stack)
	batch, steps := 1+rng.IntN(14), 1+rng.IntN(9)
	Check(t, program, stack, RaggedCall(rng, stack, batch, steps))

	// A backend may take another path once it has seen a shape a few times.
	for range 4 {
		call := stack.RandomCall(batch, steps, rng.Uint64())
		call.Initial = RandomState(rng, stack, batch)
		call.Initial[rng.IntN(len(stack))].H = nil
		call.Initial[rng.IntN(len(stack))].C = nil
		Check(t, program, stack, call)
	}
	Check(t, program, stack, stack.RandomCall(batch, steps, rng.Uint64()))

	empty := RaggedCall(rng, stack, batch, steps)
	clear(empty.Lengths)
	Check(t, program, stack, empty)
}

func (s suite) aloneAsInBatch(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	program := Compile(t, s.backend, stack)
	whole := RaggedCall(rng, stack, 2+rng.IntN(12), 1+rng.IntN(12))
	run(t, program, whole)
	for b, length := range whole.Lengths {
		if length == 0 {
			continue
		}
		alone, want := stack.NewCall(1, length), stack.NewCall(1, length)
		copy(alone.X, Sequence(whole.X, b, whole.Batch))
		alone.Initial = StateOf(stack, whole.Initial, b, whole.Batch)
		run(t, program, alone)
		copy(want.Y, Sequence(whole.Y, b, whole.Batch))
		want.Final = StateOf(stack, whole.Final, b, whole.Batch)
		if d := alone.Distance(&want); d > Tolerance {
			t.Errorf("sequence %d differs by %g when run alone", b, d)
		}
	}
}

// StateOf copies the state of sequence b out of that of a batch.
func StateOf(stack rnn.Stack, state rnn.State, b, batch int) rnn.State {
	one := make(rnn.State, len(state))
	for k, layer := range stack {
		rows := len(layer.Cells) * batch
		for row := b; row < rows; row += batch {
			one[k].H = append(one[k].H, Sequence(state[k].H, row, rows)...)
			one[k].C = append(one[k].C, Sequence(state[k].C, row, rows)...)
		}
	}
	return one
}

func (s suite) inChunks(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, true, s.variants)
	program := Compile(t, s.backend, stack)
	whole := stack.RandomCall(1, 1+rng.IntN(30), rng.Uint64())
	run(t, program, whole)
	for _, longest := range []int{1, 7} {
		var joined rnn.Call
		for done := 0; done < whole.Steps; {
			chunk := stack.NewCall(1, min(1+rng.IntN(longest), whole.Steps-done))
			copy(chunk.X, whole.X[done*stack.InputSize():])
			chunk.Initial = joined.Final
			run(t, program, chunk)
			joined.Y, joined.Final, done = append(joined.Y, chunk.Y...), chunk.Final, done+chunk.Steps
		}
		if d := joined.Distance(&whole); d > Tolerance {
			t.Errorf("chunks of up to %d steps differ by %g", longest, d)
		}
	}
}

func (s suite) nanStays(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	program := Compile(t, s.backend, stack)
	call := stack.RandomCall(2+rng.IntN(12), 5, rng.Uint64())
	clean := slices.Clone(call.X)
	poison(Sequence(call.X, rng.IntN(call.Batch), call.Batch))
	for range 4 {
		Check(t, program, stack, call)
	}
	call.X = clean
	Check(t, program, stack, call)
}

func (s suite) extremes(t *testing.T) {
	// One input, so that huge terms never cancel.
	stack := rnn.Geometry{Input: 1, Hidden: 19, Layers: 1}.Zeros("lstm").Randomize(3)
	program := Compile(t, s.backend, stack)
	values := []float32{math.MaxFloat32, 1e30, 1e9, 1e4, 500, 90, 1e-20, 1e-38, math.SmallestNonzeroFloat32, 0}
	for _, batch := range []int{1, 7} {
		for _, v := range values {
			call := stack.NewCall(batch, 3)
			for i := range call.X {
				call.X[i], v = v, -v
			}
			Check(t, program, stack, call)
		}
	}
}

func (s suite) shared(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	program := Compile(t, s.backend, stack)
	var group sync.WaitGroup
	for range 64 {
		call := RaggedCall(rng, stack, 1+rng.IntN(4), 1+rng.IntN(4))
		group.Go(func() {
			Check(t, program, stack, call)
			Check(t, program, stack, call)
		})
	}
	group.Wait()
}

func (s suite) ownsWeights(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	original := stack.Clone()
	program := Compile(t, s.backend, stack)
	stack.Randomize(rng.Uint64())
	Check(t, program, original, RaggedCall(rng, original, 3, 4))
}

func (s suite) cancelled(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	program := Compile(t, s.backend, stack)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	call := stack.RandomCall(3, 20, 1)
	if err := program.Run(ctx, call); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
	Check(t, program, stack, call)
}
