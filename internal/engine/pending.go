package engine

import (
	"context"
	"errors"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/rnn"
)

var errSoon = errors.New("gradients are not available on the CPU yet")

func newCPUTrainer(*cpu.Backend, rnn.Stack) (rnn.Trainer, error) { return nil, errSoon }

type denseTrainer struct{}

func newDenseTrainer(*cpu.Backend, *rnn.Dense) *denseTrainer                   { return nil }
func (*denseTrainer) SetWeights(*rnn.Dense) error                              { return errSoon }
func (*denseTrainer) Close() error                                             { return nil }
func (*denseTrainer) Forward(_ context.Context, _, _ []float32, _ []int) error { return errSoon }
func (*denseTrainer) Backward(_ context.Context, _, _, _ []float32, _ []int, _ *rnn.Dense) error {
	return errSoon
}
