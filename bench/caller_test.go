package bench_test

import (
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACallerComputesItsCall(t *testing.T) {
	for text, streams := range map[string]bool{"5,7,2,1,1,1": true, "5,7,2,2,1,1": false, "5,7,2,1,3,1": false, "5,7,2,1,1,4": false} {
		shape := must(bench.ParseShape(text))
		stack := shape.Stack()
		model := must(lstmrt.New(stack.Network(), lstmrt.WithBackend("cpu")))
		defer model.Close()
		want := must(bench.NewCall(stack, shape.Batch, shape.Steps))
		caller := must(bench.NewCaller(t.Context(), model, bench.InputOf(want)))
		reference := rnntest.Compile(t, rnntest.Reference{}, stack)
		for run := range 2 {
			if err := caller.Run(); err != nil {
				t.Fatal(err)
			}
			if err := reference.Run(t.Context(), want); err != nil {
				t.Fatal(err)
			}
			var got rnn.Call
			got.Y, got.Final = caller.Results()
			if d := want.Distance(&got); d > rnntest.Tolerance {
				t.Errorf("%s, run %d: %g from the reference", text, run, d)
			}
			if streams {
				want.Initial = want.Final.Clone()
			}
		}
	}
}
