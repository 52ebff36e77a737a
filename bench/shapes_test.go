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

func TestRandomShapesKeepToTheirRangesAndCanBeNamed(t *testing.T) {
	shapes := slices.Collect(bench.Choose(nil, 40, 7))
	if len(shapes) != 40 || !slices.Equal(shapes, slices.Collect(bench.Choose(nil, 40, 7))) {
		t.Fatal("the seed does not give the same 40 shapes")
	}
	if !slices.ContainsFunc(shapes, func(s bench.Shape) bool { return s.Ragged }) {
		t.Error("none is ragged")
	}
	for _, s := range shapes {
		if s.Hidden < 8 || s.Hidden > 1024 || s.Batch > 256 || s.Steps > 2000 {
			t.Errorf("%s is out of range", s.Name)
		}
		if parsed, err := bench.ParseShape(s.Name); parsed != s || err != nil {
			t.Errorf("%s parses as %+v, %v", s.Name, parsed, err)
		}
		if lengths := s.Lengths(); s.Ragged && (len(lengths) != s.Batch || slices.Min(lengths) < 1 || slices.Max(lengths) != s.Steps) {
			t.Errorf("%s has the lengths %v", s.Name, lengths)
		}
	}
}
