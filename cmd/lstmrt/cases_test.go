package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable"
)

// publicDir has models that others trained. It lies outside the repository, and may be absent.
const publicDir = "../../../shared/public-models"

// A goldenCase is a model, an input, and the output that its framework computes.
type goldenCase struct {
	dir      string
	Model    string
	Flags    []string
	Expect   string // "ok" or "error"
	Mentions []string
	Atol     float64
	rounded  bool // Atol grows with an array's largest value, beyond 1
}

func eachCase(t *testing.T, test func(*testing.T, goldenCase)) {
	own, err := filepath.Glob(casesDir + "/*/case.json")
	public, _ := filepath.Glob(publicDir + "/*/case.json")
	if len(own) == 0 {
		t.Fatal("found no cases:", err)
	}
	if len(public) == 0 {
		t.Run("public models", func(t *testing.T) { t.Skip("they are not here") })
	}
	for _, file := range slices.Concat(own, public) {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c := goldenCase{dir: dir}
			must.Succeed(t, json.Unmarshal([]byte(contents(t, filepath.Join(dir, "case.json"))), &c))
			c.Model = filepath.Join(dir, c.Model)
			test(t, c)
		})
	}
}

// holds runs the case, and compares its output or its refusal.
func (c goldenCase) holds(t *testing.T, backend string) {
	output := filepath.Join(t.TempDir(), "out.npz")
	r := command(t, "", append([]string{"run", c.Model, "--input", filepath.Join(c.dir, "input.npz"), "--output", output, "--backend", backend}, c.Flags...)...)
	if c.Expect == "error" {
		// A case's directory often has a telling name, which must not count as a mention.
		message := strings.ToLower(strings.ReplaceAll(r.err, c.dir, ""))
		_, err := os.Stat(output)
		if r.status != failure || err == nil || !slices.ContainsFunc(c.Mentions, func(word string) bool { return strings.Contains(message, word) }) {
			t.Errorf("got exit status %d and %q, want 1, one of %q, and no output", r.status, r.err, c.Mentions)
		}
		return
	}
	r.succeeds(t)
	got, err := npy.ReadArchive(output)
	must.Succeed(t, err)
	expected, err := npy.ReadArchive(filepath.Join(c.dir, "expected.npz"))
	must.Succeed(t, err)
	for name, want := range expected {
		limit := c.Atol
		if c.rounded {
			limit *= max(1, rnn.Distance(want.Floats, make([]float32, len(want.Floats))))
		}
		if d := rnn.Distance(got[name].Floats, want.Floats); d > limit || !slices.Equal(got[name].Shape, want.Shape) {
			t.Errorf("%s has shape %v, want %v, and is off by %g", name, got[name].Shape, want.Shape, d)
		}
	}
}

// converted returns the same case as a .lstm file, which needs no flags.
func (c goldenCase) converted(t *testing.T) goldenCase {
	path := filepath.Join(t.TempDir(), "model.lstm")
	command(t, "", append([]string{"convert", c.Model, path}, c.Flags...)...).succeeds(t)
	c.Model, c.Flags = path, nil
	return c
}

func TestCases(t *testing.T) {
	for _, backend := range []string{"cpu", "gonum", "auto"} {
		t.Run(backend, func(t *testing.T) {
			eachCase(t, func(t *testing.T, c goldenCase) { c.holds(t, backend) })
		})
	}
}

func TestCasesInInt16(t *testing.T) {
	eachCase(t, func(t *testing.T, c goldenCase) {
		c.Flags, c.Atol, c.rounded = append(c.Flags, "--precision", "int16"), rnntest.Int16Tolerance, true
		c.holds(t, "auto")
	})
}

func TestCasesAfterConversion(t *testing.T) {
	eachCase(t, func(t *testing.T, c goldenCase) {
		if c.Expect == "ok" {
			c.converted(t).holds(t, "auto")
		}
	})
}

func TestCasesOnTheGPU(t *testing.T) {
	if _, err := describeGPU(0); err != nil {
		if os.Getenv("LSTMRT_NEED_GPU") != "" {
			t.Fatal(err)
		}
		t.Skip("there is neither a GPU nor the stand-in:", err)
	}
	eachCase(t, func(t *testing.T, c goldenCase) {
		if c.Expect == "ok" {
			if feature := beyondCUDNN(t, c.converted(t).Model); feature != "" {
				c.Expect, c.Mentions = "error", []string{strings.ToLower(feature)}
			}
		}
		c.holds(t, "cudnn")
	})
}

func beyondCUDNN(t *testing.T, model string) string {
	net, err := lstmrt.Load(model)
	must.Succeed(t, err)
	for _, layer := range net.LSTMs() {
		for i := range layer.Cells {
			if feature := saveable.Inexpressible(&layer.Cells[i]); feature != "" {
				return feature
			}
		}
	}
	return ""
}

func TestInspectDescribesEveryCase(t *testing.T) {
	eachCase(t, func(t *testing.T, c goldenCase) {
		args := append([]string{"inspect", c.Model}, c.Flags...)
		var report inspection
		must.Succeed(t, json.Unmarshal([]byte(command(t, "", append(args, "--json")...).succeeds(t)), &report))
		if runs := c.Expect == "ok"; len(report.Tensors) == 0 || runs != (report.Refused == "") || runs != (len(report.Layers) > 0) {
			t.Fatalf("%+v", report)
		}
		if text := command(t, "", args...).succeeds(t); !strings.Contains(text, report.Tensors[0].Name) || !strings.Contains(text, report.Refused) {
			t.Error(text)
		}
	})
}
