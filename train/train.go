// Package train fits a network to data, on any backend, and resumes from a checkpoint
// exactly where it stopped. docs/training.md is its manual.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Recipe says how a network is trained. Loss, Optimizer and BatchSize are needed;
// [rnn.Recipe] lists the rest.
type Recipe = rnn.Recipe

// The losses. Each is a mean over all that the targets cover within the lengths, masked steps aside.
const (
	// MSE is the squared error of each output.
	MSE = rnn.MSE
	// CrossEntropy takes the outputs for logits, unless the network ends in a softmax, a
	// log-softmax or a sigmoid. It is binary after a sigmoid, and for a single logit.
	CrossEntropy = rnn.CrossEntropy
)

// A Trainer holds a network and all else that training changes. One goroutine at a time uses it.
type Trainer struct {
	net     *rnn.Network
	recipe  Recipe
	steps   int64
	place   rnn.Place
	loss    *loss
	weights *optimizer

	validationLoss float64

	passes *lstmrt.Differentiator // of loss.network
	stale  bool                   // net has newer weights than passes
	batch  batch
	out    lstmrt.Output
}

// New starts training a copy of a network, with the options that [lstmrt.New] takes.
func New(net *rnn.Network, recipe Recipe, options ...lstmrt.Option) (*Trainer, error) {
	return Resume(&rnn.Checkpoint{Network: net, Training: &rnn.Training{Recipe: recipe}}, options...)
}

// Resume goes on from a copy of a checkpoint, whose recipe may be changed first. One from
// TensorFlow needs a loss and a batch size. Moments of the other kind of optimizer are dropped.
func Resume(checkpoint *rnn.Checkpoint, options ...lstmrt.Option) (*Trainer, error) {
	if err := checkResumable(checkpoint); err != nil {
		return nil, err
	}
	state := checkpoint.Training
	t := &Trainer{net: checkpoint.Network.Clone(), recipe: state.Recipe, steps: state.Step, place: state.Place, validationLoss: math.NaN()}
	t.recipe.Frozen, t.place.Carried = slices.Clone(t.recipe.Frozen), t.place.Carried.Clone()
	var err error
	if t.weights, err = newOptimizer(t.net, &t.recipe, state.Moments); err != nil {
		return nil, err
	}
	if t.loss, err = newLoss(t.net, t.recipe.Loss); err != nil {
		return nil, err
	}
	if t.passes, err = lstmrt.NewDifferentiator(t.loss.network, options...); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.passes.FreezeBelow(t.weights.lowestLayer), t.passes.SetDropout(float32(t.recipe.Dropout), 0)); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func checkResumable(checkpoint *rnn.Checkpoint) error {
	if checkpoint == nil || checkpoint.Training == nil {
		return errors.New("the checkpoint has no training state; start with train.New")
	}
	if err := checkpoint.Network.Validate(); err != nil {
		return err
	}
	r := &checkpoint.Training.Recipe
	switch {
	case r.Loss == "":
		return fmt.Errorf("the recipe has no loss; give %s or %s", MSE, CrossEntropy)
	case r.Optimizer.Rate == 0:
		return errors.New("the recipe has no learning rate; give an optimizer such as train.Adam(0.001)")
	case r.BatchSize == 0:
		return errors.New("the recipe has no batch size; give one, such as 32")
	case r.Truncate > 0 && slices.ContainsFunc(checkpoint.Network.Layers, looksAhead):
		return errors.New("the network is bidirectional, reverses or repeats, so it needs whole sequences; train it without truncation")
	}
	return checkpoint.Training.Validate(checkpoint.Network)
}

func looksAhead(layer rnn.Layer) bool {
	switch l := layer.(type) {
	case *rnn.LSTM:
		return len(l.Cells) > 1
	case *rnn.Reverse, *rnn.Repeat:
		return true
	}
	return false
}

