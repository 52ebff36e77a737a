//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/torch"
)

// gradientsFor makes room, full of junk, for the gradients of a call.
func gradientsFor(stack rnn.Stack, call rnn.Call, dy []float32, dFinal rnn.State) rnn.Gradients {
	g := rnntest.RandomGradients(rand.New(rand.NewPCG(7, 7)), stack, call)
	g.Y, g.Final = dy, dFinal
	return g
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

			trainer := rnntest.NewTrainer(t, open(t, Options{}), stack.Clone().Randomize(1))
			for range 2 { // the second round would show gradients that add up
				g := gradientsFor(stack, call, targets["dy"].Floats, stateIn(targets, "d", len(stack)))
				if err := errors.Join(trainer.SetWeights(stack), trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
					t.Fatal(err)
				}
				expectClose(t, "y", call.Y, expected["y"].Floats)
				expectClose(t, "the final state", rnntest.FlatState(call.Final), rnntest.FlatState(stateIn(expected, "", len(stack))))
				expectClose(t, "the gradient of x", g.X, expected["grad_x"].Floats)
				expectClose(t, "the gradient of the state", rnntest.FlatState(g.Initial), rnntest.FlatState(stateIn(expected, "grad_", len(stack))))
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
	trainer, g := rnntest.NewTrainer(t, open(t, Options{}), stack), gradientsFor(stack, call, dy, nil)
	if err := errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
		t.Fatal(err)
	}
	expectClose(t, "the gradient of the weights", g.Weights.Network().Params().Flat(), o.stack("gradients.safetensors").Network().Params().Flat())
}

func TestTrainerSuite(t *testing.T) { rnntest.RunTrainer(t, open(t, Options{}), unsupported...) }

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
