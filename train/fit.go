package train

import (
	"context"
	"fmt"
	"math"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Plan says how long [Trainer.Fit] runs, and what it does on the way.
type Plan struct {
	Steps int
	// ValidateEvery is the number of steps between measurements on the sequences that the
	// recipe holds back. With 0 they come after each epoch. One follows the last step.
	ValidateEvery int
	// Report, if not nil, is called after each step. It may use the trainer, to save a
	// checkpoint or to set the rate, but not to fit. An error from it ends the run.
	Report func(Progress) error
}

// Progress describes the step just taken.
type Progress struct {
	Step  int64   // counting those before the checkpoint
	Epoch int64   // the passes over the data that are complete
	Loss  float64 // of the step's batch, before the update

	Validated      bool // whether ValidationLoss was measured
	ValidationLoss float64
}

// Fit takes steps on batches of the data, epoch after epoch. With the data of the previous
// call, or of the checkpoint, it goes on with the batch that was next. Data that does not
// fit is refused before the first step. When ctx ends, the step in progress is left out.
func (t *Trainer) Fit(ctx context.Context, data Data, plan Plan) error {
	if plan.Steps < 0 || plan.ValidateEvery < 0 {
		return fmt.Errorf("the plan has %d steps and validates every %d; neither may be negative", plan.Steps, plan.ValidateEvery)
	}
	set, sum, err := t.scanned(data)
	if err != nil {
		return err
	}
	kept, err := set.keep(t.recipe.Validation)
	if err != nil {
		return err
	}
	w := t.resumeWalk(&set, kept, sum)
	for taken := 1; taken <= plan.Steps; taken++ {
		epoch := t.place.Epoch
		var p Progress
		if p.Loss, err = t.nextStep(ctx, w); err != nil {
			return err
		}
		p.Step, p.Epoch = t.steps, t.place.Epoch
		if p.Validated = kept < set.Batch && (taken == plan.Steps || plan.due(p, epoch)); p.Validated {
			p.ValidationLoss, err = t.validate(ctx, &set, kept)
		} else if taken == plan.Steps {
			err = t.tryWeights(ctx, &set)
		}
		if err != nil {
			return err
		}
		if plan.Report != nil {
			if err := plan.Report(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// validate measures the loss on the sequences after those that are kept.
func (t *Trainer) validate(ctx context.Context, set *dataset, kept int) (float64, error) {
	loss, err := t.evaluate(ctx, set, kept)
	if err != nil {
		return 0, err
	}
	if !finite(loss) {
		return 0, t.diverged(set, t.steps, fmt.Errorf("the validation loss is %v", loss))
	}
	t.validationLoss = loss
	return loss, nil
}

// tryWeights runs the latest batch again, since no later step will show that its update did harm.
func (t *Trainer) tryWeights(ctx context.Context, set *dataset) error {
	if err := t.forward(ctx, 0); err != nil {
		return err
	}
	if loss, _ := t.loss.measure(t.out.Y, set, t.batch.scored); !finite(loss) {
		return t.diverged(set, t.steps, fmt.Errorf("the update leaves the loss %v", loss))
	}
	return nil
}

// due reports whether a step that began in an epoch is followed by validation.
func (plan *Plan) due(p Progress, epoch int64) bool {
	if plan.ValidateEvery > 0 {
		return p.Step%int64(plan.ValidateEvery) == 0
	}
	return p.Epoch > epoch
}

// Check returns the error with which [Trainer.Fit] would refuse the data.
func (t *Trainer) Check(data Data) error {
	set, _, err := t.scanned(data)
	if err == nil {
		_, err = set.keep(t.recipe.Validation)
	}
	return err
}

// Evaluate returns the loss on all of the data, without dropout. It changes nothing.
func (t *Trainer) Evaluate(ctx context.Context, data Data) (float64, error) {
	set, _, err := t.scanned(data)
	if err != nil {
		return 0, err
	}
	return t.evaluate(ctx, &set, 0)
}

func (t *Trainer) scanned(data Data) (dataset, fingerprint, error) {
	set, err := t.dataset(data)
	if err != nil {
		return set, 0, err
	}
	sum, err := set.scan()
	return set, sum, err
}

// keep is the number of sequences that are trained on.
func (d *dataset) keep(validation float64) (int, error) {
	if validation == 0 {
		return d.Batch, nil
	}
	kept := d.Batch - max(int(math.Round(validation*float64(d.Batch))), 1)
	switch {
	case kept < 1:
		return 0, fmt.Errorf("holding back %v of %d sequence(s) leaves none to train on; hold back less, or give more", validation, d.Batch)
	case !d.scores(0, kept):
		return 0, allMasked("the sequences that are trained on")
	case !d.scores(kept, d.Batch):
		return 0, allMasked("the sequences that are held back")
	}
	return kept, nil
}

// nextStep passes through the windows that hold no target, and trains on the first that does.
func (t *Trainer) nextStep(ctx context.Context, w *walk) (loss float64, err error) {
	for {
		w.cut(&t.batch)
		scored := len(t.batch.scored) > 0
		if scored {
			loss, err = t.step(ctx, w.set)
		} else {
			err = t.forward(ctx, 0)
		}
		if err != nil {
			return 0, err
		}
		if w.advance(t.batch.more, t.out.State); scored {
			return loss, nil
		}
	}
}

// evaluate covers the sequences from a first one on.
func (t *Trainer) evaluate(ctx context.Context, set *dataset, first int) (float64, error) {
	w := &walk{set: set, recipe: &t.recipe, place: new(rnn.Place), first: first, order: make([]int, set.Batch-first)}
	w.arrange()
	total, rows := 0.0, 0
	for w.place.Epoch == 0 {
		w.cut(&t.batch)
		if err := t.forward(ctx, 0); err != nil {
			return 0, err
		}
		if n := len(t.batch.scored); n > 0 {
			loss, _ := t.loss.measure(t.out.Y, set, t.batch.scored)
			total, rows = total+loss*float64(n), rows+n
		}
		w.advance(t.batch.more, t.out.State)
	}
	return total / float64(rows), nil
}
