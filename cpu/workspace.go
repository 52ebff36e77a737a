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
	tape *tape // nil, except in training

	order   []int    // the sequences, longest first
	groups  int      // how many groups they make
	shares  int      // how many threads take groups
	runners []*group // one for each of those threads

	relay relay

	groupsTask task // runGroups, bound once so that calls do not allocate
}

func newWorkspace(p *program) *workspace {
	w := &workspace{program: p}
	w.relay.init(w)
	w.groupsTask, w.runners = w.runGroups, []*group{newGroup(w, p.threads)}
	return w
}

// begin takes on a call, which end lets go of.
func (w *workspace) begin(ctx context.Context, call *rnn.Call) {
	w.ctx, w.call = ctx, *call
	w.sortSequences()
	w.call.Final.CopyFrom(w.call.Initial) // where the cells update it
}

func (w *workspace) end() { w.ctx, w.call = nil, rnn.Call{} }

// runGroupsOf runs all the groups of a pass whose steps each multiply the given weights.
func (w *workspace) runGroupsOf(weights int64) error {
	work := w.tuning.work(w.stepsOfLongest(w.call.Batch), weights)
	threads := w.tuning.threadsFor(work, w.threads)
	w.reserve(threads)

	var team *crew
	if threads > 1 {
		team = w.crew.hire(threads, w.procs, work >= w.tuning.wakeWork)
		defer team.release()
	}
	if stages := w.relay.stagesFor(team.size()); stages > 1 {
		return w.relay.run(team, stages)
	}
	w.shares, w.groups = w.sharesFor(team.size()), 1
	if w.shares > 1 || w.call.Batch > w.tuning.groupRows {
		w.groups = min(roundUp(ceilDiv(w.call.Batch, w.tuning.groupRows), w.shares), w.call.Batch)
	}
	if w.shares > 1 {
		w.runners[0].team = nil
		return team.march(w.shares, 1, w.timesLastShare(), w.groupsTask)
	}
	w.runners[0].team = team
	return w.runGroups(0)
}

func (w *workspace) sortSequences() {
	w.order = w.order[:0]
	for b := range w.call.Batch {
		w.order = append(w.order, b)
	}
	if lengths := w.call.Lengths; len(lengths) > 0 {
		slices.SortFunc(w.order, func(a, b int) int { return cmp.Compare(lengths[b], lengths[a]) })
	}
}

// stepsOfLongest adds up the lengths of the n longest sequences.
func (w *workspace) stepsOfLongest(n int) (steps int) {
	for _, b := range w.order[:n] {
		steps += w.call.Length(b)
	}
	return steps
}

// timesLastShare is the steps of all the sequences over those of the last thread's,
// which has the fewest.
func (w *workspace) timesLastShare() float64 {
	last := 0
	for group := w.shares - 1; group < w.groups; group += w.shares {
		for i, end, stride := w.deal(group); i < end; i += stride {
			last += w.call.Length(w.order[i])
		}
	}
	return float64(w.stepsOfLongest(w.call.Batch)) / float64(max(last, 1))
}

// deal returns a group's places in the order. Ragged sequences are dealt out in turn, so that
// the groups have about equal work. Others stay with their neighbours, whose cache lines they share.
func (w *workspace) deal(group int) (first, end, stride int) {
	if w.groups == 1 || len(w.call.Lengths) > 0 {
		return group, w.call.Batch, w.groups
	}
	first, n := portion(w.call.Batch, w.groups-1-group, w.groups) // the last group is the smallest
	return first, first + n, 1
}

// sharesFor says how many threads get sequences of their own, which needs no
// meeting until the end. But then each reads all the weights, so where there are
// too few sequences to repay that, it is 1: the threads work on one group together.
func (w *workspace) sharesFor(threads int) int {
	batch, enough := w.call.Batch, 4*threads
	if w.widest > w.tuning.l2 {
		enough = 12 * threads
	}
	if batch < enough && w.stepThreads(threads) > 1 {
		return 1
	}
	return min(threads, batch)
}

// stepThreads is how many threads, up to a limit, could share the steps of the largest cell.
func (w *workspace) stepThreads(limit int) int {
	weights := w.recurrent // a few rows take the input products of many steps ahead
	if w.call.Steps == 1 {
		weights = w.widest
	}
	return w.tuning.threadsForSteps(w.tuning.work(w.call.Batch, weights), w.call.Steps, limit)
}

// reserve makes room for the call on any number of threads up to the given one.
// How many it gets depends on the load, and a repeat must not allocate.
func (w *workspace) reserve(threads int) {
	shares := 1
	for ; threads > shares; threads-- {
		stages := w.relay.stagesFor(threads)
		if shares = max(shares, stages, w.sharesFor(threads)); stages > 1 {
			w.relay.reserve()
		}
	}
	for share := range shares {
		if share == len(w.runners) {
			w.runners = append(w.runners, newGroup(w, 1))
		}
		rows := min(w.tuning.groupRows, ceilDiv(w.call.Batch, share+1))
		w.runners[share].reserve(rows, w.stepsOfLongest(rows))
	}
}

// runGroups runs one thread's groups.
func (w *workspace) runGroups(share int) error {
	g := w.runners[share]
	for group := share; group < w.groups; group += w.shares {
		g.members = g.members[:0]
		for i, end, stride := w.deal(group); i < end; i += stride {
			g.members = append(g.members, w.order[i])
		}
		if err := g.runStack(); err != nil {
			return err
		}
	}
	return nil
}
