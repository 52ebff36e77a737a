package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// trainingFile has 4 sequences of 3 steps and 2 features, and a target given as JSON.
func trainingFile(t *testing.T, target string) string {
	return tempFile(t, "data.json", `{"lengths": [3, 1, 2, 3], "target": `+target+`,
		"x": [[[1,0],[0,1],[1,1]], [[2,0],[0,2],[2,2]], [[-1,0],[0,-1],[-1,-1]], [[0.5,0],[0,0.5],[0.5,0.5]]]}`)
}

const everyStep = "[[0,1,1],[1,0,0],[0,0,0],[1,1,0]]"

func training(t *testing.T, model, data, out, flags string) result {
	return command(t, "", append([]string{"train", model, "--data", data, "--output", out}, strings.Fields(flags)...)...)
}

func loadCheckpoint(t *testing.T, path string) *rnn.Checkpoint {
	t.Helper()
	checkpoint, err := lstmrt.LoadCheckpoint(path)
	must.Succeed(t, err)
	return checkpoint
}

func TestTrainResumesFromTheModel(t *testing.T) {
	model, data, dir := smallModel(t, "--layers", "2", "--outputs", "1"), trainingFile(t, everyStep), t.TempDir()
	whole, halves := filepath.Join(dir, "whole.lstm"), filepath.Join(dir, "halves.lstm")
	const flags = " --loss mse --batch-size 2 --rate 0.01 --optimizer adamw --dropout 0.2 --validation 0.25 --truncate 2 --clip-norm 1 --seed 3 --freeze dense/bias"
	training(t, model, data, whole, "--steps 5"+flags).succeeds(t)
	r := training(t, model, data, whole, "--steps 20"+flags)
	if out := r.succeeds(t); !strings.Contains(out, "step 20: loss") || !strings.Contains(r.err, "step 7 (7 of 20)") || !strings.Contains(r.err, ", validation ") || strings.ContainsAny(r.err, "\r\x1b") {
		t.Errorf("got %+v", r)
	}
	training(t, model, data, halves, "--steps 10"+flags).succeeds(t)
	training(t, halves, data, halves, "--steps 10").succeeds(t)
	if contents(t, whole) != contents(t, halves) {
		t.Error("10 steps and 10 more give another file than 20")
	}
	if out := command(t, "", "inspect", whole).succeeds(t); !strings.Contains(out, "after step 20") || !strings.Contains(out, "--optimizer adamw --rate 0.01") {
		t.Errorf("inspect gives %s", out)
	}

	want := loadCheckpoint(t, whole).Training.Recipe
	want.Optimizer, want.Dropout, want.InOrder, want.Frozen = train.SGD(0.01, 0.5), 0, true, nil
	r = training(t, whole, data, halves, "--steps 1 --optimizer sgd --momentum 0.5 --dropout 0 --no-shuffle --freeze=")
	if r.succeeds(t); !strings.Contains(r.err, "optimizer state is left out") {
		t.Errorf("got %+v", r)
	}
	if got := loadCheckpoint(t, halves).Training; got.Step != 21 || fmt.Sprint(got.Recipe) != fmt.Sprint(want) {
		t.Errorf("got %+v, want %+v", got.Recipe, want)
	}
	training(t, whole, data, halves, "--steps 1 --restart --loss mse").succeeds(t)
	want = rnn.Recipe{Loss: rnn.MSE, Optimizer: train.Adam(0.001), BatchSize: 32}
	if got := loadCheckpoint(t, halves).Training; got.Step != 1 || fmt.Sprint(got.Recipe) != fmt.Sprint(want) {
		t.Errorf("got %+v, want %+v", got.Recipe, want)
	}
}

