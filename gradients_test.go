package lstmrt_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func differentiator(t testing.TB, net *rnn.Network, options ...lstmrt.Option) *lstmrt.Differentiator {
	t.Helper()
	d, err := lstmrt.NewDifferentiator(net, options...)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, d.Close()) })
	return d
}

func flatGradients(g *lstmrt.Gradients) []float32 {
	return slices.Concat(g.Params.Flat(), g.X, rnntest.FlatState(g.State))
}

// arrays are those of a file of PyTorch's float64 results.
type arrays map[string]array.Array

func (a arrays) state(prefix string, layers int) rnn.State {
	state := make(rnn.State, layers)
	for k := range state {
		state[k] = rnn.LayerState{H: a[fmt.Sprint(prefix, "h_", k)].Floats, C: a[fmt.Sprint(prefix, "c_", k)].Floats}
	}
	return state
}

// crossEntropyGradient is that of the mean loss of a batch of logits.
func crossEntropyGradient(logits []float32, classes []int) (dy []float32) {
	for b, class := range classes {
		var row []float64
		for _, v := range rnntest.Sequence(logits, b, len(classes)) {
			row = append(row, float64(v))
		}
		row = rnntest.Activate(rnn.Activation{Function: rnn.Softmax}, row)
		row[class]--
		for _, v := range row {
			dy = append(dy, float32(v/float64(len(classes))))
		}
	}
	return dy
}

func TestGradientsMatchPyTorch(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) { matchPyTorch(t, backend) })
}

func matchPyTorch(t *testing.T, backend lstmrt.Option) {
	for name, chain := range map[string]string{
		"plain": "lstm", "bidirectional-lengths": "lstm", "projection": "lstm", "classifier": "embedding:embedding,lstm,last,dense:fc",
	} {
		dir := "testdata/training/train-" + name
		load := func(file string) *rnn.Network {
			net, err := lstmrt.Load(filepath.Join(dir, file), lstmrt.WithChain(chain))
			must.Succeed(t, err)
			return net
		}
		read := func(file string) arrays {
			all, err := npy.ReadArchive(filepath.Join(dir, file))
			must.Succeed(t, err)
			return all
		}
		near := func(what string, got, want []float32) {
			if d := rnn.Distance(got, want); d > tolerance {
				t.Errorf("%s: %s is off by %g", name, what, d)
			}
		}
		net, want := load("model.safetensors"), load("gradients.safetensors").Params()
		input, targets, expected, layers := read("input.npz"), read("targets.npz"), read("expected.npz"), len(net.LSTMs())
		in := lstmrt.Input{X: input["x"].Floats, Batch: input["x"].Shape[0], Steps: input["x"].Shape[1], State: input.state("", layers)}
		in.Lengths, _ = input["lengths"].Integers()
		dy := targets["dy"].Floats
		if net.Vocabulary() > 0 {
			in.IDs, _ = input["x"].Integers()
			classes, _ := targets["target"].Integers()
			dy = crossEntropyGradient(expected["y"].Floats, classes)
		}

		d := differentiator(t, net.Clone().Randomize(1), backend)
		must.Succeed(t, d.SetWeights(net))
		for range 2 { // the second round would show gradients that add up
			var out lstmrt.Output
			must.Succeed(t, d.Forward(t.Context(), in, &out))
			g, err := d.Backward(t.Context(), dy, targets.state("d", layers))
			must.Succeed(t, err)
			near("y", out.Y, expected["y"].Floats)
			near("the gradient of the weights", g.Params.Flat(), want.Flat())
			near("the gradient of x", g.X, expected["grad_x"].Floats)
			if net.Vocabulary() == 0 {
				near("the final state", rnntest.FlatState(out.State), rnntest.FlatState(expected.state("", layers)))
				near("the gradient of the state", rnntest.FlatState(g.State), rnntest.FlatState(expected.state("grad_", layers)))
			}
			if !slices.Equal(g.Params.Names(), want.Names()) {
				t.Errorf("%s: the gradients are named %q, want %q", name, g.Params.Names(), want.Names())
			}
		}
	}
}

// A problem has the objective sum(y*dy) + sum(state*dState), with NaN past each length.
type problem struct {
	net    *rnn.Network
	in     rnntest.Input
	dy     []float32
	dState rnn.State
}

func randomProblem(rng *rand.Rand, net *rnn.Network, batch, steps int) problem {
	p := problem{net: net, in: rnntest.RaggedInput(rng, net, batch, steps), dState: rnntest.RandomState(rng, net.LSTMs(), batch)}
	p.dy = rnntest.RunNetwork(net, p.in).Y
	rnntest.Fill(rng, p.dy)
	if !slices.ContainsFunc(net.Layers, func(l rnn.Layer) bool { return rnn.Kind(l) == "last" || rnn.Kind(l) == "final" }) {
		for b, length := range p.in.Lengths {
			fill(rnntest.Sequence(p.dy, b, batch)[length*net.OutputSize():], math.NaN())
		}
	}
	return p
}

func fill(values []float32, v float64) {
	for i := range values {
		values[i] = float32(v)
	}
}

