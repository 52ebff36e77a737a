package lstmrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/engine"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Differentiator runs a network forward and backward, for the gradients of any
// objective. It keeps its own weights, and one goroutine at a time uses it. On the
// CPU its results repeat bit for bit, and it allocates nothing once it has seen the largest batch.
type Differentiator struct {
	model     *Model // whose engine is the tape
	tape      *engine.Tape
	gradients Gradients

	// Of the Forward that Backward may follow. The batch is 0 if there is none.
	batch, steps int
}

// Gradients holds an objective's gradient with respect to all that a forward pass reads.
// Its values may be changed in place, and last until the next [Differentiator.Backward].
type Gradients struct {
	// Params has the network's names, shapes and order.
	Params rnn.Params
	// Network holds the arrays of Params in place of the weights, for [rnn.Slots]
	// to reach without copying. They are the same arrays after each Backward.
	Network *rnn.Network

	X     []float32 // like [Input.X], and zero past each length; empty for token ids
	State rnn.State // of the initial state, given or not
}

// NewDifferentiator compiles a network for gradients, with the options that [New] takes.
func NewDifferentiator(net *rnn.Network, options ...Option) (*Differentiator, error) {
	if err := net.Validate(); err != nil {
		return nil, err
	}
	tape, err := engine.NewTape(net, collect(options).computing)
	if err != nil {
		return nil, err
	}
	return &Differentiator{model: newModel(net, tape), tape: tape, gradients: Gradients{Params: tape.Weights.Params(), Network: tape.Weights}}, nil
}

// SetWeights copies new values from a network that has the layers, sizes and settings of the first.
func (d *Differentiator) SetWeights(net *rnn.Network) error {
	if err := d.model.checkOpen(); err != nil {
		return err
	}
	if err := d.tape.CheckLike(net); err != nil {
		return err
	}
	d.batch = 0
	return d.tape.SetWeights(net)
}

// SetDropout has later forward passes zero each input of the LSTM and dense layers above
// the first LSTM with probability rate, and scale the others by 1/(1-rate). Which ones
// depends only on the seed and their position, so give each step its own seed. Rate 0 turns it off.
func (d *Differentiator) SetDropout(rate float32, seed uint64) error {
	return d.tape.SetDropout(rate, seed)
}

// FreezeBelow has Backward save the work for X and for the network's layers before the
// given index. X is then empty, and the gradients of those layers' weights and state are zero.
// With 0 it leaves out only X.
func (d *Differentiator) FreezeBelow(layer int) error { return d.tape.FreezeBelow(layer) }

// Check returns the error with which Forward would refuse the input, and computes nothing.
func (d *Differentiator) Check(in Input) error {
	_, err := d.model.check(&in)
	return err
}

// Forward is [Model.Run], and keeps what Backward needs. The caller may change in and out meanwhile.
func (d *Differentiator) Forward(ctx context.Context, in Input, out *Output) error {
	d.batch = 0
	if err := d.model.Run(ctx, in, out); err != nil {
		return err
	}
	d.batch, d.steps = in.Batch, d.model.OutputSteps(in.Steps)
	return nil
}

// Backward differentiates the latest Forward, once. dy and dState are the objective's
// gradients with respect to [Output.Y] and [Output.State], and are only read. What lies
// past a length in dy is ignored, and dState is zero where it is empty.
func (d *Differentiator) Backward(ctx context.Context, dy []float32, dState rnn.State) (*Gradients, error) {
	if err := d.checkBackward(ctx, dy, dState); err != nil {
		return nil, err
	}
	d.batch = 0
	dx, dInitial, err := d.tape.Backward(ctx, dy, dState)
	if err != nil {
		return nil, err
	}
	d.gradients.X, d.gradients.State = dx, dInitial
	return &d.gradients, nil
}

func (d *Differentiator) checkBackward(ctx context.Context, dy []float32, dState rnn.State) error {
	if err := cmp.Or(checkContext(ctx), d.model.checkOpen()); err != nil {
		return err
	}
	if d.batch == 0 {
		return errors.New("there is nothing to differentiate; each Backward needs a successful Forward of its own, with no SetWeights between them")
	}
	if want := d.batch * d.steps * d.model.outputSize; len(dy) != want {
		return fmt.Errorf("dy has %d values, but it must be shaped like the output of Forward, which has %d", len(dy), want)
	}
	if err := d.model.lstms.CheckState(dState, d.batch); err != nil {
		return fmt.Errorf("the gradient of the final state: %w", err)
	}
	return nil
}

// Placement says where the LSTMs compute at present and, if that is the CPU, why.
func (d *Differentiator) Placement() Placement { return d.model.Placement() }

// Close frees the resources. Closing again, or closing a nil Differentiator, does nothing.
func (d *Differentiator) Close() error {
	if d == nil {
		return nil
	}
	return d.model.Close()
}
