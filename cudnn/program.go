//go:build cuda

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
)

const (
	// maxPlans bounds the shapes whose descriptors and graphs a program keeps.
	maxPlans = 64
	// A call past either limit goes in pieces, so that one huge call neither pins
	// much memory for good nor ignores its context for long.
	maxStaged     = 64 << 20 // elements
	maxPieceSteps = 4096
)

// A Program is a stack on a card. Calls from several goroutines take turns.
type Program struct {
	resident

	// The rest is guarded by the card's turn.
	plans   map[shape]*plan // for equal lengths
	ragged  *plan           // for the latest unequal ones, which seldom recur
	choices map[shape]*choice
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

// runSplitting halves a piece until it fits.
func (p *Program) runSplitting(part piece) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if !p.divisible(part) || !p.oversized(part) {
		err := p.runPiece(part)
		if errors.Is(err, cuda.ErrFatal) || !errors.Is(err, cuda.ErrOutOfMemory) && !errors.Is(err, errTooLarge) {
			return err
		}
		if !p.divisible(part) {
			return fmt.Errorf("one sequence of %d steps does not fit on the GPU (%w); use the cpu backend, or shorter sequences", part.shape().steps, err)
		}
	}
	// Halving the steps keeps the batch wide, which is what a GPU is good at.
	first, second := part.halveRows()
	if steps := part.shape().steps; p.oneWay() && (steps > 16 || len(part.rows) == 1) {
		first, second = part.halveSteps()
	}
	if err := p.runSplitting(first); err != nil {
		return err
	}
	return p.runSplitting(second)
}

func (p *Program) oneWay() bool {
	return !slices.ContainsFunc(p.segments, func(s segment) bool { return s.Bidirectional })
}

func (p *Program) divisible(part piece) bool {
	return len(part.rows) > 1 || p.oneWay() && part.shape().steps > 1
}

func (p *Program) oversized(part piece) bool {
	s, width := part.shape(), p.segments[0].Input+p.segments[len(p.segments)-1].width()
	return s.batch*s.steps*width > maxStaged || p.oneWay() && s.steps > maxPieceSteps
}

func (p *Program) runPiece(part piece) error {
	plan, err := p.planFor(part)
	if err != nil {
		return err
	}
	if err := p.prepare(plan, part); err != nil {
		return err
	}
	p.stage(plan, part)
	err = plan.launch()
	if dispensable(err) && plan.scratch.method != p.standard {
		// The method was tried on a neighbouring length, and may not take this one.
		if err = plan.use(p.standard); err == nil {
			p.stage(plan, part)
			err = plan.launch()
		}
	}
	if err != nil {
		plan.uses = 0
		return err
	}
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
	found := p.plans[part.shape()]
	if found == nil {
		if err := p.evictPlan(); err != nil {
			return nil, err
		}
		if found, err = p.newPlan(part.lengths()); err != nil {
			return nil, err
		}
		p.plans[part.shape()] = found
	}
	p.clock++
	found.lastUse = p.clock
	return found, nil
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

// evictPlan drops the least recently used plan of a full cache.
func (p *Program) evictPlan() error {
	if len(p.plans) < maxPlans {
		return nil
	}
	var oldest shape
	for s, plan := range p.plans {
		if old := p.plans[oldest]; old == nil || plan.lastUse < old.lastUse {
			oldest = s
		}
	}
	defer delete(p.plans, oldest)
	return p.plans[oldest].Close()
}

func (p *Program) closeCaches() error {
	err := p.ragged.Close()
	for _, plan := range p.plans {
		err = errors.Join(err, plan.Close())
	}
	for _, c := range p.choices {
		err = errors.Join(err, c.owned.Close())
	}
	return err
}
