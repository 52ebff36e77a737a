package cpu

import (
	"context"
	"fmt"

	"github.com/lstmrt/lstmrt/rnn"
)

// A DenseTrainer computes an [rnn.Dense] and its gradients. One goroutine owns it.
// Its results do not depend on the number of threads.
type DenseTrainer struct {
	forward    Dense
	transposed Dense // takes the gradient of y to that of x
	outer      outer
}

// NewDenseTrainer packs a layer of a valid network.
func (b *Backend) NewDenseTrainer(l *rnn.Dense) *DenseTrainer {
	t := new(DenseTrainer)
	t.forward.initOrdered(b, l.Input, l.Output)
	t.transposed.initOrdered(b, l.Output, l.Input)
	t.outer.init(b)
	t.pack(l)
	return t
}

// SetWeights takes new values from a layer shaped like the first.
func (t *DenseTrainer) SetWeights(l *rnn.Dense) error {
	if err := t.checkShape(l); err != nil {
		return err
	}
	t.pack(l)
	return nil
}

func (t *DenseTrainer) pack(l *rnn.Dense) {
	t.forward.pack(l, solePacker(t.outer.kernels.lanes))
	solePacker(t.outer.kernels.lanes).packTransposed(t.transposed.weights, whole(l.Kernel, l.Output))
}

func (t *DenseTrainer) checkShape(l *rnn.Dense) error {
	in, out := t.forward.input, t.forward.output
	if l.Output != out || len(l.Kernel) != in*out || len(l.Bias) != 0 && len(l.Bias) != out {
		return fmt.Errorf("dense layer %q does not have the trainer's %d inputs and %d outputs", l.Name, in, out)
	}
	return nil
}

// Forward is [Dense.Run], with no activation.
func (t *DenseTrainer) Forward(ctx context.Context, x, y []float32, rows []int) error {
	return t.forward.Run(ctx, x, y, rows)
}

// Backward takes the gradient dy of the given rows of y, which came from x. It overwrites
// the arrays of gradients, a clone of the layer, and those rows of dx, and touches no others.
// An empty dx, or nil gradients, is not wanted.
func (t *DenseTrainer) Backward(ctx context.Context, x, dy, dx []float32, rows []int, gradients *rnn.Dense) error {
	if len(dx) > 0 {
		if err := t.transposed.Run(ctx, dy, dx, rows); err != nil {
			return err
		}
	}
	if gradients == nil {
		return nil
	}
	if err := t.checkShape(gradients); err != nil {
		return err
	}
	if err := t.forward.checkRows(x, dy, rows); err != nil {
		return err
	}
	return t.outer.run(ctx, picked(x, t.forward.input, rows), matrix{}, picked(dy, t.forward.output, rows), gradients.Kernel, gradients.Bias)
}

// Close frees the trainer's resources.
func (t *DenseTrainer) Close() error {
	t.transposed.products.Drop()
	return t.forward.Close()
}
