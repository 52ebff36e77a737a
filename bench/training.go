package bench

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// TrainingRate is the learning rate of a [Learner].
const TrainingRate = 1e-3

// TrainingShapes returns the standard shapes that have a batch.
func TrainingShapes() []Shape {
	return slices.DeleteFunc(slices.Clone(Shapes), func(s Shape) bool { return s.Batch == 1 })
}

// A Learner repeats one step of training: the forward pass, the squared error of
// every output, the backward pass and Adam's update.
type Learner struct {
	*train.Trainer
	Data train.Data
	Loss float64 // of the latest step

	ctx context.Context
}

// NewLearner prepares to train a copy of a network on an input from [NewInput], towards
// random targets. The context covers every [Learner.Run].
func NewLearner(ctx context.Context, net *rnn.Network, in lstmrt.Input, options ...lstmrt.Option) (*Learner, error) {
	trainer, err := train.New(net, train.Recipe{Loss: train.MSE, Optimizer: train.Adam(TrainingRate), BatchSize: in.Batch}, options...)
	if err != nil {
		return nil, err
	}
	steps := in.Steps
	for _, layer := range net.Layers {
		steps = stepsAfter(layer, steps)
	}
	// Their mean is not zero, so there is something to learn from the first step on.
	targets, rng := make([]float32, in.Batch*steps*net.OutputSize()), rand.New(rand.NewPCG(seed, 2))
	for i := range targets {
		targets[i] = rng.Float32()
	}
	return &Learner{Trainer: trainer, Data: train.Data{Input: in, Targets: targets}, ctx: ctx}, nil
}

// Run takes a step.
func (l *Learner) Run() (err error) {
	l.Loss, err = l.Step(l.ctx, l.Data)
	return err
}

// NewTrainingResult is [NewResult] for a step of training, which counts as three calls' arithmetic.
func NewTrainingResult(name string, net *rnn.Network, in lstmrt.Input, timings []Timing) Result {
	result := NewResult(name, net, in, timings)
	result.GFLOPS *= 3
	return result
}