// solve wrecks the forward pass's input and output before the backward pass.
func (p problem) solve(t *testing.T, d *lstmrt.Differentiator) *lstmrt.Gradients {
	t.Helper()
	in := lstmrt.Input(p.in)
	in.X, in.IDs, in.Lengths, in.State = slices.Clone(in.X), slices.Clone(in.IDs), slices.Clone(in.Lengths), in.State.Clone()
	var out lstmrt.Output
	must.Succeed(t, d.Forward(t.Context(), in, &out))
	fill(in.X, math.NaN())
	fill(out.Y, math.NaN())
	clear(in.IDs)
	clear(in.Lengths)
	in.State.CopyFrom(nil)
	out.State.CopyFrom(nil)
	g, err := d.Backward(t.Context(), p.dy, p.dState)
	must.Succeed(t, err)
	return g
}

// checkSlopes compares each gradient with finite differences of the objective.
func (p problem) checkSlopes(t *testing.T, rng *rand.Rand, g *lstmrt.Gradients, step float32, tolerance float64, objective func() float64) {
	t.Helper()
	compare := func(name string, values, gradient []float32) {
		if len(gradient) != len(values) {
			t.Fatalf("%s has %d values, and its gradient %d", name, len(values), len(gradient))
		}
		for i, v := range values {
			if math.IsNaN(float64(v)) && gradient[i] != 0 {
				t.Fatalf("past a length, %s has the gradient %g", name, gradient[i])
			}
		}
		if len(values) == 0 {
			return
		}
		if got, want := rnntest.Slopes(rng, values, gradient, step, objective); !(math.Abs(got-want) < tolerance) {
			t.Errorf("%s: the slope is %g, want %g", name, got, want)
		}
	}
	compare("x", p.in.X, g.X)
	for k, layer := range p.in.State {
		compare(fmt.Sprint("h_", k), layer.H, g.State[k].H)
		compare(fmt.Sprint("c_", k), layer.C, g.State[k].C)
	}
	for k, layer := range p.net.Layers {
		for i, slot := range rnn.Slots(layer) {
			compare(slot.Name, *slot.Values, *rnn.Slots(g.Network.Layers[k])[i].Values)
		}
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	eachBackend(t, 60, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		matchFiniteDifferences(t, rng, rnntest.RandomNetwork(rng, rnntest.Everything), backend)
	})
}

func matchFiniteDifferences(t *testing.T, rng *rand.Rand, net *rnn.Network, backend lstmrt.Option) {
	d := differentiator(t, net.Clone().Randomize(0), backend)
	randomProblem(rng, net, 3, 5).solve(t, d) // leaves junk in every buffer
	must.Succeed(t, d.SetWeights(net))

	p := randomProblem(rng, net, 1+rng.IntN(3), 1+rng.IntN(5))
	var out lstmrt.Output
	must.Succeed(t, d.Forward(t.Context(), lstmrt.Input(p.in), &out))
	matches(t, "the forward pass", &out, rnntest.RunNetwork(net, p.in))
	p.checkSlopes(t, rng, p.solve(t, d), rnntest.ShortStep, tolerance, func() float64 { return rnntest.Objective(net, p.in, p.dy, p.dState) })
}

func TestGradientsOfEveryActivation(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, a := range append(slices.Clone(rnntest.Activations), rnn.Activation{Function: rnn.LeakyReLU, Alpha: -0.5}) {
		t.Run(a.String(), func(t *testing.T) {
			dense := &rnn.Dense{Name: "wide", Input: 6, Output: 6, Kernel: make([]float32, 36)}
			rnntest.Fill(rng, dense.Kernel)
			for i := range dense.Kernel {
				dense.Kernel[i] *= 4 // so that the flat parts are reached
			}
			matchFiniteDifferences(t, rng, &rnn.Network{Layers: []rnn.Layer{dense, &rnn.Activate{Size: 6, Activation: a}, square()[0]}}, nil)
		})
	}
}

func TestGradientsThroughMaskedSteps(t *testing.T) {
	eachBackend(t, 20, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		stack := rnn.Geometry{Input: 3, Hidden: 4, Layers: 2, Bidirectional: true}.Zeros("lstm").Randomize(rng.Uint64())
		stack[0].ZeroMasked, stack[1].ZeroMasked = rng.IntN(2) == 0, rng.IntN(2) == 0
		net := &rnn.Network{Layers: []rnn.Layer{&rnn.Masking{Size: 3}, stack[0], &rnn.Reverse{Size: 8}, stack[1]}}
		matchFiniteDifferences(t, rng, net, backend)

		p := randomProblem(rng, net, 2, 3)
		clear(p.in.X)
		if g := p.solve(t, differentiator(t, net, backend)); slices.ContainsFunc(slices.Concat(g.X, g.Params.Flat()), func(v float32) bool { return v != 0 }) {
			t.Error("steps that are all masked gave a gradient to x or the weights")
		}
	})
}

func TestAStepThatMaskingZeroesHasNoGradient(t *testing.T) {
	// The second mask replaces the first, so the LSTM does read the zeros.
	net := &rnn.Network{Layers: []rnn.Layer{&rnn.Masking{Size: 6}, &rnn.Masking{Size: 6, Value: -1}, square()[0]}}
	p := randomProblem(rand.New(rand.NewPCG(1, 1)), net, 2, 3)
	clear(p.in.X)
	if g := p.solve(t, differentiator(t, net)); !slices.Equal(g.X, p.in.X) {
		t.Errorf("got %v, want zeros", g.X)
	}
}
