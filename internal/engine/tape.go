package engine

import (
	"context"
	"errors"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Tape is a network compiled for gradients.
type Tape struct {
	resources
	Weights *rnn.Network
}

var errSoon = errors.New("gradients are not available yet")

func NewTape(*rnn.Network, Options) (*Tape, error) { return nil, errSoon }
func (t *Tape) Run(context.Context, Call) error    { return errSoon }
func (t *Tape) CheckLike(*rnn.Network) error       { return errSoon }
func (t *Tape) SetWeights(*rnn.Network) error      { return errSoon }
func (t *Tape) SetDropout(float32, uint64) error   { return errSoon }
func (t *Tape) FreezeBelow(int) error              { return errSoon }
func (t *Tape) Backward(context.Context, []float32, rnn.State) ([]float32, rnn.State, error) {
	return nil, nil, errSoon
}
