//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/torch"
)

func newTrainer(t *testing.T, b *Backend, stack rnn.Stack) rnn.Trainer {
	t.Helper()
	trainer, err := b.NewTrainer(stack)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := trainer.Close(); err != nil {
			t.Error(err)
		}
	})
	return trainer
}

// gradientsFor makes room, full of junk, for the gradients of a call.
func gradientsFor(stack rnn.Stack, call rnn.Call, dy []float32, dFinal rnn.State) rnn.Gradients {
	return rnn.Gradients{
		Y: dy, Final: dFinal,
		X:       stack.RandomCall(call.Batch, call.Steps, 7).X,
		Initial: rnntest.RandomState(rand.New(rand.NewPCG(7, 7)), stack, call.Batch),
		Weights: stack.Clone(),
	}
}

// oracle is one directory of PyTorch's float64 results.
type oracle struct {
	t   *testing.T
	dir string
}

func (o oracle) stack(file string) rnn.Stack {
	checkpoint, err := torch.Read(os.DirFS(o.dir), file, chain.Options{Chain: "lstm"})
	if err != nil {
		o.t.Fatal(err)
	}
	return checkpoint.Network.LSTMs()
}

func (o oracle) arrays(file string) map[string]array.Array {
	arrays, err := npy.ReadArchive(o.dir + "/" + file)
	if err != nil {
		o.t.Fatal(err)
	}
	return arrays
}

func stateIn(arrays map[string]array.Array, prefix string, layers int) rnn.State {
	state := make(rnn.State, layers)
	for k := range state {
		state[k] = rnn.LayerState{H: arrays[fmt.Sprint(prefix, "h_", k)].Floats, C: arrays[fmt.Sprint(prefix, "c_", k)].Floats}
	}
	return state
}

func flatState(state rnn.State) (flat []float32) {
	for _, layer := range state {
		flat = slices.Concat(flat, layer.H, layer.C)
	}
	return flat
}

func expectClose(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if d := rnn.Distance(got, want); d > rnntest.Tolerance {
		t.Errorf("%s is off by %g", what, d)
	}
}

func TestGradientsMatchPyTorch(t *testing.T) {
	for _, name := range []string{"train-plain", "train-bidirectional-lengths", "train-projection"} {
		t.Run(name, func(t *testing.T) {
			o := oracle{t, "../testdata/training/" + name}
			stack := o.stack("model.safetensors")
			input, targets, expected := o.arrays("input.npz"), o.arrays("targets.npz"), o.arrays("expected.npz")
			call := stack.NewCall(input["x"].Shape[0], input["x"].Shape[1])
			call.X, call.Initial = input["x"].Floats, stateIn(input, "", len(stack))
			call.Lengths, _ = input["lengths"].Integers()

			trainer := newTrainer(t, open(t, Options{}), stack.Clone().Randomize(1))
			for range 2 { // the second round would show gradients that add up
				g := gradientsFor(stack, call, targets["dy"].Floats, stateIn(targets, "d", len(stack)))
				if err := errors.Join(trainer.SetWeights(stack), trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
					t.Fatal(err)
				}
				expectClose(t, "y", call.Y, expected["y"].Floats)
				expectClose(t, "the final state", flatState(call.Final), flatState(stateIn(expected, "", len(stack))))
				expectClose(t, "the gradient of x", g.X, expected["grad_x"].Floats)
				expectClose(t, "the gradient of the state", flatState(g.Initial), flatState(stateIn(expected, "grad_", len(stack))))
				expectClose(t, "the gradient of the weights", g.Weights.Network().Params().Flat(), o.stack("gradients.safetensors").Network().Params().Flat())
			}
		})
	}
}

