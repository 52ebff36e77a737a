//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
)

type shape struct{ batch, steps int }

// A plan holds the descriptors for batches of given lengths, and says where their
// arrays lie in the buffers. All inputs lie together and so do all outputs, so
// that each takes a single copy.
type plan struct {
	*resident
	lengths []int32
	firsts  []int // see [piece.moveSteps]

	input, output side
	lengthsAt     region
	stages        []stage
	staged        int    // elements that have a place on the host
	arrays        cursor // the end of the arrays, where scratch space starts
	owned         closers

	replay
}

// A side is the steps and the state that enter or leave the stack.
type side struct {
	all, steps region
	h, c       []region // by segment
}

// A stage is one segment's part of a plan.
type stage struct {
	pass cuda.Pass // only the descriptors are set
	x, y region
}

// errTooLarge marks a piece that cuDNN cannot take at once, whatever the card's memory.
var errTooLarge = errors.New("too large for one cuDNN call")

func (r *resident) newPlan(lengths []int32) (*plan, error) {
	if lengths[0] > cuda.MaxSteps {
		return nil, fmt.Errorf("%w, which takes at most %d steps; use shorter sequences, or the cpu backend", errTooLarge, cuda.MaxSteps)
	}
	p := &plan{resident: r, lengths: lengths, firsts: packedOffsets(lengths)}
	total := p.firsts[len(p.firsts)-1]
	for _, s := range r.segments {
		// cuDNN indexes its arrays, of which the gates' is usually the widest, with 32 bits.
		if total*max(s.Input, rnn.Gates*s.Directions()*s.Hidden) > rnn.MaxWeights {
			return nil, fmt.Errorf("%w, whose arrays hold under 2^31 values; use fewer or shorter sequences, or the cpu backend", errTooLarge)
		}
	}
	p.layOut(total)
	if err := p.describe(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func packedOffsets(lengths []int32) []int {
	firsts := make([]int, lengths[0]+1)
	rows := len(lengths)
	for t := range lengths[0] {
		for lengths[rows-1] <= t {
			rows--
		}
		firsts[t+1] = firsts[t] + rows
	}
	return firsts
}

// cellSteps is proportional to the kernels that the standard algorithm launches.
func (p *plan) cellSteps() int {
	cells := 0
	for _, s := range p.segments {
		cells += s.Layers * s.Directions()
	}
	return cells * int(p.lengths[0])
}

func (s *segment) width() int { return s.Directions() * s.Output() }

func (p *plan) layOut(total int) {
	layOutSide := func(start cursor, width int) side {
		s := side{steps: p.arrays.take(total * width)}
		for _, g := range p.segments {
			rows := g.Layers * g.Directions() * len(p.lengths)
			s.h, s.c = append(s.h, p.arrays.take(rows*g.Output())), append(s.c, p.arrays.take(rows*g.Hidden))
		}
		s.all = p.arrays.since(start)
		return s
	}
	top := len(p.segments) - 1
	p.lengthsAt = p.arrays.take(len(p.lengths))
	p.input = layOutSide(0, p.segments[0].Input)
	p.output = layOutSide(p.arrays, p.segments[top].width())
	p.staged = int(p.arrays)

	p.stages = make([]stage, len(p.segments))
	p.stages[0].x, p.stages[top].y = p.input.steps, p.output.steps
	for i := range top {
		p.stages[i].y = p.arrays.take(total * p.segments[i].width())
		p.stages[i+1].x = p.stages[i].y
	}
}

func (p *plan) describe() (err error) {
	for i, s := range p.segments {
		pass, cells := &p.stages[i].pass, s.Layers*s.Directions()
		if pass.X, err = cuda.NewSequences(p.lengths, s.Input, false); p.owned.keep(pass.X, err) != nil {
			return err
		}
		if pass.Y, err = cuda.NewSequences(p.lengths, s.width(), false); p.owned.keep(pass.Y, err) != nil {
			return err
		}
		if pass.H, err = cuda.NewTensor([3]int{cells, len(p.lengths), s.Output()}); p.owned.keep(pass.H, err) != nil {
			return err
		}
		if pass.C, err = cuda.NewTensor([3]int{cells, len(p.lengths), s.Hidden}); p.owned.keep(pass.C, err) != nil {
			return err
		}
	}
	return nil
}

// Close destroys the plan, which may be nil.
func (p *plan) Close() error {
	if p == nil {
		return nil
	}
	return errors.Join(p.graph.Close(), p.owned.Close())
}

// scratch is the room that a method needs beyond a plan's arrays.
type scratch struct {
	method   *method
	work     region
	reserves []region // by segment; empty unless training
	end      cursor
}

func (p *plan) scratchFor(m *method, training bool) (scratch, error) {
	s, largest := scratch{method: m, end: p.arrays}, 0
	for i, lstm := range m.lstms {
		work, reserve, err := lstm.TempSizes(p.stages[i].pass.X, training)
		if err != nil {
			return scratch{}, err
		}
		if largest = max(largest, work); training {
			s.reserves = append(s.reserves, s.end.take(reserve))
		}
	}
	s.work = s.end.take(largest)
	return s, nil
}

func (p *plan) pass(b *buffers, s *scratch, i int) cuda.Pass {
	pass := p.stages[i].pass
	pass.LSTM, pass.Weights = s.method.lstms[i], p.segments[i].weights
	pass.Lengths, pass.Work = b.onDevice(p.lengthsAt), b.onDevice(s.work)
	if s.reserves != nil {
		pass.Reserve = b.onDevice(s.reserves[i])
	}
	return pass
}

func (p *plan) arraysOf(b *buffers, i int) cuda.Arrays {
	return cuda.Arrays{
		X: b.onDevice(p.stages[i].x), InitialH: b.onDevice(p.input.h[i]), InitialC: b.onDevice(p.input.c[i]),
		Y: b.onDevice(p.stages[i].y), FinalH: b.onDevice(p.output.h[i]), FinalC: b.onDevice(p.output.c[i]),
	}
}

// enqueueForward takes the staged input through every segment, to the staged output.
func (p *plan) enqueueForward(b *buffers, s *scratch) error {
	if err := b.upload(p.card.stream, p.input.all); err != nil {
		return err
	}
	for i := range p.stages {
		pass := p.pass(b, s, i)
		if err := pass.Forward(p.arraysOf(b, i)); err != nil {
			return err
		}
	}
	return b.download(p.card.stream, p.output.all)
}

func (p *plan) stageLengths(b *buffers) { copy(b.onHost(p.lengthsAt).Int32s(), p.lengths) }

// move copies a piece between the caller's arrays and one side of the host buffer.
func (p *plan) move(move mover, b *buffers, at *side, part piece, steps []float32, state rnn.State) {
	part.moveSteps(move, b.onHost(at.steps), steps, p.firsts)
	for i, s := range p.segments {
		h, c := b.onHost(at.h[i]), b.onHost(at.c[i])
		for k := range s.Layers {
			layer, nh, nc := state.Layer(s.first+k), len(h)/s.Layers, len(c)/s.Layers
			part.moveState(move, h[k*nh:][:nh], layer.H, s.Output())
			part.moveState(move, c[k*nc:][:nc], layer.C, s.Hidden)
		}
	}
}
