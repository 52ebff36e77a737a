package bench

import (
	"math"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestProductsDoTheWorkOfTheCall(t *testing.T) {
	stack := rnn.Geometry{Input: 48, Hidden: 16, Layers: 1, Bidirectional: true}.Zeros("lstm")
	const input, recurrent = 2 * 48 * 64, 2 * 16 * 64 // weights
	var multiplied, read int
	m := Machine{threads: 1, probe: probe{1, func(turns int) { multiplied += turns }, func(turns int, _ *byte) { read += turns * readBytes / floatBytes }}}
	unit := func(int) float64 { return 1 }
	for _, test := range []struct {
		in               lstmrt.Input
		multiplied, read int
	}{
		{lstmrt.Input{Batch: 200, Steps: 5}, 1000*input + 800*recurrent, input + 4*recurrent},
		{lstmrt.Input{Batch: 2, Steps: 5, Lengths: []int{1, 3}}, 4*input + 2*recurrent, input + 2*recurrent},
		{lstmrt.Input{Batch: 1, Steps: 1, State: stack.NewState(1)}, input + recurrent, input + recurrent},
	} {
		multiplied, read = 0, 0
		for _, flopRate := range []float64{1e-9, math.Inf(1)} {
			if err := m.products(stack, test.in, flopRate, unit)(); err != nil {
				t.Fatal(err)
			}
		}
		if multiplied != test.multiplied || read != test.read {
			t.Errorf("%+v multiplies %d weights or reads %d, want %d or %d", test.in, multiplied, read, test.multiplied, test.read)
		}
	}
}
