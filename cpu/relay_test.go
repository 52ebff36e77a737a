package cpu

import (
	"context"
	"errors"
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
	relaying.stepWork, relaying.aheadRows = 20_000, 13
	for _, k := range availableKernels() {
		for i := range 40 {
			g := rnn.Geometry{Input: 1 + rng.IntN(20), Hidden: 2 + rng.IntN(16), Layers: 2 + rng.IntN(4)}
			g.Projection = i % 4 / 3 * g.Hidden / 2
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
