package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// savePause is the time between checkpoints, unless --save-every counts steps instead.
const savePause = time.Minute

type trainCommand struct {
	ModelFile
	Data   string `required:"" placeholder:"FILE" help:"The arrays x and target, as .npz or JSON; - for standard input."`
	Output string `short:"o" required:"" placeholder:"OUT" help:"The model to write. One that exists is replaced. Only a .lstm file can be resumed."`
	FormatFlag
	Steps         int    `required:"" placeholder:"N" help:"The number of steps that this run takes."`
	SaveEvery     *int   `placeholder:"N" help:"Save after this many steps; by default once a minute."`
	ValidateEvery *int   `placeholder:"N" help:"Measure the validation loss after this many steps; by default after each epoch."`
	Curve         string `placeholder:"FILE" help:"Draw this run's losses into an SVG file."`
	Restart       bool   `help:"Take only the weights from the model, and none of its training state or frozen layers."`

	Recipe    RecipeFlags  `embed:""`
	Computing BackendFlags `embed:""`
}

func (*trainCommand) Help() string {
	return `The data holds what run takes as input, and target: [sequences, steps, outputs] for every step, or [sequences, outputs] for each sequence's last valid step. For cross-entropy it may hold classes instead, without the last axis.

If the model holds training state, as a .lstm file from this command or a TensorFlow checkpoint with Adam does, training resumes from it, and its settings hold unless a flag overrides them. Ctrl-C saves and exits.

Examples:

	lstmrt train new.lstm --data data.npz --output model.lstm --loss mse --steps 1000 --batch-size 32 --rate 0.001
	lstmrt train model.lstm --data data.npz --output model.lstm --steps 500 --validation 0.1 --curve loss.svg
	lstmrt train model.pt --chain embedding:words,lstm,last,dense:fc --freeze words --data data.npz --output tuned.pt --loss cross-entropy --steps 200`
}

// AfterApply is the hook whose errors are wrong usage.
func (t *trainCommand) AfterApply() error {
	return cmp.Or(atLeast("steps", &t.Steps, 1), atLeast("save-every", t.SaveEvery, 1), atLeast("validate-every", t.ValidateEvery, 1))
}

func (t *trainCommand) Run(ctx context.Context, c *console) error {
	format, err := lstmrt.SaveFormat(t.Output, lstmrt.WithFormat(t.To))
	if err = cmp.Or(err, t.checkNames()); err != nil {
		return err
	}
	checkpoint, notices, err := t.start(format)
	if err != nil {
		return err
	}
	trainer, err := train.Resume(checkpoint, t.Computing.options()...)
	if err != nil {
		return err
	}
	defer trainer.Close()
	data, err := t.readData(c, checkpoint, trainer)
	if err != nil {
		return err
	}

	// A second signal ends the process at once.
	ctx, stop := signal.NotifyContext(ctx, stopSignals()...)
	defer stop()
	context.AfterFunc(ctx, stop)
	signal.Ignore(syscall.SIGPIPE) // the work outlives whoever reads the progress
	if err := t.prepareOutputs(c, format, checkpoint); err != nil {
		return err
	}
	for _, notice := range append(notices, droppedMoments(checkpoint.Training, trainer.Checkpoint().Training)...) {
		c.report(notice)
	}
	c.report(fmt.Sprintf("training on %s from step %d, with %s", count(data.Batch, "sequence"), trainer.Steps(), spellRecipe(&checkpoint.Training.Recipe)))
	return t.fit(ctx, c, trainer, data)
}

// stopSignals end a run with a save. A hangup is one of them, except under nohup.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// start returns the checkpoint to go on from, and says what of the model's file is not in it.
func (t *trainCommand) start(outFormat string) (*rnn.Checkpoint, []string, error) {
	checkpoint, err := t.load(outFormat)
	if err != nil {
		return nil, nil, err
	}
	if err := t.checkKept(t.Output, outFormat, checkpoint); err != nil {
		return nil, nil, err
	}
	notices := leftOut(checkpoint)
	if t.Restart {
		checkpoint.Training, checkpoint.Frozen = nil, nil
	}
	if checkpoint.Training, err = t.Recipe.resolve(checkpoint); err != nil {
		return nil, nil, err
	}
	if t.ValidateEvery != nil && checkpoint.Training.Recipe.Validation == 0 {
		return nil, nil, usageError{errors.New("--validate-every needs sequences to measure; hold some back, as with --validation 0.1")}
	}
	return checkpoint, notices, nil
}

// droppedMoments gives a notice if the trainer did not take over the stored moments.
func droppedMoments(stored, taken *rnn.Training) []string {
	for name, moments := range stored.Moments {
		if taken.Moments[name].Updates != moments.Updates {
			return []string{fmt.Sprintf("notice: the optimizer state is left out, since %s cannot go on from it", taken.Recipe.Optimizer.Algorithm)}
		}
	}
	return nil
}

func (t *trainCommand) readData(c *console, checkpoint *rnn.Checkpoint, trainer *train.Trainer) (train.Data, error) {
	arrays, err := c.readArrays(t.Data, exchange.X)
	if err != nil {
		return train.Data{}, err
	}
	data, err := trainingData(arrays, checkpoint.Network, checkpoint.Training.Recipe.Loss)
	if err == nil {
		err = trainer.Check(data)
	}
	if err != nil {
		return data, inFile(t.Data, err)
	}
	return data, nil
}

// fit trains, and saves whatever steps were taken, however it ends.
func (t *trainCommand) fit(ctx context.Context, c *console, trainer *train.Trainer, data train.Data) error {
	shown, losses, saved := newProgress(c.err, t.Steps), new(curve), time.Now()
	var saveErr error
	save := func() error {
		saveErr, saved = t.saveRun(trainer, losses), time.Now()
		return saveErr
	}
	plan := train.Plan{Steps: t.Steps, Report: func(p train.Progress) error {
		shown.add(p)
		losses.add(p)
		due := time.Since(saved) > savePause
		if t.SaveEvery != nil {
			due = shown.taken%*t.SaveEvery == 0
		}
		if due && shown.taken < t.Steps {
			return save()
		}
		return nil
	}}
	override(&plan.ValidateEvery, t.ValidateEvery)
	first := trainer.Steps()
	err := trainer.Fit(ctx, data, plan)
	if shown.end(); trainer.Steps() == first {
		return fmt.Errorf("no step was taken: %w", cmp.Or(context.Cause(ctx), err))
	}
	if interrupted := ctx.Err() != nil && errors.Is(err, ctx.Err()); interrupted {
		c.report(fmt.Sprintf("interrupted after %d of %s", trainer.Steps()-first, count(t.Steps, "step")))
		err = nil
	}
	if saveErr != nil {
		return saveErr
	}
	if save() != nil {
		return errors.Join(err, saveErr)
	}
	if err != nil {
		return fmt.Errorf("%w; the last good weights are in %q", err, t.Output)
	}
	_, err = fmt.Fprintf(c.out, "Saved %s at step %d: %s\n", printable(t.Output), trainer.Steps(), shown.losses())
	return err
}
