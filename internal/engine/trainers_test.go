//go:build cuda && cgo && linux

package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// twoSteps returns the outputs and gradients of two steps with different weights, and where
// they ended. With flops, auto takes each time step for that much work.
func twoSteps(t *testing.T, stack rnn.Stack, backend string, flops float64) (results []float32, where Placement) {
	tape, err := NewTape(stack.Network(), Options{Backend: backend})
	if err != nil {
		t.Fatal(err)
	}
	defer tape.Close()
	for _, stack := range tape.stacks {
		if a, ok := stack.Program.(forwardOf).Trainer.(*autoTrainer); ok && flops > 0 {
			a.router.flops, a.router.gpuFlops, a.router.threads = flops, flops, 1
		}
	}
	for seed := range uint64(2) {
		call := stack.RandomCall(2, 2, seed)
		if err := errors.Join(tape.SetWeights(stack.Clone().Randomize(seed+5).Network()), tape.Run(t.Context(), Call{Call: call})); err != nil {
			t.Fatal(err)
		}
		dx, _, err := tape.Backward(t.Context(), call.Y, call.Final)
		if err != nil {
			t.Fatal(err)
		}
		results = slices.Concat(results, call.Y, dx, tape.Weights.Params().Flat())
	}
	return results, tape.Placement()
}

func TestAutoTrainsOnTheCardOnceThatRepays(t *testing.T) {
	standin.Need(t)
	stack := mixedStack()[:2]
	want, _ := twoSteps(t, stack, "cpu", 0)
	got, where := twoSteps(t, stack, "auto", 0)
	if trace := standin.Trace(); len(trace) > 0 || !slices.Equal(got, want) || !strings.Contains(where.Reason, "repaid") {
		t.Errorf("small batches ran on %v, with the calls %v", where, trace)
	}
	// One step saves 0.7 s, so the second is the first on the card.
	got, where = twoSteps(t, stack, "auto", 5e9)
	if where.GPU == "" || !strings.Contains(where.Reason, "clipping") {
		t.Errorf("large batches ran on %v", where)
	}
	if d := rnn.Distance(got, want); d > rnntest.Tolerance || !slices.Equal(got[:len(got)/2], want[:len(got)/2]) {
		t.Errorf("off by %g, or the first step was not the CPU's", d)
	}
	_, err := NewTape(stack.Network(), Options{Backend: "cudnn"})
	if _, ok := errors.AsType[*rnn.UnsupportedError](err); !ok {
		t.Errorf("cudnn: got %v", err)
	}
}

func TestAutoTrainingSurvivesAFailureOfEachCall(t *testing.T) {
	standin.Need(t)
	want, _ := twoSteps(t, smallStack(), "cpu", 0)
	twoSteps(t, smallStack(), "auto", 1e14)
	trace := standin.Trace()
	if !slices.Contains(trace, "cudnnRNNBackwardWeights_v8") {
		t.Fatalf("the card computed no gradients: %v", trace)
	}
	for _, sticky := range []bool{false, true} {
		for n, name := range trace {
			t.Run(fmt.Sprintf("%s %d sticky %v", name, n, sticky), func(t *testing.T) {
				standin.Watch(t)
				standin.FailCall(n, sticky)
				got, where := twoSteps(t, smallStack(), "auto", 1e14)
				if d := rnn.Distance(got, want); d > rnntest.Tolerance {
					t.Errorf("off by %g on %v", d, where)
				}
			})
		}
	}
}
