//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt/rnn"
)

// A program keeps the descriptors and graphs of recent shapes within both limits.
const (
	maxPlans     = 64
	maxCellSteps = 16 << 10
)

// A Program is a stack on a card. Calls from several goroutines take turns.
type Program struct {
	resident

	// The rest is guarded by the card's turn.
	plans   map[shape]*plan // for equal lengths
	ragged  *plan           // for the latest unequal ones, which seldom recur
	choices map[shape]*choice
	methods []*method // those to choose from; nil until the first tuning
	clock   int

	// The call in progress is kept here, because a closure over it would be allocated.
	ctx        context.Context
	call       rnn.Call
	rows       []int
	runPending func() error
}

// Run implements [rnn.Program], with one synchronization unless the call has to be split.
func (p *Program) Run(ctx context.Context, call rnn.Call) error {
	if err := p.card.lock(ctx); err != nil {
		return err
	}
	defer p.card.unlock()
	if p.closed {
		return errClosed
	}
	p.ctx, p.call = ctx, call
	err := p.card.doLocked(p.runPending)
	p.ctx, p.call = nil, rnn.Call{}
	return err
}

func (p *Program) runCall() error {
	p.fillGaps(&p.call, p.call.Y, p.call.Initial, p.call.Final)
	whole := wholeCall(&p.call, p.rows)
	if p.rows = whole.rows; len(whole.rows) == 0 {
		return nil
	}
	return p.runSplitting(whole)
}

func (p *Program) runPiece(part piece) error {
	plan, err := p.planFor(part)
	if err != nil {
		return err
	}
	if err := p.prepare(plan); err != nil {
		return err
	}
	p.stage(plan, part)
	start := time.Now()
	err = plan.launch()
	if dispensable(err) && plan.scratch.method != p.standard {
		// The method was tried on a neighbouring shape, and may not take this one.
		if err = plan.use(p.standard); err == nil {
			p.stage(plan, part)
			err = plan.launch()
		}
	}
	if err != nil {
		plan.settled = false
		return err
	}
	plan.choice.note(time.Since(start))
	plan.move(unpack, &p.card.shared, &plan.output, part, p.call.Y, p.call.Final)
	return nil
}

func (p *Program) stage(plan *plan, part piece) {
	state := p.call.Initial
	if part.start > 0 {
		state = p.call.Final
	}
	plan.stageLengths(&p.card.shared)
	plan.move(pack, &p.card.shared, &plan.input, part, p.call.X, state)
}

func (p *Program) planFor(part piece) (_ *plan, err error) {
	if part.ragged() {
		p.ragged, err = p.replan(p.ragged, part.lengths())
		return p.ragged, err
	}
	p.clock++
	if found := p.plans[part.shape()]; found != nil {
		found.lastUse = p.clock
		return found, nil
	}
	made, err := p.newPlan(part.lengths())
	if err != nil {
		return nil, err
	}
	made.lastUse, made.choice = p.clock, p.choiceFor(part.shape())
	p.plans[part.shape()] = made
	return made, p.evictPlans()
}

// replan returns old if it is for these lengths, and replaces it otherwise.
func (r *resident) replan(old *plan, lengths []int32) (*plan, error) {
	if old != nil && slices.Equal(old.lengths, lengths) {
		return old, nil
	}
	if err := old.Close(); err != nil {
		return nil, err
	}
	return r.newPlan(lengths)
}

// evictPlans drops the least recently used plans, but never the last one, until the rest are within the limits.
func (p *Program) evictPlans() error {
	for len(p.plans) > 1 {
		oldest, cellSteps := shape{}, 0
		for s, plan := range p.plans {
			if cellSteps += plan.cellSteps(); oldest == (shape{}) || plan.lastUse < p.plans[oldest].lastUse {
				oldest = s
			}
		}
		if len(p.plans) <= maxPlans && cellSteps <= maxCellSteps {
			break
		}
		err := p.plans[oldest].Close()
		if delete(p.plans, oldest); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) closeCaches() error {
	err := p.ragged.Close()
	for _, plan := range p.plans {
		err = errors.Join(err, plan.Close())
	}
	return err
}
