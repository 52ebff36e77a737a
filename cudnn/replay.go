//go:build cuda && cgo && linux

package cudnn

import "github.com/lstmrt/lstmrt/cudnn/internal/cuda"

// replay is how a program currently runs a plan on the card's shared buffers.
type replay struct {
	choice  *choice // nil for unequal lengths, which only the standard algorithm takes
	scratch scratch
	graph   *cuda.Graph // nil to launch the kernels one by one
	moves   int         // of the buffers, when the plan last ran
	uses    int         // since then
	settled bool        // nothing more is to be tried
	lastUse int
}

// use switches to a method, without a graph, and makes room for it.
func (p *plan) use(m *method) error {
	err := p.graph.Close()
	if p.graph = nil; err == nil && p.scratch.method != m {
		p.scratch, err = p.scratchFor(m, false)
	}
	if err != nil {
		return err
	}
	return p.card.shared.grow(p.staged, int(p.scratch.end))
}

// capture records the current method, copies included, as a graph.
func (p *plan) capture() (err error) {
	p.graph, err = p.card.stream.Capture(p.enqueue)
	return err
}

func (p *plan) enqueue() error { return p.enqueueForward(&p.card.shared, &p.scratch) }

// launch turns the staged input into the staged output.
func (p *plan) launch() error {
	if p.graph != nil {
		return p.card.finish(p.card.stream.Launch(p.graph))
	}
	return p.card.finish(p.enqueue())
}
