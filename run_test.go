package lstmrt_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
)

// snapshot copies what a caller sees of an output.
func snapshot(out *lstmrt.Output) []any {
	return []any{slices.Clone(out.Y), slices.Clone(out.Shape), out.State.Clone()}
}

func TestBadInputLeavesTheOutput(t *testing.T) {
	stack := square()
	m, good := newModel(t, stack), inputOf(stack.RandomCall(2, 3, 1))
	var out lstmrt.Output
	must.Succeed(t, m.Run(t.Context(), good, &out))
	before := snapshot(&out)
	for want, spoil := range map[string]func(*lstmrt.Input){
		"x has 35 values":     func(in *lstmrt.Input) { in.X = in.X[1:] },
		"at least 1":          func(in *lstmrt.Input) { in.Batch, in.Steps = -2, -3 },
		"batch size is 0":     func(in *lstmrt.Input) { *in = lstmrt.Input{} },
		"too large":           func(in *lstmrt.Input) { in.Batch += math.MaxInt/2 + 1 },
		"there are 1 lengths": func(in *lstmrt.Input) { in.Lengths = []int{1} },
		"lengths[1] is 0":     func(in *lstmrt.Input) { in.Lengths = []int{1, 0} },
		"lengths[0] is 4":     func(in *lstmrt.Input) { in.Lengths = []int{4, 1} },
		"state has 1 layers":  func(in *lstmrt.Input) { in.State = make(rnn.State, 1) },
		"h_0 has 6 values":    func(in *lstmrt.Input) { in.State = stack.NewState(1) },
		"give it 6 features":  func(in *lstmrt.Input) { in.X, in.IDs = nil, make([]int, 6) },
	} {
		in := good
		spoil(&in)
		must.Mention(t, m.Run(t.Context(), in, &out), want)
		if !reflect.DeepEqual(snapshot(&out), before) {
			t.Errorf("%s: the output changed", want)
		}
	}
	must.Mention(t, m.Run(t.Context(), good, nil), "output is nil")
	var noContext context.Context
	must.Mention(t, m.Run(noContext, good, &out), "context is nil")
}

func TestBadNetworksAndOptions(t *testing.T) {
	_, err := lstmrt.New(nil)
	must.Mention(t, err, "no layers")
	_, err = lstmrt.New(square().Network(), lstmrt.WithBackend("tpu"))
	must.Mention(t, err, "tpu")
	_, err = lstmrt.New(square().Network(), lstmrt.WithThreads(-1))
	must.Mention(t, err, "-1")
}

func TestOutputAsTheNextInput(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) {
		stack := square()
		m := newModel(t, stack, backend)
		var out lstmrt.Output
		must.Succeed(t, m.Run(t.Context(), inputOf(stack.RandomCall(3, 4, 1)), &out))
		for _, pick := range []func() []float32{
			func() []float32 { return out.Y },
			func() []float32 { return out.Y[3*6:] },
			func() []float32 { return out.State[1].H },
		} {
			x := pick()
			want := stack.NewCall(3, len(x)/3/6)
			want.X, want.Initial = slices.Clone(x), out.State.Clone()
			must.Succeed(t, m.Run(t.Context(), lstmrt.Input{X: x, Batch: 3, Steps: want.Steps, State: out.State}, &out))
			agree(t, "fed back", out.Y, out.State, reference(t, stack, want))
		}
	})
}

// endsLater is a context that has ended at every look but the first.
type endsLater struct {
	context.Context
	looks atomic.Int32
}

func newEndsLater() *endsLater {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return &endsLater{Context: ended}
}

func (c *endsLater) Err() error {
	if c.looks.Add(1) == 1 {
		return nil
	}
	return c.Context.Err()
}

