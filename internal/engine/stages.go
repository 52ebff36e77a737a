package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A stage computes a layer, or a few that are faster together.
type stage struct {
	// run computes y [batch, steps, width] from the flow, and updates the flow's mask.
	// What lies past a length is arbitrary, in both.
	run   func(ctx context.Context, f *flow, y []float32) error
	width int
	steps int // if not 0, each sequence leaves with this many steps and no mask

	needsLaterSteps bool
}

func (s stage) outputSize(f *flow) int { return f.Batch * cmp.Or(s.steps, f.Steps) * s.width }

// A flow is a batch on its way through the stages, and the memory for that. A vector
// is a sequence of one step.
type flow struct {
	Call         // X, Steps and Lengths are those of the present stage's input
	width int    // of X
	mask  []bool // [Batch, Steps], true where masked; empty if there is no mask

	between [2][]float32 // what the stages write, in turn
	rows    []int
	compact rnn.Call // the steps that are not masked
	window  window
}

// advance makes y, the output of s, the input of the next stage.
func (f *flow) advance(s stage, y []float32) {
	if f.X, f.width = y, s.width; s.steps > 0 {
		f.Steps, f.Lengths, f.mask = s.steps, nil, f.mask[:0]
	}
}

// clearPadding zeroes what lies past the lengths in an array shaped like X.
func (f *flow) clearPadding(values []float32) {
	for b, length := range f.Lengths {
		clear(row(values, b, f.Steps*f.width)[length*f.width:])
	}
}

// valid returns the steps of sequence b, within its length, in an array [Batch, Steps, width].
func (f *flow) valid(values []float32, b, width int) []float32 {
	return values[b*f.Steps*width:][:f.Length(b)*width]
}

// validRows lists the steps within the lengths, as rows of an array [Batch*Steps, width].
func (f *flow) validRows() []int {
	f.rows = slices.Grow(f.rows[:0], f.Batch*f.Steps)
	for b := range f.Batch {
		for t := range f.Length(b) {
			f.rows = append(f.rows, b*f.Steps+t)
		}
	}
	return f.rows
}

func (f *flow) unmask() {
	f.mask = spare.Resize(f.mask, f.Batch*f.Steps)
	clear(f.mask)
}

func row(values []float32, i, width int) []float32 { return values[i*width:][:width] }

// plain makes a stage of a function that cannot fail.
func plain(width, steps int, run func(f *flow, y []float32)) stage {
	return stage{run: func(ctx context.Context, f *flow, y []float32) error {
		run(f, y)
		return ctx.Err()
	}, width: width, steps: steps}
}

func embed(l rnn.Embedding, table []float32) stage {
	l.Table = table
	return plain(l.Size, 0, func(f *flow, y []float32) {
		if l.MaskZero {
			f.unmask()
		}
		for _, i := range f.validRows() {
			copy(row(y, i, l.Size), row(l.Table, f.IDs[i], l.Size))
			if l.MaskZero {
				f.mask[i] = f.IDs[i] == 0
			}
		}
	})
}

func mask(l rnn.Masking) stage {
	return plain(l.Size, 0, func(f *flow, y []float32) {
		f.unmask()
		for _, i := range f.validRows() {
			x := row(f.X, i, l.Size)
			if f.mask[i] = !slices.ContainsFunc(x, func(v float32) bool { return v != l.Value }); f.mask[i] {
				clear(row(y, i, l.Size))
			} else {
				copy(row(y, i, l.Size), x)
			}
		}
	})
}

func multiply(dense func(ctx context.Context, x, y []float32, rows []int) error, width int) stage {
	return stage{width: width, run: func(ctx context.Context, f *flow, y []float32) error {
		return dense(ctx, f.X, y, f.validRows())
	}}
}

func activate(host *cpu.Backend, l rnn.Activate) stage {
	return plain(l.Size, 0, func(f *flow, y []float32) {
		for b := range f.Batch {
			values := f.valid(y, b, l.Size)
			copy(values, f.valid(f.X, b, l.Size))
			host.Activate(l.Activation, values, l.Size)
		}
	})
}

func last(size int) stage {
	return plain(size, 1, func(f *flow, y []float32) {
		for b := range f.Batch {
			copy(row(y, b, size), row(f.X, b*f.Steps+f.Length(b)-1, size))
		}
	})
}

// final reads the state of LSTM k.
func final(k, directions, size int) stage {
	return plain(size, 1, func(f *flow, y []float32) {
		for b := range f.Batch {
			for d := range directions {
				copy(row(y, b*directions+d, size/directions), row(f.Final[k].H, d*f.Batch+b, size/directions))
			}
		}
	})
}

func repeat(l rnn.Repeat) stage {
	return plain(l.Size, l.Steps, func(f *flow, y []float32) {
		for i := range f.Batch * l.Steps {
			copy(row(y, i, l.Size), row(f.X, i/l.Steps, l.Size))
		}
	})
}

func reverse(size int) stage {
	s := plain(size, 0, func(f *flow, y []float32) {
		f.reverse(y, f.X)
		for b := 0; b < f.Batch && len(f.mask) > 0; b++ {
			slices.Reverse(f.mask[b*f.Steps:][:f.Length(b)])
		}
	})
	s.needsLaterSteps = true
	return s
}

// reverse copies an array shaped like X, with each sequence backwards.
func (f *flow) reverse(dst, src []float32) {
	for b := range f.Batch {
		first, length := b*f.Steps, f.Length(b)
		for t := range length {
			copy(row(dst, first+t, f.width), row(src, first+length-1-t, f.width))
		}
	}
}

func mergeScale(mode rnn.MergeMode) float32 { return pick(mode == rnn.Average, 0.5, 1) }

func merge(l rnn.Merge) stage {
	scale := mergeScale(l.Mode)
	return plain(l.Size, 0, func(f *flow, y []float32) {
		for _, i := range f.validRows() {
			merged, first, second := row(y, i, l.Size), row(f.X, 2*i, l.Size), row(f.X, 2*i+1, l.Size)
			if l.Mode == rnn.Product {
				for u := range merged {
					merged[u] = first[u] * second[u]
				}
				continue
			}
			for u := range merged {
				merged[u] = (first[u] + second[u]) * scale
			}
		}
	})
}
