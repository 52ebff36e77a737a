package lstmrt_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// withHead adds a dense layer, so that there is a place for dropout.
func withHead(net *rnn.Network) *rnn.Network {
	size := net.OutputSize()
	head := &rnn.Dense{Name: "head", Input: size, Output: size, Kernel: make([]float32, size*size)}
	for i := range size {
		head.Kernel[i*size+i] = 1
	}
	return &rnn.Network{Layers: append(slices.Clone(net.Layers), head)}
}

// The reference has no dropout, so this measures the forward pass itself. In float32
// that takes a long step, and so a network without corners.
func TestGradientsWithDropout(t *testing.T) {
	smooth := rnntest.Everything
	smooth.Variants, smooth.Activations = nil, []rnn.Activation{{Function: rnn.Tanh}}
	eachBackend(t, 10, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := withHead(rnntest.RandomNetwork(rng, smooth))
		d, p := differentiator(t, net, backend), randomProblem(rng, net, 3, 4)
		must.Succeed(t, d.SetDropout(0.3, rng.Uint64()))
		p.checkSlopes(t, rng, p.solve(t, d), 2e-3, 1e-3, func() float64 {
			var out lstmrt.Output
			must.Succeed(t, errors.Join(d.SetWeights(net), d.Forward(t.Context(), lstmrt.Input(p.in), &out)))
			sum, results := 0.0, append(out.Y, rnntest.FlatState(out.State)...)
			for i, weight := range slices.Concat(p.dy, rnntest.FlatState(p.dState)) {
				if !math.IsNaN(float64(weight)) {
					sum += float64(weight) * float64(results[i])
				}
			}
			return sum
		})
	})
}

func TestDropoutDependsOnSeedAndPosition(t *testing.T) {
	const batch, steps, rate = 40, 50, 0.25
	stack := square()[:1]
	d, in := differentiator(t, withHead(stack.Network())), inputOf(stack.RandomCall(batch, steps, 1))
	run := func(rate float32, seed uint64, in lstmrt.Input) []float32 {
		var out lstmrt.Output
		must.Succeed(t, errors.Join(d.SetDropout(rate, seed), d.Forward(t.Context(), in, &out)))
		return out.Y
	}
	first, second, whole := run(rate, 1, in), run(rate, 2, in), run(0, 1, in)
	var dropped, inBoth, inNeighbours float64
	for i, v := range first {
		if v != 0 {
			if math.Abs(float64(v*(1-rate)-whole[i])) > 1e-6 {
				t.Fatalf("%g was kept as %g", whole[i], v)
			}
			continue
		}
		if dropped++; second[i] == 0 {
			inBoth++
		}
		if first[(i+len(first)/batch)%len(first)] == 0 {
			inNeighbours++
		}
	}
	for what, share := range map[string]float64{"all": dropped / float64(len(first)), "another seed's": inBoth / dropped, "the next sequence's": inNeighbours / dropped} {
		if math.Abs(share-rate) > 0.03 {
			t.Errorf("of %s values, %g were dropped", what, share)
		}
	}

	short := lstmrt.Input{X: slices.Concat(in.X[:3*6], in.X[steps*6:][:3*6]), Batch: 2, Steps: 3, Lengths: []int{1, 3}}
	if d := rnn.Distance(run(rate, 1, short)[3*6:], first[steps*6:][:3*6]); d > tolerance {
		t.Errorf("in a batch of another shape, a sequence's output moved by %g", d)
	}
}

func TestFrozenLayersLeaveTheOtherGradientsAsTheyWere(t *testing.T) {
	eachBackend(t, 40, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		freezeSome(t, rng, rnntest.RandomNetwork(rng, rnntest.Everything), backend)
	})
}

func freezeSome(t *testing.T, rng *rand.Rand, net *rnn.Network, backend lstmrt.Option) {
	d, p, frozen := differentiator(t, net, backend), randomProblem(rng, net, 3, 4), rng.IntN(len(net.Layers)+1)
	g, below := p.solve(t, d), &rnn.Network{Layers: net.Layers[:frozen]}
	weights, state := g.Params.Flat(), g.State.Clone()
	clear(weights[:below.Params().Size()])
	state[:len(below.LSTMs())].CopyFrom(nil)
	must.Succeed(t, d.FreezeBelow(frozen))
	if got := flatGradients(p.solve(t, d)); !slices.Equal(got, append(weights, rnntest.FlatState(state)...)) {
		t.Errorf("with %d of %d layers frozen, the gradients changed", frozen, len(net.Layers))
	}
}

func TestStepsRepeatExactlyAndAllocateNothing(t *testing.T) {
	eachBackend(t, 30, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := withHead(rnntest.RandomNetwork(rng, rnntest.Everything))
		d, fresh := differentiator(t, net, backend), differentiator(t, net, backend)
		must.Succeed(t, errors.Join(d.SetDropout(0.2, 7), fresh.SetDropout(0.2, 7)))
		large, p := randomProblem(rng, net, 5, 7), randomProblem(rng, net, 4, 6)
		var out lstmrt.Output
		step := func() {
			for _, p := range [...]problem{large, p} {
				must.Succeed(t, errors.Join(d.SetWeights(net), d.Forward(t.Context(), lstmrt.Input(p.in), &out)))
				_, err := d.Backward(t.Context(), p.dy, p.dState)
				must.Succeed(t, err)
			}
		}
		if n := testing.AllocsPerRun(3, step); n > 0 && !raceDetector {
			t.Errorf("two steps made %v allocations", n)
		}
		if !slices.Equal(flatGradients(p.solve(t, d)), flatGradients(p.solve(t, fresh))) {
			t.Error("the gradients depend on earlier steps")
		}
	})
}

