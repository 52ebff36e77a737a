package train_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/train"
)

var cpuBackends = []string{"cpu", "gonum"}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func start(t testing.TB, net *rnn.Network, recipe train.Recipe, options ...lstmrt.Option) *train.Trainer {
	t.Helper()
	return resume(t, &rnn.Checkpoint{Network: net, Training: &rnn.Training{Recipe: recipe}}, options...)
}

func resume(t testing.TB, checkpoint *rnn.Checkpoint, options ...lstmrt.Option) *train.Trainer {
	t.Helper()
	trainer, err := train.Resume(checkpoint, options...)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, trainer.Close()) })
	return trainer
}

// fit returns the progress after each step.
func fit(t testing.TB, trainer *train.Trainer, data train.Data, steps int) (all []train.Progress) {
	t.Helper()
	must.Succeed(t, trainer.Fit(t.Context(), data, train.Plan{Steps: steps, Report: func(p train.Progress) error {
		all = append(all, p)
		return nil
	}}))
	return all
}

func sameWeights(t *testing.T, got, want *rnn.Network, tolerance float64) {
	t.Helper()
	if d := rnn.Distance(got.Params().Flat(), want.Params().Flat()); d > tolerance {
		t.Errorf("the weights are off by %g", d)
	}
}

func plain() train.Recipe {
	return train.Recipe{Loss: train.MSE, Optimizer: train.Adam(0.01), BatchSize: 4}
}

// regression is two layers of 5 units and a head of 2, with 11 ragged sequences of up to 9 steps.
func regression() (*rnn.Network, train.Data) {
	net := rnn.Geometry{Input: 3, Hidden: 5, Layers: 2}.Zeros("lstm").Network()
	net.Layers = append(net.Layers, rnn.NewDense("head", 5, 2))
	rng := rand.New(rand.NewPCG(1, 2))
	data := train.Data{
		Input:   lstmrt.Input{X: make([]float32, 11*9*3), Batch: 11, Steps: 9, Lengths: []int{9, 3, 7, 9, 1, 8, 5, 9, 6, 2, 9}, State: rnntest.RandomState(rng, net.LSTMs(), 11)},
		Targets: make([]float32, 11*9*2),
	}
	rnntest.Fill(rng, data.X)
	rnntest.Fill(rng, data.Targets)
	return net.Randomize(1), data
}
