package bench_test

import (
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestACallerComputesItsCall(t *testing.T) {
	for text, streams := range map[string]bool{"5,7,2,1,1,1": true, "5,7,2,2,1,1": false, "5,7,2,1,3,1": false, "5,7,2,1,1,4": false} {
		shape := must.Get(bench.ParseShape(text))
		stack := shape.Stack()
		model := must.Get(lstmrt.New(stack.Network(), lstmrt.WithBackend("cpu")))
		defer model.Close()
		want := must.Get(bench.NewCall(stack, shape.Batch, shape.Steps))
		caller := must.Get(bench.NewCaller(t.Context(), model, bench.InputOf(want)))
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
