package lstmrt_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// streamable is the menu of the networks that can stream.
func streamable() rnntest.Menu {
	menu := rnntest.Everything.Without("reverse", "repeat")
	menu.Bidirectional = false
	return menu
}

func compile(t testing.TB, net *rnn.Network, options ...lstmrt.Option) *lstmrt.Model {
	t.Helper()
	m, err := lstmrt.New(net, options...)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, m.Close()) })
	return m
}

func matches(t *testing.T, what string, out *lstmrt.Output, want rnntest.Result) {
	t.Helper()
	if !slices.Equal(out.Shape, want.Shape) {
		t.Errorf("%s: the shape is %v, want %v", what, out.Shape, want.Shape)
	}
	agree(t, what, out.Y, out.State, rnn.Call{Y: want.Y, Final: want.State})
}

// chunk returns some steps of sequence b, as a batch of their own with no state.
func chunk(in rnntest.Input, b, from, to int) lstmrt.Input {
	part, first := lstmrt.Input{Batch: 1, Steps: to - from}, b*in.Steps
	if in.IDs != nil {
		part.IDs = in.IDs[first+from : first+to]
	} else {
		size := len(in.X) / in.Batch / in.Steps
		part.X = in.X[(first+from)*size : (first+to)*size]
	}
	return part
}

func feed(ctx context.Context, s *lstmrt.Stream, in lstmrt.Input) ([]float32, error) {
	switch {
	case in.IDs != nil && in.Steps == 1:
		return s.StepID(in.IDs[0])
	case in.IDs != nil:
		return s.FeedIDs(ctx, in.IDs)
	case in.Steps == 1:
		return s.Step(in.X)
	}
	return s.Feed(ctx, in.X)
}

func TestNetworksInABatchAndAlone(t *testing.T) {
	eachBackend(t, 150, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := rnntest.RandomNetwork(rng, rnntest.Everything)
		own := net.Clone()
		m := compile(t, own, backend)
		own.Randomize(0) // which must not reach the model

		var out lstmrt.Output
		full, in := rnntest.RandomInput(rng, net, 3, 9), rnntest.RaggedInput(rng, net, 1+rng.IntN(6), 1+rng.IntN(8))
		for _, in := range []rnntest.Input{full, in} {
			must.Succeed(t, m.Run(t.Context(), lstmrt.Input(in), &out))
			matches(t, "the batch", &out, rnntest.RunNetwork(net, in))
		}
		for b, length := range in.Lengths {
			var single lstmrt.Output
			alone := chunk(in, b, 0, length)
			alone.State = rnntest.StateOf(net.LSTMs(), in.State, b, in.Batch)
			must.Succeed(t, m.Run(t.Context(), alone, &single))
			agree(t, "alone", single.Y, single.State, rnn.Call{
				Y: rnntest.Sequence(out.Y, b, in.Batch)[:len(single.Y)], Final: rnntest.StateOf(net.LSTMs(), out.State, b, in.Batch),
			})
		}
	})
}

func TestNetworksInChunksAndSteps(t *testing.T) {
	eachBackend(t, 100, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := rnntest.RandomNetwork(rng, streamable())
		m, in := compile(t, net, backend), rnntest.RandomInput(rng, net, 1, 12)
		stream := newStream(t, m)
		var out lstmrt.Output
		for from, to := 0, 0; to < in.Steps; from = to {
			to = min(from+1+rng.IntN(2)*rng.IntN(4), in.Steps)
			soFar := rnntest.RunNetwork(net, rnntest.Input(chunk(in, 0, 0, to)))
			want := rnn.Call{Y: soFar.Y, Final: soFar.State}
			if m.ReturnsSequences() {
				want.Y = want.Y[from*m.OutputSize():]
			}
			part := chunk(in, 0, from, to)
			y, err := feed(t.Context(), stream, part)
			must.Succeed(t, err)
			agree(t, "streamed", y, stream.State(), want)
			part.State = out.State
			must.Succeed(t, m.Run(t.Context(), part, &out))
			agree(t, "run in chunks", out.Y, out.State, want)
			if rng.IntN(3) == 0 {
				stream = newStream(t, m)
				must.Succeed(t, stream.SetState(out.State))
			}
		}
	})
}

