//go:build cuda

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
)

// Timing and capturing each cost several calls, so they wait until a shape recurs.
const (
	callsBeforeTuning  = 2
	callsBeforeCapture = 3
)

// Where a step of one cell takes busyStep, the card is busy and no other method gains
// much. Trying them all would only hold up the call, unless that is a quickCall.
const busyStep = 100 * time.Microsecond

var quickCall = 5 * time.Millisecond

// agreement is how far another method's results may lie from the standard algorithm's.
const agreement = 1e-5

var persistentAlgorithms = []cuda.Algorithm{cuda.PersistSmall, cuda.PersistStatic}

// A choice holds the fastest methods for one batch size and for lengths within a factor of two.
type choice struct {
	calls    int
	direct   *method // launched kernel by kernel
	replayed *method // from a graph; nil if no graph works
	owned    closers
}

// prepare settles how the plan runs next. It may overwrite the shared buffers.
func (p *Program) prepare(plan *plan, part piece) error {
	if part.ragged() {
		return plan.use(p.standard)
	}
	if plan.moves != p.card.shared.moves {
		plan.uses = 0
	}
	if plan.uses > callsBeforeCapture {
		return nil
	}
	if err := p.choose(plan, p.choiceFor(part.shape())); err != nil {
		plan.uses = 0
		return err
	}
	plan.uses, plan.moves = plan.uses+1, p.card.shared.moves
	return nil
}

func (p *Program) choiceFor(s shape) *choice {
	class := shape{s.batch, bits.Len(uint(s.steps - 1))}
	if p.choices[class] == nil {
		p.choices[class] = &choice{direct: p.standard}
	}
	return p.choices[class]
}

func (p *Program) choose(plan *plan, c *choice) error {
	if c.calls++; c.calls == callsBeforeTuning+1 {
		if err := p.tune(c, plan); err != nil {
			return err
		}
	}
	var err error
	if plan.uses == callsBeforeCapture && c.replayed != nil {
		err = plan.useCheckedGraph(c.replayed)
	} else {
		err = plan.use(c.direct)
	}
	if dispensable(err) {
		return plan.use(p.standard)
	}
	return err
}

// dispensable reports a failure that only rules out the method that was tried.
func dispensable(err error) bool { return err != nil && !errors.Is(err, cuda.ErrFatal) }

func (p *Program) tune(c *choice, plan *plan) error {
	if p.options.NoTuning && p.options.NoGraphs {
		return nil
	}
	want, err := plan.standardResult()
	if err != nil {
		return err
	}
	if took, err := plan.time(); err != nil || took > max(quickCall, time.Duration(plan.cellSteps())*busyStep) {
		return err
	}
	methods := []*method{p.standard}
	if !p.options.NoTuning {
		for _, algorithm := range persistentAlgorithms {
			if m, err := p.newMethod(algorithm, len(plan.lengths)); c.owned.keep(m, err) == nil {
				methods = append(methods, m)
			}
		}
	}
	direct, err := plan.fastest(p.ctx, methods, false, want)
	if direct != nil {
		c.direct = direct
	}
	if err == nil && !p.options.NoGraphs {
		c.replayed, err = plan.fastest(p.ctx, methods, true, want)
	}
	return err
}

// fastest returns the fastest method that gives the wanted result, or nil.
func (p *plan) fastest(ctx context.Context, methods []*method, graph bool, want []float32) (winner *method, _ error) {
	best := time.Duration(math.MaxInt64)
	for _, m := range methods {
		if err := ctx.Err(); err != nil {
			return winner, err
		}
		var took time.Duration
		err := p.try(m, graph, want)
		if err == nil {
			took, err = p.time()
		}
		if err == nil && took < best {
			winner, best = m, took
		} else if errors.Is(err, cuda.ErrFatal) {
			return nil, err
		}
	}
	return winner, nil
}

func (p *plan) useCheckedGraph(m *method) error {
	want, err := p.standardResult()
	if err != nil {
		return err
	}
	return p.try(m, true, want)
}

func (p *plan) standardResult() ([]float32, error) {
	if err := p.use(p.standard); err != nil {
		return nil, err
	}
	return p.probe()
}

// try switches to a method and checks its result.
func (p *plan) try(m *method, graph bool, want []float32) error {
	err := p.use(m)
	if err == nil && graph {
		err = p.capture()
	}
	if err != nil {
		return err
	}
	got, err := p.probe()
	if err != nil {
		return err
	}
	if d := rnn.Distance(got, want); d > agreement {
		return fmt.Errorf("the %v algorithm is off the standard one by %g", m.algorithm, d)
	}
	return nil
}

// probe runs a fixed random input, and returns all the results.
func (p *plan) probe() ([]float32, error) {
	b, rng := &p.card.shared, rand.New(rand.NewPCG(1, 1))
	for i := range b.onHost(p.input.all) {
		b.host[i] = 2*rng.Float32() - 1
	}
	p.stageLengths(b)
	// An earlier method's results must not pass for this one's.
	const nan = 0xff
	clear(b.onHost(p.output.all))
	if err := p.card.stream.Fill(b.onDevice(p.output.all), nan); err != nil {
		return nil, err
	}
	if err := p.launch(); err != nil {
		return nil, err
	}
	var results []float32
	for _, r := range slices.Concat([]region{p.output.steps}, p.output.h, p.output.c) {
		results = append(results, b.onHost(r)...)
	}
	return results, nil
}

// time is the best of a few launches, and of fewer if they are long.
func (p *plan) time() (time.Duration, error) {
	best, begin := time.Duration(math.MaxInt64), time.Now()
	for i := 0; i < 10 && time.Since(begin) < 5*time.Millisecond; i++ {
		start := time.Now()
		if err := p.launch(); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start))
	}
	return best, nil
}
