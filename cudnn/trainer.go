//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// A Trainer implements [rnn.Trainer]. A batch must fit on the card whole.
type Trainer struct {
	resident

	// Each gradient lies at the offset that its value has in the other buffers.
	values, gradients buffers
	weightGradients   buffers

	plan    *plan
	scratch scratch
	call    rnn.Call // the sizes of the latest Forward
	whole   piece
	pending bool // Backward may follow
}

// SetWeights implements [rnn.Trainer].
func (t *Trainer) SetWeights(stack rnn.Stack) error {
	if top := t.segments[len(t.segments)-1]; len(stack) != top.first+top.Layers {
		return fmt.Errorf("got %d layers, but the trainer has %d", len(stack), top.first+top.Layers)
	}
	opaque, err := t.toOpaque(stack)
	if err != nil {
		return err
	}
	return t.SetOpaque(opaque)
}

// SetOpaque replaces the weights on the card, given one buffer for each of the
// layouts. It ends the chance to differentiate an earlier Forward.
func (t *Trainer) SetOpaque(opaque [][]float32) error {
	t.pending = false
	return t.resident.SetOpaque(opaque)
}

// Forward implements [rnn.Trainer].
func (t *Trainer) Forward(ctx context.Context, call rnn.Call) error {
	t.call = rnn.Call{Batch: call.Batch, Steps: call.Steps, Lengths: slices.Clone(call.Lengths)}
	t.whole = wholeCall(&t.call, t.whole.rows)
	t.fillGaps(&call, call.Y, call.Initial, call.Final)
	err := t.do(ctx, func() error { return t.forward(&call) })
	t.pending = err == nil
	return err
}

func (t *Trainer) forward(call *rnn.Call) (err error) {
	if len(t.whole.rows) == 0 {
		return nil
	}
	if t.plan, err = t.replan(t.plan, t.whole.lengths()); err != nil {
		return err
	}
	p := t.plan
	if t.scratch, err = p.scratchFor(t.standard, true); err != nil {
		return err
	}
	if err := t.grow(&t.values, p.staged, int(t.scratch.end)); err != nil {
		return err
	}
	p.stageLengths(&t.values)
	p.move(pack, &t.values, &p.input, t.whole, call.X, call.Initial)
	if err := t.card.finish(p.enqueueForward(&t.values, &t.scratch)); err != nil {
		return err
	}
	p.move(unpack, &t.values, &p.output, t.whole, call.Y, call.Final)
	return nil
}

// Backward implements [rnn.Trainer].
func (t *Trainer) Backward(ctx context.Context, g rnn.Gradients) error {
	if !t.pending {
		return errors.New("each backward pass needs a forward pass of its own, with the same weights")
	}
	t.pending = false
	t.fillGaps(&t.call, g.X, g.Final, g.Initial)
	return t.do(ctx, func() error { return t.backward(&g) })
}

func (t *Trainer) backward(g *rnn.Gradients) error {
	var size cursor
	weights := make([]region, len(t.segments))
	for i, s := range t.segments {
		weights[i] = size.take(s.weights.Len)
	}
	if err := t.grow(&t.weightGradients, int(size), int(size)); err != nil {
		return err
	}
	if p := t.plan; len(t.whole.rows) == 0 {
		clear(t.weightGradients.host)
	} else {
		if err := t.grow(&t.gradients, p.staged, int(p.arrays)); err != nil {
			return err
		}
		p.move(pack, &t.gradients, &p.output, t.whole, g.Y, g.Final)
		if err := t.card.finish(t.enqueueBackward(weights, size.since(0))); err != nil {
			return err
		}
		p.move(unpack, &t.gradients, &p.input, t.whole, g.X, g.Initial)
	}
	for i, s := range t.segments {
		portable, err := saveable.FromOpaque(s.Layout, "", t.weightGradients.onHost(weights[i]))
		if err != nil {
			return err
		}
		copyGradients(s.layersOf(g.Weights), portable)
	}
	return nil
}

func (t *Trainer) enqueueBackward(weights []region, all region) error {
	p, stream := t.plan, t.card.stream
	// cuDNN only adds to the weights' gradients.
	if err := errors.Join(stream.Fill(t.weightGradients.onDevice(all), 0), t.gradients.upload(stream, p.output.all)); err != nil {
		return err
	}
	for i := range slices.Backward(p.stages) {
		pass := p.pass(&t.values, &t.scratch, i)
		if err := pass.Backward(p.arraysOf(&t.values, i), p.arraysOf(&t.gradients, i), t.weightGradients.onDevice(weights[i])); err != nil {
			return err
		}
	}
	return errors.Join(t.gradients.download(stream, p.input.all), t.weightGradients.download(stream, all))
}

// copyGradients keeps the gradients of the arrays that the stack has. cuDNN's
// form always has two biases, and input weights for both directions below.
func copyGradients(to, from rnn.Stack) {
	for k, layer := range to {
		for direction := range layer.Cells {
			dst, src := &layer.Cells[direction], &from[k].Cells[direction]
			units := rnn.Gates * dst.Hidden
			copy(dst.Kernel[:dst.Input*units], src.Kernel[layer.InputOffset(direction)*units:])
			copy(dst.Kernel[dst.Input*units:], src.Kernel[src.Input*units:])
			copy(dst.Bias, src.Bias)
			copy(dst.RecurrentBias, src.RecurrentBias)
			copy(dst.Projection, src.Projection)
		}
	}
}

// grow makes room in one of the trainer's buffers.
func (t *Trainer) grow(b *buffers, host, device int) error {
	return outOfMemory(t.card.reclaiming(func() error { return b.grow(host, device) }), "train on fewer or shorter sequences at a time")
}

func (t *Trainer) closeBuffers() error {
	return errors.Join(t.plan.Close(), t.values.Close(), t.gradients.Close(), t.weightGradients.Close())
}