// Backpropagation through chunks, last to first, passes each result back in as an argument.
func TestGradientsOfChunksAddUpToThoseOfTheWhole(t *testing.T) {
	stack := square()
	d, call := differentiator(t, stack.Network()), stack.RandomCall(1, 4, 1)
	var out, middle lstmrt.Output
	backward := func(in lstmrt.Input, dy []float32, dState rnn.State) *lstmrt.Gradients {
		must.Succeed(t, d.Forward(t.Context(), in, &out))
		g, err := d.Backward(t.Context(), dy, dState)
		must.Succeed(t, err)
		return g
	}
	dy, half := stack.RandomCall(1, 4, 2).X, len(call.X)/2
	g := backward(inputOf(call), dy, nil)
	want := slices.Concat(g.Params.Flat(), rnntest.FlatState(g.State))

	early := lstmrt.Input{X: call.X[:half], Batch: 1, Steps: 2}
	must.Succeed(t, d.Forward(t.Context(), early, &middle))
	g = backward(lstmrt.Input{X: call.X[half:], Batch: 1, Steps: 2, State: middle.State}, dy[half:], nil)
	sum := g.Params.Flat()
	copy(g.X, dy[:half])
	g = backward(early, g.X, g.State)
	for i, v := range g.Params.Flat() {
		sum[i] += v
	}
	if d := rnn.Distance(append(sum, rnntest.FlatState(g.State)...), want); d > tolerance {
		t.Errorf("off by %g", d)
	}
}

func TestDifferentiatorRefusesBadInput(t *testing.T) {
	net := withHead(square().Network())
	net.Layers = append(net.Layers, &rnn.Activate{Size: 6, Activation: rnn.Activation{Function: rnn.Tanh}})
	d, p := differentiator(t, net), randomProblem(rand.New(rand.NewPCG(1, 1)), net, 2, 3)
	forward := func() error { return d.Forward(t.Context(), lstmrt.Input(p.in), new(lstmrt.Output)) }
	backward := func(ctx context.Context, dy []float32, dState rnn.State) error {
		_, err := d.Backward(ctx, dy, dState)
		return err
	}
	const needsForward = "needs a successful Forward"
	must.Mention(t, backward(t.Context(), p.dy, nil), needsForward)
	want := flatGradients(p.solve(t, d))
	must.Mention(t, backward(t.Context(), p.dy, nil), needsForward)
	must.Succeed(t, errors.Join(forward(), d.SetWeights(net)))
	must.Mention(t, backward(t.Context(), p.dy, nil), needsForward)
	must.Succeed(t, forward())
	must.Mention(t, d.Forward(t.Context(), lstmrt.Input{Batch: 2, Steps: 3}, new(lstmrt.Output)), "x has 0 values")
	must.Mention(t, backward(t.Context(), p.dy, nil), needsForward)

	// None of these spoils the pass.
	must.Succeed(t, forward())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	must.Mention(t, backward(cancelled, p.dy, nil), "canceled")
	must.Mention(t, backward(nil, p.dy, nil), "context is nil")
	must.Mention(t, backward(t.Context(), p.dy[1:], nil), "dy has 35 values")
	must.Mention(t, backward(t.Context(), p.dy, p.dState[1:]), "1 layers")
	must.Mention(t, backward(t.Context(), p.dy, rnn.State{{}, {C: p.dy[:1]}}), "c_1 has 1 values")
	must.Mention(t, d.SetWeights(nil), "nil")
	must.Mention(t, d.SetWeights(square().Network()), "2 layers")
	for _, change := range []func(*rnn.Network){
		func(n *rnn.Network) { n.Layers[1] = nil },
		func(n *rnn.Network) { n.Layers[1] = (*rnn.LSTM)(nil) },
		func(n *rnn.Network) { n.Layers[1] = n.Layers[2] },
		func(n *rnn.Network) { n.LSTMs()[1].Cells = make([]rnn.Cell, 3) },
		func(n *rnn.Network) { n.LSTMs()[1].Cells[0].Bias = nil },
		func(n *rnn.Network) { n.LSTMs()[1].Cells[0].ForgetBias = 3 },
		func(n *rnn.Network) { n.Layers[2].(*rnn.Dense).Kernel = p.dy[:1] },
		func(n *rnn.Network) { n.Layers[3].(*rnn.Activate).Activation.Function = rnn.ReLU },
	} {
		other := net.Clone().Randomize(2)
		change(other)
		must.Mention(t, d.SetWeights(other), "only the weights can change")
	}
	for _, rate := range []float32{-0.1, 1, float32(math.NaN())} {
		must.Mention(t, d.SetDropout(rate, 1), "dropout rate")
	}
	must.Mention(t, d.FreezeBelow(-1), "the network has 4")
	must.Mention(t, d.FreezeBelow(5), "the network has 4")
	must.Succeed(t, d.SetDropout(0.5, 1)) // is for later passes
	g, err := d.Backward(t.Context(), p.dy, p.dState)
	if must.Succeed(t, err); !slices.Equal(flatGradients(g), want) {
		t.Error("a refused call changed the gradients")
	}

	must.Succeed(t, errors.Join(forward(), d.Close(), (*lstmrt.Differentiator)(nil).Close()))
	for _, err := range []error{backward(t.Context(), p.dy, nil), forward(), d.SetWeights(net)} {
		if !errors.Is(err, lstmrt.ErrClosed) {
			t.Errorf("after Close: got %v", err)
		}
	}

	must.Mention(t, differentiator(t, square()[:1].Network()).SetDropout(0.5, 1), "between layers")
	_, err = lstmrt.NewDifferentiator(nil)
	must.Mention(t, err, "no layers")
	_, err = lstmrt.NewDifferentiator(net, lstmrt.WithBackend("gpu"))
	must.Mention(t, err, "unknown backend")
}
