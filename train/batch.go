package train

import (
	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A batch is the input of one pass: a window of time in some sequences of a dataset.
// The targets stay where they are.
type batch struct {
	lstmrt.Input
	scored []pair
	more   bool // some sequence goes on after the window

	own lstmrt.Input // the memory for copies, while Input may be the data itself
}

// A pair is a row of the output, and the row of the targets that it is held against.
type pair struct{ output, target int }

// takeAll copies nothing.
func (b *batch) takeAll(d *dataset) {
	b.Input, b.scored, b.more = d.Input, b.scored[:0], false
	for sequence := range d.Batch {
		b.score(d, sequence, sequence, 0)
	}
}

// take copies the window that starts at a time step, from the state carried if that is not the first.
func (b *batch) take(d *dataset, sequences []int, time, window int, carried rnn.State) {
	steps := d.longest(sequences) - time
	if b.more = window > 0 && steps > window; b.more {
		steps = window
	}
	in := &b.own
	in.Batch, in.Steps, in.Lengths = len(sequences), steps, in.Lengths[:0]
	in.X, in.IDs = in.X[:0], in.IDs[:0]
	if len(d.IDs) > 0 {
		in.IDs = gather(in.IDs, d.IDs, d, sequences, time, steps)
	} else {
		in.X = gather(in.X, d.X, d, sequences, time, steps)
	}
	if len(d.Lengths) > 0 {
		for _, sequence := range sequences {
			// A sequence that has ended takes a step of zeros, which is not scored.
			in.Lengths = append(in.Lengths, min(max(d.length(sequence)-time, 1), steps))
		}
	}
	if in.State = in.State[:0]; time == 0 && len(d.State) > 0 {
		in.State = gatherState(in.State, d, sequences)
	}
	if b.Input, b.scored = *in, b.scored[:0]; time > 0 {
		b.State = carried
	}
	for row, sequence := range sequences {
		b.score(d, row, sequence, time)
	}
}

// score lists the targets that a sequence has in the window.
func (b *batch) score(d *dataset, row, sequence, time int) {
	left := d.end(sequence) - time
	if left < 1 {
		return
	}
	output, valid := row*d.net.OutputSteps(b.Steps), d.net.OutputSteps(min(left, b.Steps))
	target, _ := d.targetRows(sequence)
	if d.everyStep {
		for step := range valid {
			if !d.masked(sequence, time+step) {
				b.scored = append(b.scored, pair{output + step, target + time + step})
			}
		}
	} else if left <= b.Steps {
		b.scored = append(b.scored, pair{output + valid - 1, target})
	}
}

func (d *dataset) longest(sequences []int) int {
	longest := 0
	for _, sequence := range sequences {
		longest = max(longest, d.length(sequence))
	}
	return longest
}

// gather copies a window of the input, with zeros past each length.
func gather[T any](window, all []T, d *dataset, sequences []int, time, steps int) []T {
	size := steps * d.input
	window = spare.Resize(window, len(sequences)*size)
	for row, sequence := range sequences {
		valid := all[sequence*d.Steps*d.input:][:d.length(sequence)*d.input]
		into := window[row*size:][:size]
		clear(into[copy(into, valid[min(time*d.input, len(valid)):]):])
	}
	return window
}

func gatherState(state rnn.State, d *dataset, sequences []int) rnn.State {
	state = d.lstms.ResizeState(state, len(sequences))
	for k, l := range d.lstms {
		pick := func(into, all []float32, size int) {
			if len(all) == 0 {
				clear(into)
				return
			}
			for direction := range l.Cells {
				for _, sequence := range sequences {
					into = into[copy(into, all[(direction*d.Batch+sequence)*size:][:size]):]
				}
			}
		}
		pick(state[k].H, d.State[k].H, l.Cells[0].Output)
		pick(state[k].C, d.State[k].C, l.Cells[0].Hidden)
	}
	return state
}