// The classifier's embedding and head are worked out here, around the LSTM.
func TestGradientsMatchPyTorchUnderAClassifier(t *testing.T) {
	o := oracle{t, "../testdata/training/train-classifier"}
	stack, ids := o.stack("model.safetensors"), o.arrays("input.npz")["x"]
	embedding, head := readTensor(t, o.dir+"/model.safetensors", "embedding.weight"), readTensor(t, o.dir+"/model.safetensors", "fc.weight")
	call := stack.NewCall(ids.Shape[0], ids.Shape[1])
	call.Lengths, _ = o.arrays("input.npz")["lengths"].Integers()
	for i, id := range ids.Ints {
		copy(call.X[i*stack.InputSize():][:stack.InputSize()], embedding[int(id)*stack.InputSize():])
	}
	dy, width := make([]float32, len(call.Y)), stack.OutputSize()
	for b, target := range o.arrays("targets.npz")["target"].Ints {
		logits, sum := rnntest.Sequence(o.arrays("expected.npz")["y"].Floats, b, call.Batch), 0.0
		for _, logit := range logits {
			sum += math.Exp(float64(logit))
		}
		for class, logit := range logits {
			d := math.Exp(float64(logit)) / sum
			if class == int(target) {
				d--
			}
			for u := range width {
				dy[(b*call.Steps+call.Length(b)-1)*width+u] += float32(d) / float32(call.Batch) * head[class*width+u]
			}
		}
	}
	trainer, g := newTrainer(t, open(t, Options{}), stack), gradientsFor(stack, call, dy, nil)
	if err := errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
		t.Fatal(err)
	}
	expectClose(t, "the gradient of the weights", g.Weights.Network().Params().Flat(), o.stack("gradients.safetensors").Network().Params().Flat())
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

// Finite differences cover what PyTorch lacks: layers of differing sizes, separate
// directions, a forget bias, one bias or none, and empty sequences.
func TestGradientsMatchFiniteDifferences(t *testing.T) {
	b := open(t, Options{})
	variants := slices.DeleteFunc(slices.Clone(rnntest.Variants), func(v rnntest.Variant) bool { return slices.Contains(unsupported, v.Name) })
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 0))
		stack := rnntest.RandomStack(rng, false, variants)
		call := rnntest.RaggedCall(rng, stack, 1+rng.IntN(4), 1+rng.IntN(4))
		g := gradientsFor(stack, call, make([]float32, len(call.Y)), rnntest.RandomState(rng, stack, call.Batch))
		rnntest.Fill(rng, g.Y)
		trainer := newTrainer(t, b, stack)
		if err := errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
			t.Fatal(err)
		}
		if trainer.Backward(t.Context(), g) == nil {
			t.Error("a second backward pass was accepted")
		}
		objective := func() float64 {
			if err := rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), call); err != nil {
				t.Fatal(err)
			}
			return dot(call.Y, g.Y) + dot(flatState(call.Final), flatState(g.Final))
		}
		pairs := [][2][]float32{{call.X, g.X}}
		for k, layer := range stack {
			pairs = append(pairs, [2][]float32{call.Initial[k].H, g.Initial[k].H}, [2][]float32{call.Initial[k].C, g.Initial[k].C})
			for d := range layer.Cells {
				for i, slot := range layer.Cells[d].Slots() {
					pairs = append(pairs, [2][]float32{*slot.Values, *g.Weights[k].Cells[d].Slots()[i].Values})
				}
			}
		}
		for i, pair := range pairs {
			direction := make([]float32, len(pair[0]))
			rnntest.Fill(rng, direction)
			if got, want := dot(pair[1], direction), slope(objective, pair[0], direction); !(math.Abs(got-want) < 2e-3*max(1, math.Abs(want))) {
				t.Errorf("seed %d, array %d: the slope is %g, want %g", seed, i, got, want)
			}
		}
	}
}

// slope is the derivative of the objective as values move along a direction.
func slope(objective func() float64, values, direction []float32) float64 {
	const step = 2e-3
	original := slices.Clone(values)
	defer copy(values, original)
	at := func(distance float32) float64 {
		for i := range values {
			values[i] = original[i] + distance*direction[i]
		}
		return objective()
	}
	return (at(step) - at(-step)) / (2 * step)
}

func readTensor(t *testing.T, path, name string) []float32 {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := tensorfile.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return file.Floats(name)
}