func TestEqualTargetsInOtherForms(t *testing.T) {
	for _, c := range []struct {
		outputs, loss string
		targets       []string
	}{
		{"1", "mse", []string{"[0,1,1,0]", "[[0],[1],[1],[0]]", "[0.0,1.0,1.0,0.0]"}},
		{"1", "cross-entropy", []string{everyStep, "[[[0],[1],[1]],[[1],[9],[9]],[[0],[0],[9]],[[1],[1],[0]]]"}},
		{"2", "cross-entropy", []string{"[0,1,1,0]", "[[0],[1],[1],[0]]", "[0.0,1.0,1.0,0.0]", "[[1,0],[0,1],[0,1],[1,0]]"}},
		{"3", "cross-entropy", []string{everyStep, "[[0,1,1],[1,-100,-100],[0,0,-100],[1,1,0]]", "[[0,1,1],[1,1e30,-0.5],[0,0,7.5],[1,1,0]]"}},
	} {
		model, out := smallModel(t, "--outputs", c.outputs), filepath.Join(t.TempDir(), "out.lstm")
		var first []float32
		for _, target := range c.targets {
			training(t, model, trainingFile(t, target), out, "--steps 3 --loss "+c.loss).succeeds(t)
			weights := loadCheckpoint(t, out).Network.Params().Flat()
			if first == nil {
				first = weights
			}
			if d := rnn.Distance(weights, first); d > 1e-6 {
				t.Errorf("with %s the weights are off by %g", target, d)
			}
		}
	}
}

