package cpu

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// relayed reports whether a program's latest call was a relay of so many stages.
func relayed(p *program, stages int) bool {
	w := p.workspaces.Get()
	defer p.workspaces.Put(w)
	return w.relay.stages == stages
}

func TestRelayEqualsTheReference(t *testing.T) {
	rng, relaying := rand.New(rand.NewPCG(1, 1)), smallCaches
	relaying.stepWork, relaying.aheadRows = 20_000, relaying.windowRows
	for _, k := range availableKernels() {
		for i := range 40 {
			g := rnn.Geometry{Hidden: 6 + rng.IntN(12), Layers: 2 + rng.IntN(4)}
			g.Input, g.Projection = g.Hidden/2-rng.IntN(2), i%4/3*g.Hidden/2
			stack, threads := g.Zeros("lstm"), 2+i%3
			rnntest.Variants[i%len(rnntest.Variants)].Apply(&stack[1].Cells[0])
			p := newProgram(newBackend(k, threads, 100, relaying), stack.Randomize(uint64(i)), false)
			call := stack.RandomCall(1, 60+rng.IntN(60), 1)
			if i%2 == 0 {
				call.Lengths, call.Initial = []int{call.Steps - rng.IntN(8)}, rnntest.RandomState(rng, stack, 1)
			}
			if rnntest.Check(t, p, stack, call); !relayed(p, min(threads, g.Layers)) {
				t.Errorf("%s: %d threads did not divide the layers of %+v", k.name, threads, g)
			}
			rnntest.Check(t, p, stack, stack.RandomCall(3, 9, 1))
			if err := p.Close(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRelayAllocatesNothingAndCanBeCancelled(t *testing.T) {
	stack, relaying := rnn.Geometry{Input: 4, Hidden: 16, Layers: 3}.Zeros("lstm").Randomize(1), defaultTuning
	relaying.wakeWork, relaying.maxRest = 0, 0
	p, call := rnntest.Compile(t, newBackend(availableKernels()[0], 2, 2, relaying), stack).(*program), stack.RandomCall(1, 500, 1)
	for patience := range int64(30) {
		ctx := &impatient{Context: t.Context()}
		ctx.left.Store(patience)
		if err := p.Run(ctx, call); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want context.Canceled", err)
		}
	}
	if n := testing.AllocsPerRun(4, func() { mustRun(t, p, call) }); n > 0 || !relayed(p, 2) {
		t.Errorf("%v allocations; relayed: %v", n, relayed(p, 2))
	}
	rnntest.Check(t, p, stack, call)
}

// Layers 2 and 3 are wide. Two threads have one each, but of three the second would have both.
func TestOnlyBalancedStagesFormARelay(t *testing.T) {
	var stack rnn.Stack
	for k, sizes := range [][2]int{{2, 2}, {2, 2}, {2, 40}, {40, 30}, {30, 2}, {2, 2}} {
		stack = append(stack, rnn.Geometry{Input: sizes[0], Hidden: sizes[1], Layers: 1}.Zeros(fmt.Sprint("lstm", k))...)
	}
	w := newWorkspace(newProgram(newBackend(availableKernels()[0], 3, 3, defaultTuning), stack.Randomize(1), false))
	call := stack.RandomCall(1, 500, 1)
	w.begin(t.Context(), &call)
	if two, three := w.relay.stagesFor(2), w.relay.stagesFor(3); two != 2 || three != 1 {
		t.Errorf("two threads form %d stages and three form %d, want 2 and 1", two, three)
	}
	// The load decides how many threads a call gets.
	if w.reserve(3); len(w.runners) != 2 || len(w.relay.batons) != 5 {
		t.Errorf("there is room for %d stages and %d layers' outputs", len(w.runners), len(w.relay.batons))
	}
}
