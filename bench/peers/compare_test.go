package main

import (
	"log"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestMain(m *testing.M) {
	if err := startONNXRuntime(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func parse(t *testing.T, text string) bench.Shape {
	t.Helper()
	shape, err := bench.ParseShape(text)
	if err != nil {
		t.Fatal(err)
	}
	return shape
}

func rules(threads int) Rules { return Rules{Threads: threads, Backend: "cpu"} }

// complete returns a function that fails the test unless a race of so many contenders has a result.
func complete(t *testing.T, contenders int) func(bench.Result, error) {
	return func(result bench.Result, err error) {
		t.Helper()
		if err != nil || len(result.Timings) != contenders || result.Speedup <= 0 {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}

func TestEveryLibraryMatchesTheReference(t *testing.T) {
	for i, text := range []string{"1,1,1,1,1,1", "5,7,2,2,1,1", "5,7,2,1,3,1", "9,20,3,1,3,4", "9,20,3,2,1,4", "9,20,3,2,7,4,ragged"} {
		t.Run(text, func(t *testing.T) {
			r := rules(1 + i%2)
			complete(t, 1+len(peers))(r.compare(t.Context(), parse(t, text), append([]library{r.ours(t.Context())}, peers...)))
		})
	}
}

func TestInt16IsHeldToItsOwnTolerance(t *testing.T) {
	r := rules(1)
	r.Precision = "int16"
	complete(t, 2)(r.compare(t.Context(), parse(t, "step-128"), []library{r.ours(t.Context()), onnxRuntimeLibrary}))
}

func TestStreamsMatchTheReference(t *testing.T) {
	complete(t, 2)(rules(1).compareStreams(t.Context(), parse(t, "5,7,2,1,1,1"), 6))
}

func TestAWholeModelMatchesONNXRuntime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := lstmrt.Save(path, parse(t, "5,7,2,2,1,1").Stack().Network()); err != nil {
		t.Fatal(err)
	}
	complete(t, 2)(rules(1).compareModel(t.Context(), path, 3, 4))
}

func TestAContenderThatDropsTheStateIsRefused(t *testing.T) {
	forgetful := library{name: "forgetful", open: func(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
		call.Initial = nil
		return newOneDNN(stack, call, threads)
	}}
	_, err := rules(1).compare(t.Context(), parse(t, "step-128"), []library{rules(1).ours(t.Context()), forgetful})
	if err == nil || !strings.Contains(err.Error(), "forgetful: the results lie") {
		t.Errorf("got %v, want a disagreement", err)
	}
}

func TestTrainingMatchesPyTorch(t *testing.T) {
	complete(t, 2)(rules(2).compareTraining(t.Context(), parse(t, "9,20,2,2,7,4,ragged")))
}

func TestAnotherLossIsRefused(t *testing.T) {
	stack := parse(t, "5,7,1,1,1,1").Stack()
	ours, err := bench.NewLearner(t.Context(), stack.Network(), bench.InputOf(stack.RandomCall(2, 3, 1)))
	if err != nil {
		t.Fatal(err)
	}
	defer ours.Close()
	if err := matchLosses(ours, []float64{9}); err == nil || !strings.Contains(err.Error(), "PyTorch's is 9") {
		t.Errorf("got %v, want a disagreement", err)
	}
}