func TestTrainRefusesBeforeTheFirstStep(t *testing.T) {
	model, dir := smallModel(t, "--outputs", "3"), t.TempDir()
	data, old := trainingFile(t, everyStep), tempFile(t, "old.lstm", "precious")
	out, entropy := filepath.Join(dir, "out.lstm"), "--loss cross-entropy "
	for _, c := range []struct {
		model, data, out, flags string
		status                  int
		want                    string
	}{
		{model, data, out, "", wrongUsage, "--loss"},
		{model, data, out, "--loss hinge", wrongUsage, "hinge"},
		{model, data, out, entropy + "--rate 0", wrongUsage, "--rate is 0"},
		{model, data, out, entropy + "--dropout 1", wrongUsage, "dropout is 1"},
		{model, data, out, entropy + "--batch-size 0", wrongUsage, "--batch-size is 0"},
		{model, data, out, entropy + "--validate-every 5", wrongUsage, "--validation 0.1"},
		{peepholeModel(t), data, out, "--loss mse --dropout 0.1", failure, "leave dropout off"},
		{model, data, out, entropy + "--momentum 0.9", failure, "use sgd"},
		{model, data, out, entropy + "--freeze words", failure, `cannot freeze "words"`},
		{model, tempFile(t, "x.json", `{"x": [[[1,2]]], "y": [1]}`), old, entropy, failure, "no array named target"},
		{model, trainingFile(t, "[0,1,2]"), old, entropy, failure, "classes of shape [4] or"},
		{model, trainingFile(t, "[0,1,2,3]"), old, entropy, failure, "sequence 3 is class 3"},
		{model, trainingFile(t, "[0,1,2,1.5]"), old, entropy, failure, "not a whole number"},
		{model, trainingFile(t, "[0,1,2,0]"), old, "--loss mse", failure, "needs [4 3] or [4 3 3]"},
		{model, trainingFile(t, "[[0,1,0],[1,0,0],[0,0,1],[1,0,0]]"), old, entropy, failure, "one-hot"},
		{model, data, filepath.Join(dir, "no", "out.lstm"), entropy, failure, "cannot write"},
		{model, data, dir, entropy + "--to native", failure, "directory"},
		{model, data, filepath.Join(dir, "out"), entropy, failure, "names no format"},
		{model, data, data, entropy + "--to native", failure, "would replace the data"},
		{model, data, model, entropy + "--to onnx", failure, "would lose the original"},
		{model, data, tempFile(t, "cut.h5", "\x89HDF\r\n\x1a\n"), entropy + "--group g", failure, "cut.h5"},
		{model, data, out, entropy + "--curve " + out, failure, "--curve"},
		{model, data, out, entropy + "--curve " + filepath.Join(dir, "no", "loss.svg"), failure, "loss.svg"},
		{peepholeModel(t), data, old, "--loss mse --to torch", failure, "peepholes"},
		{peepholeModel(t), data, filepath.Join(dir, "out.pt"), "--loss mse", failure, "peepholes"},
	} {
		r := training(t, c.model, c.data, c.out, c.flags+" --steps 1")
		if r.fails(t, c.status, c.want); strings.Contains(r.err, "training on") {
			t.Errorf("%s: it began: %s", c.want, r.err)
		}
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil || contents(t, old) != "precious" {
		t.Errorf("it wrote %v, or replaced the old output", left)
	}
}

func peepholeModel(t *testing.T) string {
	net, path := rnn.Geometry{Input: 2, Hidden: 1, Layers: 1}.Zeros("lstm").Network(), filepath.Join(t.TempDir(), "peepholes.lstm")
	c := &net.LSTMs()[0].Cells[0]
	c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = []float32{1}, []float32{1}, []float32{1}
	must.Succeed(t, lstmrt.Save(path, net))
	return path
}

func TestTrainWritesEveryFormat(t *testing.T) {
	model, data, dir := smallModel(t, "--outputs", "1"), trainingFile(t, everyStep), t.TempDir()
	for _, extension := range strings.Fields("ckpt keras pt safetensors onnx h5") {
		for range 2 {
			r := training(t, model, data, filepath.Join(dir, "out."+extension), "--loss mse --steps 3 --save-every 1")
			if r.succeeds(t); strings.Count(r.err, "optimizer state is left out") != 1 {
				t.Errorf("%s: %s", extension, r.err)
			}
		}
	}
}

func TestKerasLayersStayFrozen(t *testing.T) {
	const model = "testdata/frozen.keras" // an embedding, a bidirectional LSTM and a dense layer
	data, out := tempFile(t, "data.json", `{"x": [[1,2,0]], "target": [1]}`), filepath.Join(t.TempDir(), "out.lstm")
	before := loadCheckpoint(t, model).Network.Params()
	for flags, frozen := range map[string]string{"": "[words/embeddings both/forward/kernel both/forward/bias]", "--freeze=": "[]", "--restart": "[]"} {
		training(t, model, data, out, "--loss mse --steps 1 "+flags).succeeds(t)
		var same []string
		for i, values := range loadCheckpoint(t, out).Network.Params().Values() {
			if slices.Equal(values, before.Values()[i]) {
				same = append(same, before.Names()[i])
			}
		}
		if fmt.Sprint(same) != frozen {
			t.Errorf("with %q, the unchanged parameters are %v", flags, same)
		}
	}
}

func TestSeveralLabelsAreNotTakenForClasses(t *testing.T) {
	net, model := loadCheckpoint(t, smallModel(t, "--outputs", "3")).Network, filepath.Join(t.TempDir(), "labels.lstm")
	net.Layers = append(net.Layers, &rnn.Activate{Size: 3, Activation: rnn.Activation{Function: rnn.Sigmoid}})
	must.Succeed(t, lstmrt.Save(model, net))
	training(t, model, trainingFile(t, everyStep), model, "--loss cross-entropy --steps 1").succeeds(t)
	want, err := train.New(net, loadCheckpoint(t, model).Training.Recipe)
	must.Succeed(t, err)
	defer want.Close()
	x := []float32{1, 0, 0, 1, 1, 1, 2, 0, 0, 2, 2, 2, -1, 0, 0, -1, -1, -1, 0.5, 0, 0, 0.5, 0.5, 0.5}
	_, err = want.Step(t.Context(), train.Data{Input: lstmrt.Input{X: x, Batch: 4, Steps: 3, Lengths: []int{3, 1, 2, 3}}, Targets: []float32{0, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 0}})
	must.Succeed(t, err)
	if d := rnn.Distance(loadCheckpoint(t, model).Network.Params().Flat(), want.Network().Params().Flat()); d > 1e-6 {
		t.Errorf("the weights are off by %g", d)
	}
}

func TestDivergingSavesTheLastGoodWeights(t *testing.T) {
	data, out := trainingFile(t, everyStep), filepath.Join(t.TempDir(), "out.lstm")
	training(t, smallModel(t, "--outputs", "1"), data, out, "--loss mse --steps 100 --optimizer sgd --rate 1000").fails(t, failure, "last good weights")
	if step := loadCheckpoint(t, out).Training.Step; step == 0 || step == 100 {
		t.Errorf("it stopped at step %d", step)
	}
	training(t, out, data, out, "--steps 1 --rate 1e-30").succeeds(t)
}

func TestConvertSaysWhenOptimizerStateIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	native, onnx := filepath.Join(dir, "m.lstm"), filepath.Join(dir, "m.onnx")
	for _, c := range []struct {
		line    string
		notices int
	}{
		{casesDir + "/tf1-cudnn-adam " + onnx, 1},
		{casesDir + "/torch-training-checkpoint/" + caseModel(t, "torch-training-checkpoint") + " " + native + " --chain lstm", 1},
		{casesDir + "/keras3-zip/" + caseModel(t, "keras3-zip") + " " + native, 1},
		{casesDir + "/keras2-h5/" + caseModel(t, "keras2-h5") + " " + native, 1},
		{casesDir + "/tf1-adam-slots " + native + " --chain lstm", 1}, // the head's
		{casesDir + "/tf1-adam-slots " + native + " --chain lstm,dense:dense", 0},
		{casesDir + "/keras2-saved-model/" + caseModel(t, "keras2-saved-model") + " " + native, 0},
		{casesDir + "/tf1-cudnn-adam " + native, 0},
		{native + " " + native, 0},
		{native + " " + onnx, 1},
		{onnx + " " + filepath.Join(dir, "again.lstm"), 0},
	} {
		r := command(t, "", strings.Fields("convert "+c.line)...)
		if r.succeeds(t); strings.Count(r.err, "optimizer state is left out") != c.notices {
			t.Errorf("%s: got %q", c.line, r.err)
		}
	}
	if got, want := loadCheckpoint(t, native).Training, loadCheckpoint(t, casesDir+"/tf1-cudnn-adam").Training; len(got.Moments) != 3 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Error("the training state changed")
	}
}

