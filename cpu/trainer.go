package cpu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A trainer is a program with a single workspace, whose passes keep a tape.
type trainer struct {
	*workspace
	outer     outer
	peepholes []float64 // the sums of a cell's peephole gradients

	given    rnn.Stack // during SetWeights
	packers  int       // the threads that share it
	packTask task

	latest  rnn.Call // the sizes of the latest Forward
	pending bool     // Backward may follow
}

// NewTrainer returns a trainer for any valid stack. Its results depend on the
// kernels, but not on the number of threads or on how they are scheduled.
func (b *Backend) NewTrainer(stack rnn.Stack) (rnn.Trainer, error) {
	if err := stack.Validate(); err != nil {
		return nil, err
	}
	t := &trainer{workspace: newWorkspace(newProgram(b, stack, false))}
	t.tape, t.packTask = newTape(t.program), t.packShare
	t.outer.init(b)
	return t, t.SetWeights(stack)
}

// SetWeights implements [rnn.Trainer].
func (t *trainer) SetWeights(stack rnn.Stack) error {
	if !t.shapedLike(stack) {
		return errors.New("the stack is not shaped like the one that the trainer was made for")
	}
	const packWork = 64 // packing a weight both ways takes about as long as this many multiply-adds
	threads := t.tuning.threadsFor(packWork*t.weights, t.threads)
	team := t.crew.hire(threads, t.procs, packWork*t.weights >= t.tuning.wakeWork)
	defer team.release()
	t.pending, t.given, t.packers = false, stack, team.size()
	defer func() { t.given = nil }()
	return team.do(t.packers, t.packTask)
}

func (t *trainer) packShare(share int) error {
	by := packer{t.kernels.lanes, share, t.packers}
	for k, l := range t.given {
		for d := range l.Cells {
			c, packed := &l.Cells[d], &t.layers[k].cells[d]
			packed.packMatrices(c, by)
			t.tape.cells[k][d].packTransposes(c, by)
			if share == 0 {
				packed.packRest(c, by.lanes)
			}
		}
	}
	return nil
}

func (t *trainer) shapedLike(stack rnn.Stack) bool {
	return slices.EqualFunc(t.layers, stack, func(packed layer, l *rnn.LSTM) bool {
		return l != nil && slices.EqualFunc(packed.cells, l.Cells, func(p cell, c rnn.Cell) bool { return p.shape == shapeOf(&c) }) &&
			packed.input == l.InputSize()
	})
}

// Forward implements [rnn.Trainer].
func (t *trainer) Forward(ctx context.Context, call rnn.Call) error {
	t.pending = false
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.check(&call); err != nil {
		return err
	}
	t.latest = rnn.Call{Batch: call.Batch, Steps: call.Steps, Lengths: append(t.latest.Lengths[:0], call.Lengths...)}
	t.tape.layOut(t.layers, &call)
	t.tape.unwinding = false
	t.begin(ctx, &call)
	defer t.end()
	err := t.runGroupsOf(t.weights)
	t.pending = err == nil
	return err
}

// Backward implements [rnn.Trainer].
func (t *trainer) Backward(ctx context.Context, g rnn.Gradients) error {
	if !t.pending {
		return errors.New("each backward pass needs a forward pass of its own, with the same weights")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The gradient of the state goes through the steps as the state does, from the other end.
	call := t.latest
	call.X, call.Y, call.Initial, call.Final = g.X, g.Y, g.Final, g.Initial
	if err := t.checkArrays(&call, len(g.X) > 0); err != nil {
		return fmt.Errorf("the gradients: %w", err)
	}
	if !t.shapedLike(g.Weights) {
		return errors.New("the gradients of the weights must be a clone of the stack")
	}
	t.pending, t.tape.unwinding = false, true
	t.begin(ctx, &call)
	defer t.end()
	for k := range slices.Backward(t.layers) {
		if err := t.backwardLayer(k, g.Weights[k]); err != nil {
			return err
		}
	}
	return nil
}

func (t *trainer) backwardLayer(k int, gradients *rnn.LSTM) error {
	l, tape := &t.layers[k], t.tape
	tape.layer = k
	if err := t.runGroupsOf(int64(len(l.cells) * len(l.cells[0].recurrentWeights))); err != nil {
		return err
	}
	dx := picked(tape.gradient, l.input, tape.rows)
	if k == 0 {
		dx = picked(t.call.X, l.input, tape.inCall)
		for b := range t.call.Batch {
			clearPadding(&t.call, t.call.X, b)
		}
	}
	for d := range l.cells {
		c, kept := &l.cells[d], &tape.cells[k][d]
		rows := picked(kept.data, kept.stride, tape.rows)
		if err := t.weightGradients(k, d, rows, &gradients.Cells[d]); err != nil {
			return err
		}
		if k > 0 || len(t.call.X) > 0 {
			shared := d > 0 && l.inputOffsets[d] == 0
			if err := kept.input.multiply(t.ctx, rows, dx.columns(l.inputOffsets[d], c.input), shared); err != nil {
				return err
			}
		}
	}
	return nil
}

// weightGradients sums over the rows of a cell's tape, once they are unwound.
func (t *trainer) weightGradients(k, direction int, rows matrix, to *rnn.Cell) error {
	l, tape := &t.layers[k], t.tape
	c, kept, before := &l.cells[direction], &tape.cells[k][direction], 2*direction-1
	x := picked(tape.values[k], l.input, tape.rows).columns(l.inputOffsets[direction], c.input)
	h := picked(tape.values[k+1], l.output, tape.rows).columns(direction*c.output, c.output)
	h.at += before * h.stride
	bias := to.Bias
	if len(bias) == 0 {
		bias = to.RecurrentBias
	}
	if err := t.outer.run(t.ctx, x, h, rows.columns(0, gates*c.hidden), to.Kernel, bias); err != nil {
		return err
	}
	copy(to.RecurrentBias, bias)
	if c.peepholes != nil {
		t.peepholeGradients(rows, before, to)
	}
	if c.projection == nil {
		return nil
	}
	return t.outer.run(t.ctx, rows.columns(kept.unprojected, c.hidden), matrix{}, rows.columns(kept.dProjected, c.output), to.Projection, nil)
}

// peepholeGradients is given where the row of the step before lies: -1 or 1.
func (t *trainer) peepholeGradients(rows matrix, before int, to *rnn.Cell) {
	n := to.Hidden
	t.peepholes = spare.Resize(t.peepholes, 3*n)
	clear(t.peepholes)
	input, forget, output := t.peepholes[:n], t.peepholes[n:][:n], t.peepholes[2*n:][:n]
	for r := range rows.height {
		block := func(step, which int) []float32 { return rows.data[rows.offset(r)+step*rows.stride+which*n:][:n] }
		di, df, do := block(0, rnn.InputGate), block(0, rnn.ForgetGate), block(0, rnn.OutputGate)
		old, c := block(before, stateBlock), block(0, stateBlock)
		for u := range n {
			input[u] += float64(di[u]) * float64(old[u])
			forget[u] += float64(df[u]) * float64(old[u])
			output[u] += float64(do[u]) * float64(c[u])
		}
	}
	for u := range n {
		to.InputPeephole[u], to.ForgetPeephole[u], to.OutputPeephole[u] = float32(input[u]), float32(forget[u]), float32(output[u])
	}
}
