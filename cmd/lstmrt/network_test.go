package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// tokenModel writes a model of 9 ids and 4 outputs, with any further layers on top.
func tokenModel(t *testing.T, top ...rnn.Layer) (string, *rnn.Network) {
	t.Helper()
	net, err := lstmrt.Load(smallModel(t, "--vocabulary", "9", "--outputs", "4"))
	must.Succeed(t, err)
	net.Layers = append(net.Layers, top...)
	path := filepath.Join(t.TempDir(), "tokens.lstm")
	must.Succeed(t, lstmrt.Save(path, net))
	return path, net
}

func hasY(t *testing.T, line string, want array.Array) {
	t.Helper()
	arrays, err := jsonarray.Parse([]byte(line), "")
	must.Succeed(t, err)
	if y := arrays["y"]; !slices.Equal(y.Shape, want.Shape) || rnn.Distance(y.Float32s(), want.Floats) > rnntest.Tolerance {
		t.Errorf("got %v, want %v", y, want)
	}
}

func TestRunTakesIDs(t *testing.T) {
	for _, top := range [][]rnn.Layer{nil, {&rnn.Last{Size: 4}}, {&rnn.Last{Size: 4}, &rnn.Repeat{Size: 4, Steps: 5}}} {
		model, net := tokenModel(t, top...)
		want := rnntest.RunNetwork(net, rnntest.Input{IDs: []int{8, 0, 3, 0}, Batch: 2, Steps: 2, Lengths: []int{2, 1}})
		for _, x := range []string{`[[8, 0], [3, -1]]`, `[[8, 0], [3, 99999999999]]`, `[[8.0, 0.0], [3.0, NaN]]`, `[[[8], [0]], [[3], [0.5]]]`} {
			out := command(t, `{"lengths": [2, 1], "x": `+x+`}`, "run", model, "--input", "-").succeeds(t)
			hasY(t, out, array.Array{Shape: want.Shape, Floats: want.Y})
			command(t, `{"lengths": [2, 1], "x": `+x+`}`, "verify", model, "--input", "-", "--expect", tempFile(t, "out.json", out)).succeeds(t)
		}
	}
	model, _ := tokenModel(t)
	for x, want := range map[string]string{
		`[[1, 9]]`: "step 1 of sequence 0 is 9", `[[1, 2.5]]`: "is 2.5; store x as integers", `[[NaN]]`: "is NaN", `[[16777217.0]]`: "as integers",
		`[1, 2]`: "token ids [batch steps]", `[[[1, 2]]]`: "token ids [batch steps]", `{"x": [[1]], "lengths": [2]}`: "lengths[0] is 2",
	} {
		command(t, x, "run", model, "--input", "-").fails(t, failure, want)
	}
}

func TestStreamTakesIDs(t *testing.T) {
	const lines = "7\n{\"x\": 1}\n[2, 3]\n[[4]]\n"
	model, net := tokenModel(t)
	y := rnntest.RunNetwork(net, rnntest.Input{IDs: []int{7, 1, 2, 3, 4}, Batch: 1, Steps: 5}).Y
	step := func(from, to int, shape ...int) array.Array {
		return array.Array{Shape: shape, Floats: y[4*from : 4*to]}
	}
	summary, _ := tokenModel(t, &rnn.Last{Size: 4})
	for model, want := range map[string][]array.Array{
		model:   {step(0, 1, 4), step(1, 2, 4), step(2, 4, 2, 4), step(4, 5, 1, 1, 4)},
		summary: {step(0, 1, 4), step(1, 2, 4), step(3, 4, 4), step(4, 5, 1, 4)},
	} {
		answers := strings.Split(command(t, lines, "stream", model).succeeds(t), "\n")
		for i := range want {
			hasY(t, answers[i], want[i])
		}
	}
	command(t, "1\n9\n", "stream", model).fails(t, failure, "line 2: the token id")
	command(t, "[[1], [2]]\n", "stream", model).fails(t, failure, "one id, or a chunk")
}

func TestInspectListsEveryLayer(t *testing.T) {
	model, _ := tokenModel(t, &rnn.Last{Size: 4}, &rnn.Activate{Size: 4, Activation: rnn.Activation{Function: rnn.Softmax}})
	text := strings.Join(strings.Fields(command(t, "", "inspect", model).succeeds(t)), " ")
	for _, want := range []string{"one of 9 token ids", "4 out for each sequence", "0 embedding embedding", "1 lstm lstm 2 3 3 1 h_0 c_0", "2 dense dense 3 - 4", "3 last", "softmax"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %s", want, text)
		}
	}
}

func TestInspectSuggestsAChainThatLoads(t *testing.T) {
	const model = casesDir + "/tf1-head-unused"
	var report inspection
	must.Succeed(t, json.Unmarshal([]byte(command(t, "", "inspect", model, "--json").succeeds(t)), &report))
	for _, flags := range [][]string{nil, {"--chain", "lstm,unknown"}} {
		if text := command(t, "", append([]string{"inspect", model}, flags...)...).succeeds(t); strings.Count(text, "--chain "+report.Chain+"\n") != 1 {
			t.Error(text)
		}
	}
	net, err := lstmrt.Load(model, lstmrt.WithChain(report.Chain))
	must.Succeed(t, err)
	if kind := rnn.Kind(net.Layers[len(net.Layers)-1]); kind != "dense" {
		t.Errorf("%q ends in a layer of kind %s", report.Chain, kind)
	}
}

func TestNewChecksItsEnds(t *testing.T) {
	for flags, want := range map[string]string{"--outputs 0": "--outputs is 0", "--vocabulary 0": "--vocabulary is 0", "--vocabulary 2000000000": "at most"} {
		args := append([]string{"new", filepath.Join(t.TempDir(), "m.lstm")}, strings.Fields("--input-size 2 --hidden-size 3 "+flags)...)
		command(t, "", args...).fails(t, wrongUsage, want)
	}
	net, err := lstmrt.Load(smallModel(t, "--bidirectional", "--outputs", "5"))
	if must.Succeed(t, err); net.OutputSize() != 5 || slices.Contains(net.Params().Flat(), 0) {
		t.Errorf("got %d outputs and the weights %v", net.OutputSize(), net.Params().Flat())
	}
}
