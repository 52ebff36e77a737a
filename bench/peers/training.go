package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// checkedSteps is how many losses must agree. Each after the first depends on all the gradients.
const checkedSteps = 3

// compareTraining races a step of training against PyTorch's, once their first losses agree.
func (r Rules) compareTraining(ctx context.Context, shape bench.Shape) (bench.Result, error) {
	stack := shape.Stack()
	for _, layer := range stack {
		for d := range layer.Cells {
			layer.Cells[d].RecurrentBias = make([]float32, rnn.Gates*shape.Hidden) // PyTorch trains two
		}
	}
	call, err := bench.NewCall(stack, shape.Batch, shape.Steps)
	if err != nil {
		return bench.Result{}, err
	}
	ours, err := bench.NewLearner(ctx, stack.Network(), bench.InputOf(call), r.options()...)
	if err != nil {
		return bench.Result{}, err
	}
	defer ours.Close()
	theirs, losses, err := startPyTorchTraining(stack, call, ours.Data.Targets, r.Threads)
	if err != nil {
		return bench.Result{}, fmt.Errorf("pytorch: %w", err)
	}
	defer theirs.Close()
	if err := matchLosses(ours, losses); err != nil {
		return bench.Result{}, err
	}

	ours.Data.Lengths = shape.Lengths() // PyTorch has no fast path for them
	contenders := []bench.Contender{{Name: "lstmrt", Run: ours.Run}, {Name: "pytorch", Run: theirs.Run, Repeat: theirs.repeat}}
	timings, err := r.race(ctx, contenders, theirs.process.Process.Pid)
	if err != nil {
		return bench.Result{}, err
	}
	return bench.NewTrainingResult(shape.Name, stack.Network(), ours.Data.Input, timings), nil
}

func matchLosses(ours *bench.Learner, losses []float64) error {
	for step, want := range losses {
		if err := ours.Run(); err != nil {
			return err
		}
		if !(math.Abs(ours.Loss-want) <= rnntest.Tolerance) {
			return fmt.Errorf("the loss of step %d is %.7g, but PyTorch's is %.7g", step+1, ours.Loss, want)
		}
	}
	return nil
}

// startPyTorchTraining returns a worker whose call is a step of training, and its first losses.
func startPyTorchTraining(stack rnn.Stack, call rnn.Call, targets []float32, threads int) (worker, []float64, error) {
	folder, err := os.MkdirTemp("", "lstmrt-peers")
	if err != nil {
		return worker{}, nil, err
	}
	defer os.RemoveAll(folder)
	if err := writeCall(folder, stack, call, exchange.Floats("target", []int{call.Batch, call.Steps, stack.OutputSize()}, targets)); err != nil {
		return worker{}, nil, err
	}
	w, err := startWorker("pytorch_training.py", folder, strconv.Itoa(threads), fmt.Sprint(bench.TrainingRate), strconv.Itoa(checkedSteps))
	if err != nil {
		return worker{}, nil, err
	}
	losses := make([]float64, checkedSteps)
	for i := range losses {
		if _, err := fmt.Fscanln(w.answers, &losses[i]); err != nil {
			w.Close()
			return worker{}, nil, fmt.Errorf("the Python process has stopped: %w", err)
		}
	}
	return w, losses, nil
}
