package lstmrt_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// padded puts a single sequence at row b of an unsorted batch whose padding is NaN.
func padded(rng *rand.Rand, stack rnn.Stack, alone rnn.Call, b, batch int) lstmrt.Input {
	in := inputOf(stack.RandomCall(batch, alone.Steps+rng.IntN(5), rng.Uint64()))
	for row := range batch {
		length, x := 1+rng.IntN(in.Steps), rnntest.Sequence(in.X, row, batch)
		if row == b {
			length = copy(x, alone.X) / stack.InputSize()
		}
		for i := length * stack.InputSize(); i < len(x); i++ {
			x[i] = float32(math.NaN())
		}
		in.Lengths = append(in.Lengths, length)
	}
	return in
}

func TestAloneAsInAnyPaddedBatch(t *testing.T) {
	eachBackend(t, 20, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		stack := rnntest.RandomStack(rng, false, rnntest.Variants)
		m, want := newModel(t, stack, backend), reference(t, stack, stack.RandomCall(1, 1+rng.IntN(9), rng.Uint64()))
		var out lstmrt.Output
		must.Succeed(t, m.Run(t.Context(), inputOf(want), &out))
		agree(t, "alone", out.Y, out.State, want)

		batch := 1 + rng.IntN(9)
		b := rng.IntN(batch)
		in := padded(rng, stack, want, b, batch)
		must.Succeed(t, m.Run(t.Context(), in, &out))
		if shape := []int{batch, in.Steps, stack.OutputSize()}; !slices.Equal(out.Shape, shape) {
			t.Errorf("the shape is %v, want %v", out.Shape, shape)
		}
		want.Y = append(want.Y, make([]float32, (in.Steps-want.Steps)*stack.OutputSize())...)
		agree(t, "in a batch", rnntest.Sequence(out.Y, b, batch), rnntest.StateOf(stack, out.State, b, batch), want)
	})
}

func TestWholeAsInChunksAndSteps(t *testing.T) {
	eachBackend(t, 20, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		stack := rnntest.RandomStack(rng, true, rnntest.Variants)
		m, want := newModel(t, stack, backend), reference(t, stack, stack.RandomCall(1, 1+rng.IntN(12), rng.Uint64()))
		stream, features := newStream(t, m), stack.InputSize()

		var ran, fed, stepped []float32
		var out lstmrt.Output
		for chunk := range slices.Chunk(want.X, features*(1+rng.IntN(5))) {
			must.Succeed(t, m.Run(t.Context(), lstmrt.Input{X: chunk, Batch: 1, Steps: len(chunk) / features, State: out.State}, &out))
			y, err := stream.Feed(t.Context(), chunk)
			must.Succeed(t, err)
			ran, fed = append(ran, out.Y...), append(fed, y...)
		}
		agree(t, "run in chunks", ran, out.State, want)
		agree(t, "fed in chunks", fed, stream.State(), want)

		stream.Reset()
		for x := range slices.Chunk(want.X, features) {
			y, err := stream.Step(x)
			must.Succeed(t, err)
			stepped = append(stepped, y...)
			if rng.IntN(3) == 0 {
				state := stream.State()
				stream = newStream(t, m)
				must.Succeed(t, stream.SetState(state))
			}
		}
		agree(t, "step by step", stepped, stream.State(), want)
	})
}

func TestGoroutinesShareAModel(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		stack := rnn.Geometry{Input: 7, Hidden: 20, Layers: 2}.Zeros("lstm").Randomize(1)
		m, start := newModel(t, stack, backend), make(chan struct{})
		var wg sync.WaitGroup
		for range 64 {
			batch := reference(t, stack, stack.RandomCall(1+rng.IntN(4), 1+rng.IntN(6), rng.Uint64()))
			sequence, stream := reference(t, stack, stack.RandomCall(1, 5, rng.Uint64())), newStream(t, m)
			wg.Go(func() {
				<-start
				var out lstmrt.Output
				var stepped []float32
				for x := range slices.Chunk(sequence.X, stack.InputSize()) {
					y, err := stream.Step(x)
					if err = errors.Join(err, m.Run(t.Context(), inputOf(batch), &out)); err != nil {
						t.Error(err)
						return
					}
					stepped = append(stepped, y...)
					agree(t, "the batch", out.Y, out.State, batch)
				}
				agree(t, "the stream", stepped, stream.State(), sequence)
			})
		}
		close(start)
		wg.Wait()
	})
}
