//go:build cuda && cgo && linux

package cudnn

import (
	"runtime"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A piece is the part of a call that goes to the card at once: some of its
// sequences, over a range of steps. It travels in cuDNN's packed layout, time-major
// with the longest sequence first, so padding is neither copied nor computed.
type piece struct {
	call       *rnn.Call
	rows       []int // the sequences, longest first; each is longer than start
	start, end int
}

// wholeCall leaves out empty sequences, on which cuDNN fails. rows is scratch space.
func wholeCall(call *rnn.Call, rows []int) piece {
	rows = rows[:0]
	for b := range call.Batch {
		rows = append(rows, b)
	}
	slices.SortStableFunc(rows, func(a, b int) int { return call.Length(b) - call.Length(a) })
	return piece{call, rows, 0, call.Steps}.trimmed()
}

func (p piece) trimmed() piece {
	for len(p.rows) > 0 && p.length(len(p.rows)-1) <= 0 {
		p.rows = p.rows[:len(p.rows)-1]
	}
	if len(p.rows) > 0 {
		p.end = p.start + p.length(0)
	}
	return p
}

func (p piece) length(i int) int { return min(p.call.Length(p.rows[i]), p.end) - p.start }

func (p piece) shape() shape { return shape{len(p.rows), p.end - p.start} }

func (p piece) ragged() bool { return p.length(len(p.rows)-1) != p.length(0) }

func (p piece) lengths() []int32 {
	lengths := make([]int32, len(p.rows))
	for i := range lengths {
		lengths[i] = int32(p.length(i))
	}
	return lengths
}

func (p piece) halveRows() (first, second piece) {
	first, second = p, p
	first.rows, second.rows = p.rows[:len(p.rows)/2], p.rows[len(p.rows)/2:]
	return first, second.trimmed()
}

func (p piece) halveSteps() (first, second piece) {
	first, second = p, p
	first.end = (p.start + p.end) / 2
	second.start = first.end
	return first, second.trimmed()
}

// One core copies more slowly than the bus, so large arrays get several.
const (
	elementsPerWorker = 48 << 10
	maxWorkers        = 8
)

// A mover copies between the card's order and the caller's.
type mover func(packed, callers []float32)

func pack(packed, callers []float32) {
	if len(callers) == 0 {
		clear(packed)
	}
	copy(packed, callers)
}

func unpack(packed, callers []float32) { copy(callers, packed) }

// moveSteps moves the piece's steps of a [batch, steps, width] array. firsts holds the
// packed index of each step's first sequence, and last the total.
func (p piece) moveSteps(move mover, packed, callers []float32, firsts []int) {
	if len(callers) == 0 { // a gradient that is not wanted
		return
	}
	steps := len(firsts) - 1
	workers := min(len(packed)/elementsPerWorker, steps, runtime.GOMAXPROCS(0), maxWorkers)
	if workers > 1 {
		share(steps, workers, func(t int) { p.moveStep(move, packed, callers, firsts, t) })
		return
	}
	for t := range steps {
		p.moveStep(move, packed, callers, firsts, t)
	}
}

func (p piece) moveStep(move mover, packed, callers []float32, firsts []int, t int) {
	width := len(packed) / firsts[len(firsts)-1]
	for i, b := range p.rows[:firsts[t+1]-firsts[t]] {
		move(packed[(firsts[t]+i)*width:][:width], callers[(b*p.call.Steps+p.start+t)*width:][:width])
	}
}

// moveState moves the piece's rows of a [directions, batch, width] array, which may be empty.
func (p piece) moveState(move mover, packed, callers []float32, width int) {
	if len(callers) == 0 {
		move(packed, nil)
		return
	}
	for direction := range len(callers) / (p.call.Batch * width) {
		for i, b := range p.rows {
			move(packed[(direction*len(p.rows)+i)*width:][:width], callers[(direction*p.call.Batch+b)*width:][:width])
		}
	}
}

// fillGaps writes what no piece does: zeros past each length of steps, and the
// state of empty sequences, which passes through.
func (r *resident) fillGaps(call *rnn.Call, steps []float32, from, to rnn.State) {
	for b, length := range call.Lengths {
		width := len(steps) / (call.Batch * call.Steps)
		clear(steps[(b*call.Steps+length)*width : (b+1)*call.Steps*width])
		if length > 0 {
			continue
		}
		for _, s := range r.segments {
			for k := s.first; k < s.first+s.Layers; k++ {
				passRow(to[k].H, from.Layer(k).H, b, call.Batch, s.Output())
				passRow(to[k].C, from.Layer(k).C, b, call.Batch, s.Hidden)
			}
		}
	}
}

func passRow(to, from []float32, b, batch, width int) {
	for at := b * width; at < len(to); at += batch * width {
		pack(to[at:][:width], from[min(at, len(from)):])
	}
}
