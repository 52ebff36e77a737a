//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"slices"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
)

// A call past either limit goes in pieces, so that it neither pins much memory
// nor keeps the card from its context, or from a display's watchdog, for long.
const (
	maxStaged     = 64 << 20 // elements
	maxPieceSteps = 1024
)

// runSplitting halves a piece until it fits.
func (p *Program) runSplitting(part piece) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	s := part.shape()
	bySteps := s.steps > 1 && !slices.ContainsFunc(p.segments, func(s segment) bool { return s.Bidirectional })
	divisible, tooLong := bySteps || s.batch > 1, bySteps && s.steps > maxPieceSteps
	steps, state := p.stagedForOne(s.steps)
	if !divisible || !tooLong && s.batch*(steps+state) <= maxStaged {
		err := p.runPiece(part)
		if !divisible || !dispensable(err) || !errors.Is(err, cuda.ErrOutOfMemory) && !errors.Is(err, errTooLarge) {
			return outOfMemory(err, "free some, since one sequence does not fit, or use the cpu backend")
		}
	}
	// Halving the steps keeps the batch wide, which is what a GPU is good at.
	first, second := part.halveRows()
	if tooLong || s.batch == 1 || bySteps && steps > 4*state {
		first, second = part.halveSteps()
	}
	if err := p.runSplitting(first); err != nil {
		return err
	}
	return p.runSplitting(second)
}

// stagedForOne counts the elements that cross the bus for one sequence.
func (p *Program) stagedForOne(length int) (steps, state int) {
	for _, s := range p.segments {
		state += 2 * s.Layers * s.Directions() * (s.Output() + s.Hidden)
	}
	return length * (p.segments[0].Input + p.segments[len(p.segments)-1].width()), state
}
