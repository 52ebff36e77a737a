package cpu

import (
	"cmp"
	"context"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A workspace is the memory of one call, kept for the next. It divides the
// sequences into groups, and the groups among threads.
type workspace struct {
	*program
	ctx  context.Context
	call rnn.Call

	order  []int    // the sequences, longest first
	groups int      // how many groups they make
	shares int      // how many threads take groups
	runner []*group // one for each of those threads

	groupsTask task // runGroups, bound once so that calls do not allocate
}

func newWorkspace(p *program) *workspace {
	w := &workspace{program: p}
	w.groupsTask = w.runGroups
	return w
}

func (w *workspace) run(ctx context.Context, call *rnn.Call) error {
	w.ctx, w.call = ctx, *call
	w.order = resize(w.order, call.Batch)
	steps := 0
	for b := range w.order {
		w.order[b] = b
		steps += call.Length(b)
	}
	if len(call.Lengths) > 0 {
		slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(call.Lengths[b], call.Lengths[a]) })
	}
	w.startState()

	var team *crew
	if work := cost(steps, w.weights); w.threads > 1 && work >= 2*w.tuning.shareWork {
		team = w.crew.hire(w.threads, w.procs, work >= w.tuning.wakeWork)
		defer team.release()
	}
	err := w.divide(team, int(min(int64(team.size()), max(1, cost(steps, w.weights)/w.tuning.shareWork))))
	w.ctx, w.call = nil, rnn.Call{}
	return err
}

// startState puts the initial state in call.Final, where the cells update it.
func (w *workspace) startState() {
	for k, final := range w.call.Final {
		initial := w.call.Initial.Layer(k)
		clear(final.H[copy(final.H, initial.H):])
		clear(final.C[copy(final.C, initial.C):])
	}
}

// divide gives each thread its own sequences, which needs no meeting until the
// end. But then each reads all the weights, so where there are too few sequences
// to repay that, the threads work on one group together.
func (w *workspace) divide(team *crew, threads int) error {
	batch := w.call.Batch
	enough := 4 * threads
	if w.widest > w.tuning.l2 {
		enough = 12 * threads
	}
	w.shares = min(threads, batch)
	if batch < enough && (batch < threads && !w.oneWay || cost(batch, w.widest) >= 2*w.tuning.shareWork) {
		w.shares = 1
	}
	w.groups = 1
	if w.shares > 1 || batch > w.tuning.groupRows {
		w.groups = min(roundUp(ceilDiv(batch, w.tuning.groupRows), w.shares), batch)
	}
	for len(w.runner) < w.shares {
		w.runner = append(w.runner, newGroup(w))
	}
	if w.shares > 1 {
		w.runner[0].team = nil
		return team.do(w.shares, w.groupsTask)
	}
	w.runner[0].team = team
	return w.runGroups(0)
}

// runGroups runs one thread's groups. The sequences are dealt out in turn, so
// that the groups have about equal work.
func (w *workspace) runGroups(share int) error {
	g := w.runner[share]
	for first := share; first < w.groups; first += w.shares {
		g.members = g.members[:0]
		for i := first; i < len(w.order); i += w.groups {
			g.members = append(g.members, w.order[i])
		}
		if err := g.run(); err != nil {
			return err
		}
	}
	return nil
}

// resize returns n arbitrary elements, in the memory of s if that is large enough.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// resizeAligned is like resize, for floats that start on a cache line.
func resizeAligned(s []float32, n int) []float32 {
	if cap(s) < n {
		return aligned(n)
	}
	return s[:n]
}
