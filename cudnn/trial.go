//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
)

// agreement is how far another method's results may lie from the standard algorithm's.
const agreement = 1e-5

// fastest returns the fastest method that gives the wanted result, or nil.
func (p *plan) fastest(ctx context.Context, methods []*method, graph bool, want []float32) (winner *method, _ error) {
	best := time.Duration(math.MaxInt64)
	for _, m := range methods {
		if err := ctx.Err(); err != nil {
			return nil, err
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
