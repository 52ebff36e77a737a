package lstmrt_test

import (
	"context"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestAnySetOfStreamsAdvancesTogether(t *testing.T) {
	eachBackend(t, 3, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		stack := rnn.Geometry{Input: 5, Hidden: 19, Layers: 2, Projection: 7}.Zeros("lstm").Randomize(rng.Uint64())
		model := newModel(t, stack, backend)
		all := make([]*lstmrt.Stream, 9)
		for i := range all {
			all[i] = newStream(t, model)
		}
		var out lstmrt.Output
		for range 6 {
			rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			streams := all[:1+rng.IntN(len(all))]
			in := lstmrt.Input{Batch: len(streams), Steps: 1 + rng.IntN(3)}
			in.X = make([]float32, in.Batch*in.Steps*5)
			rnntest.Fill(rng, in.X)
			var want []rnn.Call
			for b, s := range streams {
				alone := stack.NewCall(1, 1+rng.IntN(in.Steps))
				copy(alone.X, in.X[b*in.Steps*5:])
				alone.Initial = s.State()
				in.Lengths, want = append(in.Lengths, alone.Steps), append(want, reference(t, stack, alone))
			}
			must.Succeed(t, model.RunStreams(t.Context(), streams, in, &out))
			for b, s := range streams {
				agree(t, "a stream", out.Y[b*in.Steps*7:][:in.Lengths[b]*7], s.State(), want[b])
			}
		}
	})
}

func TestFailedRunStreamsLeavesTheStreams(t *testing.T) {
	stack := square()
	model := newModel(t, stack)
	a, b, foreign := newStream(t, model), newStream(t, model), newStream(t, newModel(t, stack))
	in := lstmrt.Input{X: stack.RandomCall(2, 1, 1).X, Batch: 2, Steps: 1}
	var out lstmrt.Output
	run := func(ctx context.Context, in lstmrt.Input, streams ...*lstmrt.Stream) error {
		return model.RunStreams(ctx, streams, in, &out)
	}
	must.Succeed(t, run(t.Context(), in, a, b))
	before := a.State()

	must.Mention(t, run(t.Context(), in, a), "1 streams")
	must.Mention(t, run(t.Context(), in, a, a), "same stream")
	must.Mention(t, run(t.Context(), in, a, nil), "streams[1]")
	must.Mention(t, run(t.Context(), in, a, foreign), "streams[1]")
	must.Mention(t, run(t.Context(), lstmrt.Input{}), "at least 1")
	must.Mention(t, run(t.Context(), lstmrt.Input{X: in.X[1:], Batch: 2, Steps: 1}, a, b), "x has 11 values")
	must.Mention(t, run(t.Context(), lstmrt.Input{X: in.X, Batch: 2, Steps: 1, State: out.State}, a, b), "carry their own")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must.Mention(t, run(ended, in, a, b), "canceled")
	if !reflect.DeepEqual(a.State(), before) {
		t.Error("the state changed")
	}
}
