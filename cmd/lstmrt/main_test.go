package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestHelp(t *testing.T) {
	for _, line := range []string{
		"--help", "help", "help run", "run -h", "stream --help", "inspect --help", "convert --help", "verify --help", "new --help", "doctor --help",
	} {
		if r := command(t, "", strings.Fields(line)...); r.status != 0 || r.err != "" || !strings.Contains(r.out, "Example") {
			t.Errorf("%s: %+v", line, r)
		}
	}
}

func TestVersion(t *testing.T) {
	var report diagnosis
	must.Succeed(t, json.Unmarshal([]byte(command(t, "", "doctor", "--json").succeeds(t)), &report))
	if r := command(t, "", "--version"); r.succeeds(t) != "lstmrt "+report.Versions["lstmrt"]+"\n" || r.err != "" {
		t.Errorf("%+v", r)
	}
}

func TestWrongUsage(t *testing.T) {
	for line, want := range map[string]string{
		"":                                            "run",
		"walk":                                        "walk",
		"run m":                                       "--input",
		"run m -i x --colour":                         "--colour",
		"run m -i x --backend tpu":                    "tpu",
		"run m -i x --threads -1":                     "--threads is -1",
		"doctor --device -1":                          "--device is -1",
		"run m -i x -o m.lstm":                        `".lstm"`,
		"stream m --layer a --chain lstm":             "--chain",
		"inspect m --hidden-size 0":                   "--hidden-size is 0",
		"inspect m --forget-bias NaN":                 "finite",
		"verify m -i x --expect y --atol NaN":         "--atol",
		"verify m -i - --expect -":                    "standard input",
		"convert m n --to pdf":                        "pdf",
		"new m.lstm --input-size 2":                   "--hidden-size",
		"new m.lstm --input-size 2 --hidden-size 0":   "hidden size 0",
		"new m --input-size 2 --hidden-size 16000000": "limit",
	} {
		r := command(t, "", strings.Fields(line)...)
		if r.fails(t, wrongUsage, want); r.out != "" {
			t.Errorf("%s printed %q", line, r.out)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "\x1b[2Jname"
	model := filepath.Join(t.TempDir(), "model.lstm")
	must.Succeed(t, lstmrt.Save(model, rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros(name).Network()))
	for _, args := range [][]string{{"inspect", model}, {"inspect", model, "--layer", "other"}, {"run", model, "--input", name}, {name}} {
		if r := command(t, "", args...); strings.Contains(r.out+r.err, "\x1b") || !strings.Contains(r.out+r.err, "2Jname") {
			t.Errorf("%q: %q %q", args, r.out, r.err)
		}
	}
}

func TestNew(t *testing.T) {
	model := smallModel(t, "--layers", "2", "--bidirectional", "--seed", "5")
	if same := smallModel(t, "--layers", "2", "--bidirectional", "--seed", "5"); contents(t, model) != contents(t, same) {
		t.Error("equal seeds gave different files")
	}
	if other := smallModel(t, "--layers", "2", "--bidirectional"); contents(t, model) == contents(t, other) {
		t.Error("the seed changed nothing")
	}
	var report inspection
	must.Succeed(t, json.Unmarshal([]byte(command(t, "", "inspect", model, "--json").succeeds(t)), &report))
	if report.InputSize != 2 || report.OutputSize != 6 || len(report.Layers) != 2 || report.Size != 2*12*(6+10) {
		t.Errorf("%+v", report)
	}
}

func TestConvert(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(casesDir+"/tf1-adam-slots")))
	must.Succeed(t, os.CopyFS(dir+"/torch", os.DirFS(casesDir+"/torch-safetensors")))
	t.Chdir(dir)
	convert := func(args ...string) result {
		return command(t, "", append([]string{"convert", "--chain", "lstm"}, args...)...)
	}
	r := convert("model.ckpt-3", "a.lstm")
	if r.succeeds(t); !strings.Contains(r.err, "optimizer state") || !strings.Contains(r.err, "unused weights") {
		t.Errorf("the notices are %q", r.err)
	}
	if r := convert("a.lstm", "b", "--to", "native"); r.succeeds(t) != "" || r.err != "" || contents(t, "a.lstm") != contents(t, "b") {
		t.Errorf("converting again changed the file, or said %q", r.err)
	}
	convert("a.lstm", "a.lstm").succeeds(t)
	convert("a.lstm", "a.pdf").fails(t, failure, "names no format")
	convert("model.ckpt-3", "model.ckpt-3.index", "--to", "native").fails(t, failure, "part of a TensorFlow checkpoint")
	convert("model.ckpt-3.meta", "model.ckpt-3", "--to", "tf").fails(t, failure, "onto itself")
	if r := convert("a.lstm", "a.ckpt"); r.succeeds(t) != "" || !strings.Contains(r.err, "--forget-bias 1") {
		t.Errorf("the advice is %q", r.err)
	}
	convert("torch/model.safetensors", "torch/model.safetensors", "--to", "native").fails(t, failure, "onto itself")
}

func TestDoctor(t *testing.T) {
	var report diagnosis
	must.Succeed(t, json.Unmarshal([]byte(command(t, "", "doctor", "--json").succeeds(t)), &report))
	if len(report.Kernels) == 0 || len(report.Tests) < 3 || (report.GPU == nil) == (report.NoGPU == "") {
		t.Errorf("%+v", report)
	}
	if report.GPU != nil {
		command(t, "", "doctor", "--device", "999").fails(t, 1, "--device")
	} else if text := command(t, "", "doctor").succeeds(t); !strings.Contains(text, "no GPU") || !strings.Contains(text, "gonum") {
		t.Error(text)
	}
}
