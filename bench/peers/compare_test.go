package main

import (
	"log"
	"strings"
	"testing"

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

func TestEveryLibraryMatchesTheReference(t *testing.T) {
	libraries := append([]library{ours(t.Context(), "cpu")}, peers...)
	for _, text := range []string{"1,1,1,1,1,1", "5,7,2,1,1,1", "5,7,2,2,1,1", "5,7,2,1,3,1", "9,20,3,1,3,4", "9,20,3,2,1,4", "9,20,3,2,3,4"} {
		for threads := 1; threads <= 2; threads++ {
			result, err := compare(t.Context(), parse(t, text), libraries, threads, 0)
			if err != nil {
				t.Fatalf("%s on %d threads: %v", text, threads, err)
			}
			if len(result.Timings) != len(libraries) || result.Speedup <= 0 {
				t.Errorf("%s on %d threads: incomplete result %+v", text, threads, result)
			}
		}
	}
}

func TestAContenderThatDropsTheStateIsRefused(t *testing.T) {
	forgetful := library{"forgetful", func(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
		call.Initial = nil
		return newOneDNN(stack, call, threads)
	}}
	_, err := compare(t.Context(), parse(t, "step-128"), []library{ours(t.Context(), "cpu"), forgetful}, 1, 0)
	if err == nil || !strings.Contains(err.Error(), "forgetful: the results lie") {
		t.Errorf("got %v, want a disagreement", err)
	}
}
