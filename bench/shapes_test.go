package bench_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestParseShape(t *testing.T) {
	custom := bench.Shape{Name: "20,64,2,2,3,30", Geometry: rnn.Geometry{Input: 20, Hidden: 64, Layers: 2, Bidirectional: true}, Batch: 3, Steps: 30}
	for _, want := range append([]bench.Shape{custom}, bench.Shapes...) {
		if got, err := bench.ParseShape(want.Name); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if got, err := bench.ParseShape("20, 64,\t2,2,3,30\r\n"); got != custom || err != nil {
		t.Errorf("with spaces: got %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"":                              "step-128",
		"seq-33":                        "seq-32",
		"1,2,1,1,1":                     "INPUT,HIDDEN",
		"1,2,1,1,1,1.5":                 "whole number",
		"1,2,1,3,1,1":                   "1 or 2",
		"1,0,1,1,1,1":                   "hidden size 0",
		"1,2,1,1,-1,1":                  "at least 1",
		"1,2,1,1,2000000000,2000000000": "smaller batch",
	} {
		if _, err := bench.ParseShape(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestOnlyASingleStepStartsFromAState(t *testing.T) {
	stack := bench.Shapes[1].Stack()
	step, err := bench.NewCall(stack, 2, 1)
	if err != nil || len(step.Initial) != len(stack) {
		t.Fatalf("got %d layers of state, %v", len(step.Initial), err)
	}
	for k, layer := range step.Initial {
		if slices.Contains(layer.H, 0) || slices.Contains(layer.C, 0) {
			t.Errorf("the state of layer %d has zeros", k)
		}
	}
	if sequence, err := bench.NewCall(stack, 2, 5); err != nil || len(sequence.Initial) != 0 {
		t.Errorf("a sequence has %d layers of state, %v", len(sequence.Initial), err)
	}
}
