package saveable_test

import (
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

func TestGateOrder(t *testing.T) {
	// One unit on two inputs, in ONNX's order.
	order, foreign := saveable.GateOrder{rnn.InputGate, rnn.OutputGate, rnn.ForgetGate, rnn.CandidateGate}, []float32{1, 2, 3, 4, 5, 6, 7, 8}
	portable, back := make([]float32, 8), make([]float32, 8)
	order.Import(portable, foreign, 1)
	order.Export(back, portable, 1)
	if !slices.Equal(portable, []float32{1, 7, 5, 3, 2, 8, 6, 4}) || !slices.Equal(back, foreign) {
		t.Errorf("%v became %v and then %v", foreign, portable, back)
	}
}

func TestTransposeAcrossBands(t *testing.T) {
	const columns = 5
	for _, rows := range []int{1, 15, 16, 17, 33} {
		src, dst := make([]float32, rows*columns), make([]float32, rows*columns)
		for i := range src {
			src[i] = float32(i)
		}
		saveable.Transpose(dst, src, rows)
		for i, v := range dst {
			if want := src[i%rows*columns+i/rows]; v != want {
				t.Fatalf("%d rows: got %v at %d, want %v", rows, v, i, want)
			}
		}
	}
}
