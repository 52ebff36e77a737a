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
	first, layers int // its part of the state

	// Of the top layer. What the others give at a masked step is never read.
	directions, width int
	zeroMasked        bool
}

func recur(program rnn.Program, stack rnn.Stack, first int) stage {
	top := stack[len(stack)-1]
	r := &recurrent{program, first, len(stack), len(top.Cells), top.OutputSize(), top.ZeroMasked}
	return stage{run: r.run, width: r.width}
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
	f.closeUp()
	call.Lengths, call.X, call.Y = c.Lengths, c.X, c.Y
	if err := r.program.Run(ctx, call); err != nil {
		return err
	}
	for b := range f.Batch {
		for d := range r.directions {
			r.spread(f, y, b, d)
		}
	}
	return nil
}

// closeUp moves the steps that are not masked to the front of each sequence, in f.compact.
func (f *flow) closeUp() {
	for b := range f.Batch {
		first, kept := b*f.Steps, 0
		for i := first; i < first+f.Length(b); i++ {
			if !f.mask[i] {
				copy(row(f.compact.X, first+kept, f.width), row(f.X, i, f.width))
				kept++
			}
		}
		f.compact.Lengths[b] = kept
	}
}

// spread puts one direction's outputs for sequence b back at their steps, and fills the masked ones.
func (r *recurrent) spread(f *flow, y []float32, b, direction int) {
	size := r.width / r.directions
	var filler []float32 // empty for zeros
	if h := f.Initial.Layer(r.first + r.layers - 1).H; len(h) > 0 && !r.zeroMasked {
		filler = row(h, direction*f.Batch+b, size)
	}
	to, from, stride := b*f.Steps, b*f.Steps, 1
	if direction == 1 {
		to, from, stride = to+f.Length(b)-1, from+f.compact.Lengths[b]-1, -1
	}
	for range f.Length(b) {
		out := row(y, to*r.directions+direction, size)
		if f.mask[to] {
			clear(out[copy(out, filler):])
		} else {
			copy(out, row(f.compact.Y, from*r.directions+direction, size))
			if from += stride; !r.zeroMasked {
				filler = out
			}
		}
		to += stride
	}
}

// layersOf cuts a call's states down to n layers.
func layersOf(call rnn.Call, first, n int) rnn.Call {
	if call.Final = call.Final[first:][:n]; len(call.Initial) > 0 {
		call.Initial = call.Initial[first:][:n]
	}
	return call
}
