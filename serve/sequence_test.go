package serve

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// step returns a random chunk for a sequence. Each flag is the name of a parameter that is true.
func (f *fixture) step(seed uint64, id any, flags ...string) (rnntest.Input, *load.Request) {
	in := f.input(seed, 1, 1+int(seed%3))
	r := f.request(in, "sequence_id", id)
	for _, flag := range flags {
		r.Parameters["sequence_"+flag] = true
	}
	return in, r
}

// follows takes a step, checks that it starts from a state, and returns the next state.
func (f *fixture) follows(state rnn.State, id any, flags ...string) rnn.State {
	f.t.Helper()
	in, r := f.step(1, id, flags...)
	got, err := f.send(context.Background(), r).result()
	must.Succeed(f.t, err)
	in.State = state
	return f.agree(got, in)
}

func (f *fixture) tries(id any, flags ...string) error {
	_, r := f.step(1, id, flags...)
	return f.send(context.Background(), r).err()
}

func TestStepsApplyInOrderWithoutWaitingForAnswers(t *testing.T) {
	menu := rnntest.Everything.Without("repeat", "reverse", "merge")
	menu.Bidirectional = false
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 3))
		f := newFixture(t, rnntest.RandomNetwork(rng, menu), Config{})
		ids, states := []any{7, "7", "a"}, map[any]rnn.State{}
		var checks []func()
		for i := range 30 {
			id, start := ids[i%3], i < 3 || rng.IntN(8) == 0
			in, r := f.step(rng.Uint64(), id)
			r.Parameters["sequence_start"] = start
			k := f.send(t.Context(), r)
			checks = append(checks, func() {
				if !start {
					in.State = states[id]
				}
				states[id] = f.agree(must.Get(k.result()), in)
			})
		}
		for _, c := range checks {
			c()
		}
	}
}

func TestAFailedOrCancelledStepLeavesTheState(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{})
	state := f.follows(nil, 1, "start")
	for _, flag := range []string{"none", "start", "end"} {
		g := f.gate()
		ctx, cancel := context.WithCancel(t.Context())
		_, r := f.step(2, 1, flag)
		running := f.send(ctx, r)
		<-g.entered
		behind := f.send(ctx, r)
		cancel()
		wantOutcome(t, behind.err(), cancelled)
		g.open()
		wantOutcome(t, running.err(), cancelled)
		r.Inputs[0].Shape = []int{1, 6, 1}
		wantOutcome(t, f.send(t.Context(), r).err(), invalid)
		state = f.follows(state, 1)
	}
}

func TestAnUnknownSequenceIsAnError(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{})
	wantOutcome(t, f.tries(1), notFound)
	f.follows(f.follows(nil, 1, "start"), 1, "end")
	wantOutcome(t, f.tries(1), notFound)

	// Also for steps that are queued behind a start that fails, and behind an end.
	g := f.gate()
	ctx, cancel := context.WithCancel(t.Context())
	_, start := f.step(1, 1, "start")
	_, whole := f.step(1, 1, "start", "end")
	_, next := f.step(1, 1)
	tickets := []ticket{f.send(ctx, start), f.send(t.Context(), next), f.send(t.Context(), whole), f.send(t.Context(), next)}
	cancel()
	g.open()
	for i, want := range []outcome{cancelled, notFound, succeeded, notFound} {
		wantOutcome(t, tickets[i].err(), want)
	}
	if held := f.sequences.used.Load() + f.sequenceMemory.used.Load(); held != 0 {
		t.Errorf("%d is still held", held)
	}
}

func TestIdleSequencesAreFreedAndTheirPlacesAreClean(t *testing.T) {
	for _, limits := range []Limits{{Sequences: 2}, {SequenceMemory: 3 * sequenceOverhead}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, smallNetwork(), Config{Limits: limits})
			in, poisoned := f.step(1, 1, "start")
			in.X[0] = nan
			must.Succeed(t, f.send(t.Context(), poisoned).err())
			state := f.follows(nil, 2, "start")
			wantOutcome(t, f.tries(3, "start"), tooMany)
			for range 3 {
				time.Sleep(f.config.SequenceTimeout - 1)
				state = f.follows(state, 2)
			}
			wantOutcome(t, f.tries(1), notFound)
			f.follows(nil, 1, "start")
		})
	}
}

func TestAnOffsetMakesARetrySafe(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{})
	in := f.input(1, 1, 2)
	in.State = rnntest.RandomState(rand.New(rand.NewPCG(1, 1)), f.net.LSTMs(), 1)
	resumed := f.request(in, "sequence_id", 1, "sequence_start", true, "sequence_offset", 10)
	state := f.agree(must.Get(f.send(t.Context(), resumed).result()), in)
	in.State = nil
	for _, offset := range []int{10, 11, 13} {
		wantOutcome(t, f.send(t.Context(), f.request(in, "sequence_id", 1, "sequence_offset", offset)).err(), outOfOrder)
	}
	got := must.Get(f.send(t.Context(), f.request(in, "sequence_id", 1, "sequence_offset", 12)).result())
	in.State = state
	f.agree(got, in)
	wantOutcome(t, f.send(t.Context(), f.request(in, "sequence_id", 1)).err(), invalid)
}

func TestABidirectionalModelHasNoSequences(t *testing.T) {
	f := newFixture(t, rnn.Geometry{Input: 2, Hidden: 3, Layers: 1, Bidirectional: true}.Zeros("lstm").Network(), Config{})
	wantOutcome(t, f.tries(1, "start"), invalid)
}