func TestGoroutinesShareANetwork(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := rnntest.RandomNetwork(rng, rnntest.Everything)
		m, start := compile(t, net, backend), make(chan struct{})
		var wg sync.WaitGroup
		for range 64 {
			in := rnntest.RaggedInput(rng, net, 1+rng.IntN(4), 1+rng.IntN(6))
			want := rnntest.RunNetwork(net, in)
			wg.Go(func() {
				<-start
				var out lstmrt.Output
				for range 3 {
					if err := m.Run(t.Context(), lstmrt.Input(in), &out); err != nil {
						t.Error(err)
						return
					}
					matches(t, "shared", &out, want)
				}
			})
		}
		close(start)
		wg.Wait()
	})
}

func TestNetworksAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	eachBackend(t, 60, func(t *testing.T, rng *rand.Rand, backend lstmrt.Option) {
		net := rnntest.RandomNetwork(rng, []rnntest.Menu{rnntest.Everything, streamable()}[rng.IntN(2)])
		m, in := compile(t, net, backend), rnntest.RaggedInput(rng, net, 3, 5)
		stream, cannotStream := m.NewStream()
		var out lstmrt.Output
		if n := testing.AllocsPerRun(3, func() {
			must.Succeed(t, m.Run(t.Context(), lstmrt.Input(in), &out))
			for step := 0; cannotStream == nil && step < in.Lengths[0]; step++ {
				_, err := feed(t.Context(), stream, chunk(in, 0, step, step+1))
				must.Succeed(t, err)
			}
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

// classifier takes ids 0 to 4, and ends in the given layers.
func classifier(tail ...rnn.Layer) *rnn.Network {
	return (&rnn.Network{Layers: append([]rnn.Layer{
		&rnn.Embedding{Name: "embedding", Vocabulary: 5, Size: 2, Table: make([]float32, 10), MaskZero: true},
		rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("lstm")[0],
	}, tail...)}).Randomize(1)
}

func TestBadIDsChangeNothing(t *testing.T) {
	net := classifier(&rnn.Final{Size: 3})
	m, good := compile(t, net), rnntest.Input{IDs: []int{1, 4}, Batch: 1, Steps: 2}
	want, stream := rnntest.RunNetwork(net, good), newStream(t, m)
	var out lstmrt.Output
	must.Succeed(t, m.Run(t.Context(), lstmrt.Input(good), &out))
	y, err := stream.FeedIDs(t.Context(), good.IDs)
	must.Succeed(t, err)
	for mention, in := range map[string]lstmrt.Input{
		"step 1 of sequence 0 is 5, but the model's ids are 0 to 4": {IDs: []int{2, 5}, Batch: 1, Steps: 2},
		"is -1":           {IDs: []int{-1}, Batch: 1, Steps: 1},
		"takes token ids": {X: []float32{1}, Batch: 1, Steps: 1},
		"Input.IDs":       {X: []float32{1, 2}, Batch: 1, Steps: 2},
	} {
		must.Mention(t, m.Run(t.Context(), in, &out), mention)
		_, err := feed(t.Context(), stream, in)
		must.Mention(t, err, mention)
	}
	must.Mention(t, m.Run(t.Context(), lstmrt.Input{IDs: []int{1}, Batch: 2, Steps: 1}, &out), "needs 2")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := stream.FeedIDs(ended, []int{1}); !errors.Is(err, context.Canceled) {
		t.Error("an ended context:", err)
	}
	matches(t, "the output", &out, want)
	agree(t, "the stream", y, stream.State(), rnn.Call{Y: want.Y, Final: want.State})
}

func TestLayersThatNeedLaterStepsRefuseToStream(t *testing.T) {
	for mention, net := range map[string]*rnn.Network{
		"layer 2 reverses": classifier(&rnn.Reverse{Size: 3}),
		"layer 3 repeats":  classifier(&rnn.Last{Size: 3}, &rnn.Repeat{Size: 3, Steps: 2}),
	} {
		_, err := compile(t, net).NewStream()
		must.Mention(t, err, mention)
	}
}
