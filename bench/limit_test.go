package bench

import (
	"math"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestLeastWork(t *testing.T) {
	net := rnn.Geometry{Input: 3, Hidden: 10, Layers: 1, Bidirectional: true}.Zeros("lstm").Network()
	const input, recurrent = 2 * 3 * 40, 2 * 10 * 40 // weights
	fast, unit := func(int) float64 { return math.Inf(1) }, func(int) float64 { return 1 }
	for _, test := range []struct {
		in             lstmrt.Input
		flops, reading float64
	}{
		{lstmrt.Input{Batch: 2, Steps: 5}, 2 * (10*input + 8*recurrent), 4 * 4 * recurrent},
		{lstmrt.Input{Batch: 2, Steps: 5, Lengths: []int{1, 3}}, 2 * (4*input + 2*recurrent), 4 * 2 * recurrent},
		{lstmrt.Input{Batch: 1, Steps: 1, State: net.LSTMs().NewState(1)}, 2 * (input + recurrent), 4 * (input + recurrent)},
	} {
		if got := leastTime(net, test.in, 1, 1, fast); got != test.flops {
			t.Errorf("%+v takes %v operations, want %v", test.in, got, test.flops)
		}
		if got := leastTime(net, test.in, 1, math.Inf(1), unit); got != test.reading {
			t.Errorf("%+v reads %v bytes, want %v", test.in, got, test.reading)
		}
	}
}

func TestOnlyVectorKernelsHaveALimit(t *testing.T) {
	net := Shapes[0].Stack().Network()
	for _, backend := range []string{"cpu", "gonum"} {
		model, err := lstmrt.New(net, lstmrt.WithBackend(backend))
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		machine := MachineOf(model, 2)
		if _, probed := probes[model.Placement().Kernels]; probed != (machine != nil) {
			t.Fatalf("%s: the machine is %v", backend, machine)
		}
		if machine != nil {
			if limit := machine.Limit(net, lstmrt.Input{Batch: 1, Steps: 9}); !(limit > 0) || math.IsInf(limit, 0) {
				t.Errorf("the limit is %v", limit)
			}
		}
	}
}
