package serve

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

var nan = float32(math.NaN())

// occupy leaves a request of so many steps at the gate, so that those after it gather.
func (f *fixture) occupy(g *gate, steps int) ticket {
	first := f.send(context.Background(), f.request(f.input(0, 1, steps)))
	<-g.entered
	return first
}

func TestRequestsThatWaitTogetherRunAsOneCall(t *testing.T) {
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 7))
		f := newFixture(t, rnntest.RandomNetwork(rng, rnntest.Everything), Config{})
		g := f.gate()
		first := f.occupy(g, 5)
		var inputs []rnntest.Input
		var tickets []ticket
		rows := 0
		for range 2 + rng.IntN(4) {
			in := rnntest.RaggedInput(rng, f.net, 1+rng.IntN(3), 5+rng.IntN(5))
			if rng.IntN(2) == 0 {
				in.State = nil
			}
			inputs, tickets, rows = append(inputs, in), append(tickets, f.send(t.Context(), f.request(in))), rows+in.Batch
		}
		g.open()
		must.Succeed(t, first.err())
		for i, k := range tickets {
			f.agree(must.Get(k.result()), inputs[i])
		}
		if call := <-g.entered; call.Batch != rows || len(g.entered) > 0 || t.Failed() {
			t.Fatalf("seed %d: a call of %d rows and %d more calls, for %d rows", seed, call.Batch, len(g.entered), rows)
		}
	}
}

func TestALoneRequestDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := newFixture(t, smallNetwork(), Config{}), time.Now()
		must.Succeed(t, f.send(t.Context(), f.request(f.input(1, 1, 1))).err())
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the fake clock moved by %v", waited)
		}
	})
}

func TestShortRequestsNeitherWaitForLongOnesNorArePaddedToThem(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{})
	g := f.gate()
	tickets := []ticket{f.occupy(g, 1000), f.occupy(g, 1)} // both reach the backend
	for range 100 {
		tickets = append(tickets, f.send(t.Context(), f.request(f.input(1, 1, 1))))
	}
	tickets = append(tickets, f.send(t.Context(), f.request(f.input(1, 1, 1000))))
	g.open()
	for _, k := range tickets {
		must.Succeed(t, k.err())
	}
	if a, b := <-g.entered, <-g.entered; a.Batch*a.Steps+b.Batch*b.Steps != 1100 {
		t.Errorf("the calls were %+v and %+v", a, b)
	}
}

func TestBatchesKeepToTheirBounds(t *testing.T) {
	for _, c := range []struct{ limit, steps, most int }{{1, 1, 1}, {4, 1, 4}, {256, batchValues / 10, 3}} {
		f := newFixture(t, smallNetwork(), Config{Limits: Limits{Batch: c.limit, QueueTimeout: time.Hour}})
		g, r := f.gate(), f.request(f.input(1, 1, c.steps))
		var tickets []ticket
		for range 2*c.most + 2 {
			tickets = append(tickets, f.send(t.Context(), r))
		}
		g.open()
		for _, k := range tickets {
			must.Succeed(t, k.err())
		}
		for range len(g.entered) {
			if call := <-g.entered; call.Batch > c.most {
				t.Errorf("%+v: a batch of %d", c, call.Batch)
			}
		}
	}
}

func TestABadRequestLeavesItsBatchAlone(t *testing.T) {
	const fails, panics = 7, 8
	for _, marker := range []float32{nan, float32(math.Inf(1)), fails, panics} {
		f := newFixture(t, smallNetwork(), Config{})
		g := f.gate()
		gated := f.m.run
		f.m.run = func(ctx context.Context, in lstmrt.Input, out *lstmrt.Output) error {
			if slices.Contains(in.X, panics) {
				panic("a fault in a backend")
			}
			if slices.Contains(in.X, fails) {
				return errors.New("a fault in a backend")
			}
			return gated(ctx, in, out)
		}
		first := f.occupy(g, 2)
		good, marked, ragged := f.input(1, 2, 2), f.input(2, 1, 4), f.input(3, 1, 2)
		marked.X[0], ragged.Lengths = marker, []int{3}
		ctx, cancel := context.WithCancel(t.Context())
		before, bad, refused := f.send(t.Context(), f.request(good)), f.send(t.Context(), f.request(marked)), f.send(t.Context(), f.request(ragged))
		gone, after := f.send(ctx, f.request(good)), f.send(t.Context(), f.request(good))
		cancel()
		g.open()
		must.Succeed(t, first.err())
		f.agree(must.Get(before.result()), good)
		f.agree(must.Get(after.result()), good)
		wantOutcome(t, refused.err(), invalid)
		wantOutcome(t, gone.err(), cancelled)
		wantOutcome(t, bad.err(), map[bool]outcome{true: failed, false: succeeded}[marker == fails || marker == panics])
	}
}

func TestOverloadIsRefusedAndWaitingIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, smallNetwork(), Config{Limits: Limits{Queue: 3}})
		g, r, began := f.gate(), f.request(f.input(1, 1, 1)), time.Now()
		running, second, third := f.occupy(g, 1), f.send(t.Context(), r), f.send(t.Context(), r)
		wantOutcome(t, f.send(t.Context(), r).refused, overloaded)
		wantOutcome(t, second.err(), overloaded)
		wantOutcome(t, third.err(), overloaded)
		if waited := time.Since(began); waited != f.config.QueueTimeout {
			t.Errorf("they waited for %v on the fake clock", waited)
		}
		g.open()
		must.Succeed(t, running.err())
		must.Succeed(t, f.send(t.Context(), r).err())
	})
}

func TestRequestsKeepToTheirMemory(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{Limits: Limits{Values: 1000, RequestMemory: 500 * costOfValue}})
	g := f.gate()
	running := f.occupy(g, 100)
	for steps, want := range map[int]outcome{100: overloaded, 200: tooLarge, 400: tooLarge} {
		wantOutcome(t, f.send(t.Context(), f.request(f.input(1, 1, steps))).err(), want)
	}
	g.open()
	must.Succeed(t, running.err())
	must.Succeed(t, f.send(t.Context(), f.request(f.input(1, 1, 100))).err())
}
