package engine

import (
	"context"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A recurrent is the stage for a run of LSTM layers. Backends know only lengths, so
// it closes up the steps that are not masked, and spreads their outputs out again.
type recurrent struct {
	program       rnn.Program
	first, layers int  // its part of the state
	twoWay        bool // any of its layers is

	// Of the top layer. What the others give at a masked step is never read.
	directions, width int
	zeroMasked        bool
}

func recur(program rnn.Program, stack rnn.Stack, first int) *recurrent {
	top := stack[len(stack)-1]
	twoWay := slices.ContainsFunc(stack, func(l *rnn.LSTM) bool { return len(l.Cells) > 1 })
	return &recurrent{program, first, len(stack), twoWay, len(top.Cells), top.OutputSize(), top.ZeroMasked}
}

func (r *recurrent) stage() stage {
	return stage{run: r.run, width: r.width, needsLaterSteps: r.twoWay}
}

func (r *recurrent) run(ctx context.Context, f *flow, y []float32) error {
	call := layersOf(f.Call.Call, r.first, r.layers)
	call.Y = y
	if len(f.mask) == 0 {
		return r.program.Run(ctx, call)
	}
	// Room for any mask, so that no later call of this size allocates.
	c, rows := &f.compact, f.Batch*f.Steps
	c.X, c.Y, c.Lengths = spare.Resize(c.X, rows*f.width), spare.Resize(c.Y, rows*r.width), spare.Resize(c.Lengths, f.Batch)
	if !slices.Contains(f.mask, true) {
		return r.program.Run(ctx, call)
	}
	f.closeUp(f.X, c.X, func(step, compact []float32) { copy(compact, step) })
	call.Lengths, call.X, call.Y = c.Lengths, c.X, c.Y
	if err := r.program.Run(ctx, call); err != nil {
		return err
	}
	r.spread(f, y)
	return nil
}

// closeUp visits each step of x that is not masked, with its place at the front of its
// sequence in compact, and counts them in f.compact.Lengths.
func (f *flow) closeUp(x, compact []float32, visit func(step, compact []float32)) {
	for b := range f.Batch {
		first, kept := b*f.Steps, 0
		for i := first; i < first+f.Length(b); i++ {
			if !f.mask[i] {
				visit(row(x, i, f.width), row(compact, first+kept, f.width))
				kept++
			}
		}
		f.compact.Lengths[b] = kept
	}
}

// spread puts the compact outputs back at their steps, and fills the masked ones.
func (r *recurrent) spread(f *flow, y []float32) {
	r.pair(f, y, f.compact.Y, f.Initial.Layer(r.first+r.layers-1).H, func(out, source []float32) {
		clear(out[copy(out, source):])
	})
}

// pair visits each direction's part of each valid step of y, with the part of compact or
// initial that it repeats. That is empty for zeros. The arrays are shaped like the output,
// f.compact.Y and the top layer's initial h.
func (r *recurrent) pair(f *flow, y, compact, initial []float32, visit func(out, source []float32)) {
	size := r.width / r.directions
	for b := range f.Batch {
		for d := range r.directions {
			var latest []float32
			if len(initial) > 0 {
				latest = row(initial, d*f.Batch+b, size)
			}
			to, from, stride := b*f.Steps, b*f.Steps, 1
			if d == 1 {
				to, from, stride = to+f.Length(b)-1, from+f.compact.Lengths[b]-1, -1
			}
			for range f.Length(b) {
				if !f.mask[to] {
					latest, from = row(compact, from*r.directions+d, size), from+stride
				} else if r.zeroMasked {
					latest = nil
				}
				visit(row(y, to*r.directions+d, size), latest)
				to += stride
			}
		}
	}
}

// layersOf cuts a call's states down to n layers.
func layersOf(call rnn.Call, first, n int) rnn.Call {
	if call.Final = call.Final[first:][:n]; len(call.Initial) > 0 {
		call.Initial = call.Initial[first:][:n]
	}
	return call
}