func caseModel(t *testing.T, name string) string {
	var c struct{ Model string }
	must.Succeed(t, json.Unmarshal([]byte(contents(t, filepath.Join(casesDir, name, "case.json"))), &c))
	return c.Model
}

func TestTheCurve(t *testing.T) {
	path := filepath.Join(t.TempDir(), "loss.svg")
	for _, steps := range []int{1, 50} {
		training(t, smallModel(t, "--outputs", "1"), trainingFile(t, everyStep), os.DevNull, fmt.Sprint("--to native --loss mse --validation 0.5 --curve ", path, " --steps ", steps)).succeeds(t)
		var svg struct {
			Lines []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		}
		text := contents(t, path)
		must.Succeed(t, xml.Unmarshal([]byte(text), &svg))
		if len(svg.Lines) != 2 || len(strings.Fields(svg.Lines[1].Points)) != steps+1 || strings.Contains(text, "NaN") || strings.Contains(text, "%!") {
			t.Errorf("got %s", text)
		}
	}

	var long curve
	const steps = 100_000
	for step := range int64(steps) {
		long.add(train.Progress{Step: step, Loss: 2 * float64(step)})
	}
	points := long.training.points
	if len(points) > maxPoints || points[len(points)-1].step.value() < 0.99*steps ||
		slices.ContainsFunc(points, func(p point) bool { return math.Abs(p.loss.value()-2*p.step.value()) > 1e-6 }) {
		t.Errorf("a long run has the points %v", points)
	}
}
