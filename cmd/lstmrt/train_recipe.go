package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// The settings of a run that neither a flag nor a checkpoint gives. The first two are PyTorch's.
const (
	defaultRate       = 0.001
	defaultAdamWDecay = 0.01
	defaultBatchSize  = 32
)

// RecipeFlags are the settings that a checkpoint stores. Each is nil unless it is given.
type RecipeFlags struct {
	Loss      *rnn.Loss `group:"Training" enum:"mse,cross-entropy" placeholder:"NAME" help:"mse or cross-entropy."`
	BatchSize *int      `group:"Training" placeholder:"N" help:"The sequences in each step; by default 32."`
	Rate      *float64  `group:"Training" placeholder:"R" help:"The learning rate; by default 0.001."`

	Optimizer   *rnn.Algorithm `group:"Training" enum:"adam,adamw,sgd" placeholder:"NAME" help:"adam (the default), adamw or sgd."`
	WeightDecay *float64       `group:"Training" placeholder:"F" help:"By default 0.01 for adamw, and otherwise 0."`
	Momentum    *float64       `group:"Training" placeholder:"F" help:"The momentum of sgd; by default 0."`
	Beta1       *float64       `group:"Training" name:"beta1" placeholder:"F" help:"The decay of Adam's first moment; by default 0.9."`
	Beta2       *float64       `group:"Training" name:"beta2" placeholder:"F" help:"The decay of Adam's second moment; by default 0.999."`
	Epsilon     *float64       `group:"Training" placeholder:"F" help:"Adam's epsilon; by default 1e-8."`

	ClipNorm   *float64 `group:"Training" placeholder:"F" help:"Scale the gradients down to this joint norm; 0 for no clipping."`
	Dropout    *float64 `group:"Training" placeholder:"P" help:"The probability of dropping each value between layers, above the first LSTM."`
	Freeze     []string `group:"Training" placeholder:"NAME" help:"Layers, scopes or parameters that stay as they are; '' for none."`
	Truncate   *int     `group:"Training" placeholder:"N" help:"Backpropagate through windows of this many time steps, carrying the state; 0 for whole sequences."`
	Validation *float64 `group:"Training" placeholder:"SHARE" help:"Hold back this share of the sequences, from the end of the data, and report their loss."`
	Shuffle    *bool    `group:"Training" negatable:"" help:"Shuffle the sequences of each epoch, which is the default."`
	Seed       *uint64  `group:"Training" placeholder:"N" help:"Decides the shuffling and the dropout; by default 0."`
}

// AfterApply is the hook whose errors are wrong usage. It checks all that needs no model.
func (f *RecipeFlags) AfterApply() error {
	if f.Rate != nil && !(*f.Rate > 0) {
		return fmt.Errorf("--rate is %v; it must be positive", *f.Rate)
	}
	r := freshRecipe()
	if f.Optimizer == nil && f.Momentum != nil {
		r.Optimizer = train.SGD(defaultRate, 0) // which the checkpoint may say
	}
	f.apply(&r)
	return cmp.Or(atLeast("batch-size", f.BatchSize, 1), r.Validate())
}

func freshRecipe() rnn.Recipe {
	return rnn.Recipe{Optimizer: train.Adam(defaultRate), BatchSize: defaultBatchSize}
}

// resolve returns the state to start from: what is stored, if anything, under the flags.
func (f *RecipeFlags) resolve(stored *rnn.Checkpoint) (*rnn.Training, error) {
	state := rnn.Training{Recipe: freshRecipe()}
	if stored.Training != nil {
		state = *stored.Training
	} else if net := stored.Network; len(net.ParamsUnder(stored.Frozen...)) < net.Params().Len() {
		// A model that is frozen whole was only saved for inference.
		state.Recipe.Frozen = stored.Frozen
	}
	r := &state.Recipe
	f.apply(r)
	switch r.BatchSize = cmp.Or(r.BatchSize, defaultBatchSize); {
	case r.Loss == "":
		return nil, usageError{errors.New("the model records no loss; give --loss mse or --loss cross-entropy")}
	case r.Optimizer.Rate == 0:
		return nil, usageError{fmt.Errorf("the checkpoint has Adam's moments, but does not record its rate; give --rate (TensorFlow's default is 0.001), and correct any of these that the run had otherwise:%s", spellOptimizer(&r.Optimizer))}
	}
	return &state, nil
}

func (f *RecipeFlags) apply(r *rnn.Recipe) {
	o := &r.Optimizer
	if f.Optimizer != nil && *f.Optimizer != o.Algorithm {
		*o = switchOptimizer(*o, *f.Optimizer)
	}
	override(&r.Loss, f.Loss)
	override(&r.BatchSize, f.BatchSize)
	override(&o.Rate, f.Rate)
	override(&o.WeightDecay, f.WeightDecay)
	override(&o.Momentum, f.Momentum)
	override(&o.Beta1, f.Beta1)
	override(&o.Beta2, f.Beta2)
	override(&o.Epsilon, f.Epsilon)
	override(&r.ClipNorm, f.ClipNorm)
	override(&r.Dropout, f.Dropout)
	override(&r.Truncate, f.Truncate)
	override(&r.Validation, f.Validation)
	override(&r.Seed, f.Seed)
	if f.Shuffle != nil {
		r.InOrder = !*f.Shuffle
	}
	if f.Freeze != nil {
		r.Frozen = slices.DeleteFunc(slices.Clone(f.Freeze), func(name string) bool { return name == "" })
	}
}

func override[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}

// switchOptimizer keeps the settings that mean the same to the new algorithm.
func switchOptimizer(o rnn.OptimizerSettings, to rnn.Algorithm) rnn.OptimizerSettings {
	if to == rnn.SGD {
		return train.SGD(o.Rate, 0)
	}
	if o.Algorithm == rnn.SGD {
		o = train.Adam(o.Rate)
	}
	if o.Algorithm, o.WeightDecay = to, 0; to == rnn.AdamW {
		o.WeightDecay = defaultAdamWDecay
	}
	return o
}

// spellRecipe gives the flags that stand for a recipe.
func spellRecipe(r *rnn.Recipe) string {
	flags := spell("loss", r.Loss) + spell("batch-size", r.BatchSize) + spellOptimizer(&r.Optimizer) + spell("clip-norm", r.ClipNorm) +
		spell("dropout", r.Dropout) + spell("truncate", r.Truncate) + spell("validation", r.Validation) + spell("seed", r.Seed)
	if len(r.Frozen) > 0 {
		flags += spell("freeze", wording.Quote(strings.Join(r.Frozen, ",")))
	}
	if r.InOrder {
		flags += " --no-shuffle"
	}
	return strings.TrimSpace(flags)
}

func spellOptimizer(o *rnn.OptimizerSettings) string {
	flags := spell("optimizer", o.Algorithm) + spell("rate", o.Rate) + spell("weight-decay", o.WeightDecay) + spell("momentum", o.Momentum)
	if o.Algorithm != rnn.SGD {
		flags += fmt.Sprintf(" --beta1 %v --beta2 %v --epsilon %v", o.Beta1, o.Beta2, o.Epsilon)
	}
	return flags
}

// spell leaves out a setting that is off.
func spell[T comparable](flag string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf(" --%s %v", flag, value)
}
