//go:build cuda && cgo && linux

package cudnn

import (
	"cmp"
	"errors"
	"math/bits"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
)

// Timing and capturing each cost several calls, so they wait until a shape recurs.
const (
	callsBeforeTuning  = 2
	callsBeforeCapture = 3
)

// The third persistent algorithm takes a second to compile for each batch size, and is no faster.
var persistentAlgorithms = []cuda.Algorithm{cuda.PersistSmall, cuda.PersistStatic}

// A choice holds the fastest methods for a class of neighbouring shapes.
type choice struct {
	calls    int
	took     time.Duration // the quickest of them
	tuned    bool
	direct   *method // launched kernel by kernel
	replayed *method // from a graph; nil if no graph works
}

func (c *choice) note(took time.Duration) {
	if c == nil {
		return
	}
	if c.calls++; c.calls == 1 || took < c.took {
		c.took = took
	}
}

// choiceFor groups batch sizes that lie within a quarter, and lengths within a factor of two.
func (p *Program) choiceFor(s shape) *choice {
	coarse := max(bits.Len(uint(s.batch-1))-3, 0)
	class := shape{(s.batch - 1) >> coarse << coarse, bits.Len(uint(s.steps - 1))}
	if p.choices[class] == nil {
		p.choices[class] = &choice{direct: p.standard}
	}
	return p.choices[class]
}

// Tuning holds up the card for some tens of calls. It is always worth that for a
// quickCall, never for a longCall, and between them if launches bound the time.
var quickCall = 5 * time.Millisecond

const (
	longCall = 100 * time.Millisecond
	busyStep = 100 * time.Microsecond // a step of one cell that takes longer is bound by arithmetic
)

func (p *plan) worthTuning() bool {
	return p.choice.took <= max(quickCall, min(longCall, time.Duration(p.cellSteps())*busyStep))
}

// canSpare reports whether the call's deadline leaves time for extra work.
func (p *Program) canSpare(c *choice) bool {
	const calls, loadingKernels = 50, 100 * time.Millisecond
	deadline, ok := p.ctx.Deadline()
	return !ok || time.Until(deadline) > calls*c.took+loadingKernels
}

// prepare settles how the plan runs next. It may overwrite the shared buffers.
func (p *Program) prepare(plan *plan) (err error) {
	c := plan.choice
	if c == nil {
		return plan.use(p.standard)
	}
	if plan.moves != p.card.shared.moves {
		plan.uses, plan.settled = 0, false
	}
	if plan.settled {
		return nil
	}
	if !c.tuned && c.calls >= callsBeforeTuning && plan.worthTuning() && p.canSpare(c) {
		if err := p.tune(c, plan); err != nil {
			return err
		}
	}
	plan.settled = c.tuned && plan.uses >= callsBeforeCapture && p.canSpare(c)
	if plan.settled && c.replayed != nil {
		err = plan.useCheckedGraph(c.replayed)
	} else {
		err = plan.use(c.direct)
	}
	if dispensable(err) {
		err = plan.use(p.standard)
	}
	plan.uses, plan.moves, plan.settled = plan.uses+1, p.card.shared.moves, plan.settled && err == nil
	return err
}

// dispensable reports a failure that only rules out the method that was tried.
func dispensable(err error) bool { return err != nil && !errors.Is(err, cuda.ErrFatal) }

func (p *Program) tune(c *choice, plan *plan) error {
	if p.options.NoTuning && p.options.NoGraphs {
		c.tuned = true
		return nil
	}
	want, err := plan.standardResult()
	if err != nil {
		return err
	}
	direct, err := plan.fastest(p.ctx, p.candidates(), false, want)
	if c.direct = cmp.Or(direct, p.standard); err == nil && !p.options.NoGraphs {
		c.replayed, err = plan.fastest(p.ctx, p.candidates(), true, want)
	}
	c.tuned = err == nil
	return err
}

// candidates leaves out the algorithms that cuDNN refuses for this stack.
func (p *Program) candidates() []*method {
	if p.methods == nil {
		p.methods = []*method{p.standard}
		for _, algorithm := range persistentAlgorithms {
			if p.options.NoTuning {
				break
			}
			if m, err := p.newMethod(algorithm, 0); err == nil {
				p.methods = append(p.methods, m)
			}
		}
	}
	return p.methods
}
