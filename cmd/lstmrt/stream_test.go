package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
)

func parse(t *testing.T, text string) map[string]array.Array {
	t.Helper()
	arrays, err := jsonarray.Parse([]byte(text), "")
	must.Succeed(t, err)
	return arrays
}

func TestStreamCarriesState(t *testing.T) {
	model := smallModel(t, "--layers", "2")
	want := parse(t, command(t, `[[[1,2],[3,4],[5,6],[7,8],[9,0]]]`, "run", model, "-i", "-").succeeds(t))
	var y []float32
	var shapes [][]int
	var last map[string]array.Array
	for line := range strings.Lines(command(t, "\ufeff[1,2]\r\n\n{\"x\": [3,4]}\n[[5,6],[7,8]]\n[[[9,0]]]", "stream", model, "--state").succeeds(t)) {
		last = parse(t, line)
		y, shapes = append(y, last["y"].Floats...), append(shapes, last["y"].Shape)
	}
	if fmt.Sprint(shapes) != "[[3] [3] [2 3] [1 1 3]]" || max(rnn.Distance(y, want["y"].Floats), rnn.Distance(last["c_1"].Floats, want["c_1"].Floats)) > 1e-6 {
		t.Errorf("got %v in shapes %v and then %v, want %v", y, shapes, last, want)
	}
}

func TestStreamStartsOverFromAGivenState(t *testing.T) {
	lines := strings.Fields(command(t, "[1,2]\n[1,2]\n{\"x\": [1,2], \"h_0\": [[[0,0,0]]]}\n", "stream", smallModel(t)).succeeds(t))
	if len(lines) != 3 || lines[0] == lines[1] || lines[0] != lines[2] {
		t.Error(lines)
	}
}

func TestStreamAnswersBeforeTheNextLine(t *testing.T) {
	model := smallModel(t)
	stdin, send := io.Pipe()
	receive, stdout := io.Pipe()
	status := make(chan int)
	go func() { status <- execute(t.Context(), []string{"stream", model}, &console{stdin, stdout, io.Discard}) }()
	answers := bufio.NewScanner(receive)
	for range 3 {
		if fmt.Fprintln(send, "[1, 2]"); !answers.Scan() || len(parse(t, answers.Text())["y"].Floats) != 3 {
			t.Fatal(answers.Text(), answers.Err())
		}
	}
	if send.Close(); <-status != 0 {
		t.Error("the stream failed")
	}
}

func TestStreamStopsAtABadLine(t *testing.T) {
	model := smallModel(t)
	for line, want := range map[string]string{
		`[1, 2`:                        "line 2, column 6",
		`[1, 2, 3, 4]`:                 "line 2: x has shape [4]",
		`[[[1, 2]], [[3, 4]]]`:         "x has shape [2 1 2]",
		`{"x": 1}`:                     "x has shape []",
		`{"input": [1, 2]}`:            `"input"`,
		`{"x": [1, 2], "lengths":[1]}`: "no lengths",
	} {
		r := command(t, "[1, 2]\n"+line+"\n[1, 2]\n", "stream", model)
		if r.fails(t, failure, want); strings.Count(r.out, "\n") != 1 {
			t.Errorf("%s: the answers are %q", line, r.out)
		}
	}
	command(t, "", "stream", smallModel(t, "--bidirectional")).fails(t, failure, "bidirectional")
}