func TestCancellingLeavesTheStateAndTheInput(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) {
		stack := square()
		m, in := newModel(t, stack, backend), inputOf(stack.RandomCall(1, 5000, 1))
		var out lstmrt.Output
		must.Succeed(t, m.Run(t.Context(), in, &out))
		before := snapshot(&out)
		in.X, in.State = out.Y, out.State
		if err := m.Run(newEndsLater(), in, &out); !errors.Is(err, context.Canceled) || !reflect.DeepEqual(snapshot(&out), before) {
			t.Errorf("Run gave %v, or changed its input", err)
		}
		stream := newStream(t, m)
		must.Succeed(t, stream.SetState(out.State))
		if _, err := stream.Feed(newEndsLater(), in.X); !errors.Is(err, context.Canceled) || !reflect.DeepEqual(stream.State(), out.State) {
			t.Errorf("Feed gave %v, or changed the state", err)
		}
	})
}

func TestRepeatedCallsAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes pools drop their contents")
	}
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) {
		stack := square()
		m, in, ctx := newModel(t, stack, backend), inputOf(stack.RandomCall(2, 3, 1)), t.Context()
		stream, y := newStream(t, m), make([]float32, 6)
		var out lstmrt.Output
		var err error
		for name, call := range map[string]func(){
			"Run":            func() { err = m.Run(ctx, in, &out) },
			"Run with state": func() { in.State = out.State; err = m.Run(ctx, in, &out) },
			"Step":           func() { y, err = stream.Step(y) },
			"Feed":           func() { _, err = stream.Feed(ctx, in.X) },
		} {
			if n := testing.AllocsPerRun(20, call); n != 0 || err != nil {
				t.Errorf("%s: %v allocations, error %v", name, n, err)
			}
		}
	})
}

func TestEditingTheNetworkLeavesTheModel(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) {
		stack := square()
		m, want := newModel(t, stack, backend), reference(t, stack, stack.RandomCall(2, 3, 1))
		stack.Randomize(2)
		stack[0].Cells[0].Hidden, stack[1].Cells = 99, nil
		var out lstmrt.Output
		must.Succeed(t, m.Run(t.Context(), inputOf(want), &out))
		agree(t, "after the edit", out.Y, out.State, want)
	})
}

func TestCloseDuringRuns(t *testing.T) {
	stack := square()
	m, want := newModel(t, stack), reference(t, stack, stack.RandomCall(2, 3, 1))
	stream := newStream(t, m)
	var started, finished sync.WaitGroup
	for range 8 {
		started.Add(1)
		finished.Go(func() {
			var out lstmrt.Output
			err := m.Run(t.Context(), inputOf(want), &out)
			for started.Done(); err == nil; err = m.Run(t.Context(), inputOf(want), &out) {
				agree(t, "while closing", out.Y, out.State, want)
			}
			if !errors.Is(err, lstmrt.ErrClosed) {
				t.Error(err)
			}
		})
	}
	started.Wait()
	must.Succeed(t, errors.Join(m.Close(), m.Close(), (*lstmrt.Model)(nil).Close()))
	finished.Wait()
	_, stepErr := stream.Step(make([]float32, 6))
	_, streamErr := m.NewStream()
	if !errors.Is(stepErr, lstmrt.ErrClosed) || !errors.Is(streamErr, lstmrt.ErrClosed) {
		t.Error(stepErr, streamErr)
	}
}

func TestPlacementSaysWhy(t *testing.T) {
	if p := newModel(t, square()).Placement(); p.GPU == "" && (p.Reason == "" || p.Kernels == "") {
		t.Errorf("%#v", p)
	}
}

// BenchmarkOverhead times a model so small that the front door's share shows.
func BenchmarkOverhead(b *testing.B) {
	stack := rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("lstm")
	m, in, ctx := newModel(b, stack, lstmrt.WithThreads(1)), inputOf(stack.NewCall(1, 1)), context.Background()
	b.Run("Step", func(b *testing.B) {
		stream := newStream(b, m)
		for b.Loop() {
			if _, err := stream.Step(in.X); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Run", func(b *testing.B) {
		var out lstmrt.Output
		for b.Loop() {
			if err := m.Run(ctx, in, &out); err != nil {
				b.Fatal(err)
			}
		}
	})
}
