package engine

import (
	"context"
	"slices"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// add adds values to sums, unless those are empty.
func add(sums, values []float32) {
	for i, v := range values[:len(sums)] {
		sums[i] += v
	}
}

// plainBack makes a backward of a function that cannot fail.
func plainBack(back func(f *flow, dy, dx []float32)) backward {
	return func(ctx context.Context, f *flow, _, dy, dx []float32) error {
		back(f, dy, dx)
		return ctx.Err()
	}
}

// compactGradients are those of the steps that are not masked, and what masked steps pass to the initial h.
type compactGradients struct{ x, y, h []float32 }

func (t *Tape) recurBack(r *recurrent, trainer rnn.Trainer) backward {
	k, c := r.first, &t.compact
	return func(ctx context.Context, f *flow, _, dy, dx []float32) error {
		g := rnn.Gradients{Y: dy, Final: t.dFinal[k:][:1], X: dx, Initial: t.dInitial[k:][:1], Weights: t.lstms[k:][:1]}
		if len(f.mask) > 0 {
			c.x, c.y, c.h = spare.Resize(c.x, len(dx)), spare.Resize(c.y, len(dy)), spare.Resize(c.h, len(g.Initial[0].H))
		}
		if !slices.Contains(f.mask, true) {
			return trainer.Backward(ctx, g)
		}
		clear(c.y)
		clear(c.h)
		r.pair(f, dy, c.y, c.h, func(out, source []float32) { add(source, out) })
		g.X, g.Y = c.x, c.y
		if err := trainer.Backward(ctx, g); err != nil {
			return err
		}
		add(g.Initial[0].H, c.h)
		if clear(dx); len(dx) > 0 {
			f.closeUp(dx, c.x, func(step, compact []float32) { copy(step, compact) })
		}
		return nil
	}
}

func multiplyBack(dense *cpu.DenseTrainer, gradients *rnn.Dense) backward {
	return func(ctx context.Context, f *flow, _, dy, dx []float32) error {
		return dense.Backward(ctx, f.X, dy, dx, f.validRows(), gradients)
	}
}

func embedBack(gradients *rnn.Embedding) backward {
	return plainBack(func(f *flow, dy, _ []float32) {
		clear(gradients.Table)
		for _, i := range f.validRows() {
			add(row(gradients.Table, f.IDs[i], gradients.Size), row(dy, i, gradients.Size))
		}
	})
}

// weightlessBack is the backward of what [weightless] gives.
func (t *Tape) weightlessBack(layer rnn.Layer, host *cpu.Backend) backward {
	switch l := layer.(type) {
	case *rnn.Masking:
		return plainBack(maskBack)
	case *rnn.Activate:
		return activateBack(host, l.Activation)
	case *rnn.Last:
		return plainBack(lastBack)
	case *rnn.Final:
		return t.finalBack(len(t.lstms) - 1)
	case *rnn.Repeat:
		return repeatBack(l.Steps)
	case *rnn.Reverse:
		return plainBack(func(f *flow, dy, dx []float32) { f.reverse(dx, dy) })
	case *rnn.Merge:
		return mergeBack(*l)
	}
	return nil
}

func maskBack(f *flow, dy, dx []float32) {
	for _, i := range f.validRows() {
		if f.mask[i] {
			clear(row(dx, i, f.width))
		} else {
			copy(row(dx, i, f.width), row(dy, i, f.width))
		}
	}
}

func lastBack(f *flow, dy, dx []float32) {
	clear(dx)
	for b := range f.Batch {
		copy(row(dx, b*f.Steps+f.Length(b)-1, f.width), row(dy, b, f.width))
	}
}

// finalBack passes the gradient to the state of LSTM k.
func (t *Tape) finalBack(k int) backward {
	directions := len(t.lstms[k].Cells)
	return plainBack(func(f *flow, dy, dx []float32) {
		clear(dx)
		for b := range f.Batch {
			for d := range directions {
				add(row(t.dFinal[k].H, d*f.Batch+b, f.width/directions), row(dy, b*directions+d, f.width/directions))
			}
		}
	})
}

func repeatBack(steps int) backward {
	return plainBack(func(f *flow, dy, dx []float32) {
		clear(dx)
		for i := range f.Batch * steps {
			add(row(dx, i/steps, f.width), row(dy, i, f.width))
		}
	})
}

func mergeBack(l rnn.Merge) backward {
	scale := mergeScale(l.Mode)
	return plainBack(func(f *flow, dy, dx []float32) {
		for _, i := range f.validRows() {
			first, second := row(f.X, 2*i, l.Size), row(f.X, 2*i+1, l.Size)
			dFirst, dSecond := row(dx, 2*i, l.Size), row(dx, 2*i+1, l.Size)
			for u, d := range row(dy, i, l.Size) {
				if l.Mode == rnn.Product {
					dFirst[u], dSecond[u] = d*second[u], d*first[u]
				} else {
					dFirst[u], dSecond[u] = d*scale, d*scale
				}
			}
		}
	})
}
