package lstmrt_test

import (
	"math/rand/v2"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

const tolerance = 1e-5

// eachBackend runs a test on each backend that needs no GPU, once for each seed.
func eachBackend(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand, lstmrt.Option)) {
	for _, backend := range []string{"cpu", "gonum", "auto"} {
		t.Run(backend, func(t *testing.T) {
			for seed := range seeds {
				if test(t, rand.New(rand.NewPCG(seed, 0)), lstmrt.WithBackend(backend)); t.Failed() {
					t.Fatal("with seed", seed)
				}
			}
		})
	}
}

// square is a stack whose output can be its next input.
func square() rnn.Stack {
	return rnn.Geometry{Input: 6, Hidden: 6, Layers: 2}.Zeros("lstm").Randomize(1)
}

func newModel(t testing.TB, stack rnn.Stack, options ...lstmrt.Option) *lstmrt.Model {
	t.Helper()
	return compile(t, stack.Network(), options...)
}

func newStream(t testing.TB, m *lstmrt.Model) *lstmrt.Stream {
	t.Helper()
	s, err := m.NewStream()
	must.Succeed(t, err)
	return s
}

func inputOf(call rnn.Call) lstmrt.Input {
	return lstmrt.Input{X: call.X, Batch: call.Batch, Steps: call.Steps, Lengths: call.Lengths, State: call.Initial}
}

// reference fills in the call's results, computed in float64.
func reference(t *testing.T, stack rnn.Stack, call rnn.Call) rnn.Call {
	t.Helper()
	must.Succeed(t, rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), call))
	return call
}

func agree(t *testing.T, what string, y []float32, state rnn.State, want rnn.Call) {
	t.Helper()
	if d := want.Distance(&rnn.Call{Y: y, Final: state}); d > tolerance {
		t.Errorf("%s: off by %g", what, d)
	}
}