// Step takes one step on all of a batch, whatever the recipe's batch size and truncation,
// and returns the loss from before the update. It allocates nothing once it has seen the
// largest batch. If it fails, no update is made; see also [ErrDiverged].
func (t *Trainer) Step(ctx context.Context, batch Data) (float64, error) {
	set, err := t.dataset(batch)
	if err != nil {
		return 0, err
	}
	t.batch.takeAll(&set)
	return t.step(ctx, &set)
}

// step trains on t.batch.
func (t *Trainer) step(ctx context.Context, set *dataset) (float64, error) {
	if err := t.forward(ctx, t.recipe.Dropout); err != nil {
		return 0, err
	}
	loss, dy := t.loss.measure(t.out.Y, set, t.batch.scored)
	if !finite(loss) {
		return 0, t.diverged(set, t.steps+1, fmt.Errorf("the loss is %v", loss))
	}
	gradients, err := t.passes.Backward(ctx, dy, nil)
	if err != nil {
		return 0, err
	}
	t.stale = true
	if err := t.weights.update(gradients.Network); err != nil {
		return 0, t.diverged(set, t.steps+1, err)
	}
	t.steps++
	return loss, nil
}

// forward runs t.batch into t.out.
func (t *Trainer) forward(ctx context.Context, dropout float64) error {
	if t.stale {
		if err := t.passes.SetWeights(t.loss.network); err != nil {
			return err
		}
		t.stale = false
	}
	if err := t.passes.SetDropout(float32(dropout), dropoutSeed(t.recipe.Seed, t.steps)); err != nil {
		return err
	}
	return t.passes.Forward(ctx, t.batch.Input, &t.out)
}

// ErrDiverged is the error for a loss, gradient or weight that is not finite. The trainer
// is then back at the last good weights: the latest whose loss and gradient were finite.
var ErrDiverged = errors.New("training diverged")

// diverged blames the data if it can, and otherwise the latest update.
func (t *Trainer) diverged(set *dataset, step int64, cause error) error {
	if _, err := set.scan(); err != nil {
		return err
	}
	t.weights.undo()
	t.stale = true
	return fmt.Errorf("%w at step %d: %w; lower the rate, clip the gradients or scale the data", ErrDiverged, step, cause)
}

// SetRate changes the learning rate, as a schedule does between steps.
func (t *Trainer) SetRate(rate float64) error {
	if !(rate > 0 && finite(rate)) {
		return fmt.Errorf("the rate is %v; it must be positive and finite", rate)
	}
	t.recipe.Optimizer.Rate = rate
	return nil
}

// Steps is the number of steps taken, those before the checkpoint included.
func (t *Trainer) Steps() int64 { return t.steps }

// ValidationLoss is the latest that [Trainer.Fit] measured, or NaN if it has measured none.
func (t *Trainer) ValidationLoss() float64 { return t.validationLoss }

// State is the final state of the batch that [Trainer.Step] just took, until the trainer
// next computes. It may be passed on as the next batch's initial state.
func (t *Trainer) State() rnn.State { return t.out.State }

// Network returns a copy of the network as it now is.
func (t *Trainer) Network() *rnn.Network { return t.net.Clone() }

// Checkpoint returns a copy of the network and the training state, for
// [lstmrt.SaveCheckpoint] and [Resume].
func (t *Trainer) Checkpoint() *rnn.Checkpoint {
	state := &rnn.Training{Recipe: t.recipe, Step: t.steps, Moments: t.weights.moments(), Place: t.place}
	state.Recipe.Frozen, state.Place.Carried = slices.Clone(t.recipe.Frozen), nil
	if t.place.Time > 0 {
		state.Place.Carried = t.place.Carried.Clone()
	}
	return &rnn.Checkpoint{Network: t.Network(), Training: state}
}

// Placement says where the LSTMs compute at present and, if that is the CPU, why.
func (t *Trainer) Placement() lstmrt.Placement { return t.passes.Placement() }

// Close frees the backend's resources. The network and the checkpoint can still be read.
// Closing again, or closing a nil Trainer, does nothing.
func (t *Trainer) Close() error {
	if t == nil {
		return nil
	}
	return t.passes.Close()
}
