package engine

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func callFor(net *rnn.Network, in rnntest.Input, outputs int) Call {
	return Call{IDs: in.IDs, Call: rnn.Call{
		Batch: in.Batch, Steps: in.Steps, Lengths: in.Lengths, X: in.X, Initial: in.State,
		Y: make([]float32, outputs), Final: net.LSTMs().NewState(in.Batch),
	}}
}

func TestWindowsGiveTheWholeResult(t *testing.T) {
	windowed := 0
	for seed := range uint64(300) {
		rng, menu := rand.New(rand.NewPCG(seed, 0)), rnntest.Everything
		menu.Bidirectional = seed%4 == 0
		net := rnntest.RandomNetwork(rng, menu)
		e, err := New(net, Options{Backend: "cpu"})
		if err != nil {
			t.Fatal(err)
		}
		e.windowing.values, e.windowing.minRows = 0, 1+rng.IntN(12)
		for _, in := range []rnntest.Input{rnntest.RandomInput(rng, net, 2, 9), rnntest.RaggedInput(rng, net, 1+rng.IntN(5), 11)} {
			want := rnntest.RunNetwork(net, in)
			call := callFor(net, in, len(want.Y))
			rnntest.Fill(rng, call.Y)
			if err := e.Run(t.Context(), call); err != nil {
				t.Fatal(err)
			}
			if d := call.Distance(&rnn.Call{Y: want.Y, Final: want.State}); d > rnntest.Tolerance {
				t.Fatalf("seed %d: off by %g", seed, d)
			}
			windowed += min(1, e.windowing.steps(&call))
		}
		e.Close()
	}
	if windowed < 100 {
		t.Errorf("only %d calls were run in windows", windowed)
	}
}

func TestALastStepModelStoresNoSequence(t *testing.T) {
	const steps, hidden = 40_000, 16
	net := rnn.Geometry{Input: 1, Hidden: hidden, Layers: 1}.Zeros("lstm").Randomize(1).Network()
	net.Layers = append(net.Layers, &rnn.Last{Size: hidden})
	e, err := New(net, Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	e.windowing.values = 1 << 12
	call := callFor(net, rnntest.Input{X: make([]float32, steps), Batch: 1, Steps: steps}, hidden)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := e.Run(t.Context(), call); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if used, sequence := after.TotalAlloc-before.TotalAlloc, uint64(4*steps*hidden); used > sequence/10 {
		t.Errorf("the call allocated %d bytes; the whole sequence takes %d", used, sequence)
	}
}
