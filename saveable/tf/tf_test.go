package tf_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

var corpus = os.DirFS("../../testdata/cases")

func TestCorpus(t *testing.T) { runCases(t, corpus, "tf1-*") }

func TestGraphs(t *testing.T) {
	for _, version := range []string{"1.1", "1.14"} {
		t.Run(version, func(t *testing.T) { runCases(t, fixtures(t, version), "*") })
	}
}

func TestPublicModel(t *testing.T) {
	const dir = "../../../shared/public-models"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the public models are not beside the repository")
	}
	runCases(t, os.DirFS(dir), "tf1-*")
}

// fixtures opens the checkpoints that testdata/generate.py wrote.
func fixtures(t testing.TB, version string) fs.FS {
	archive := must.Get(zip.OpenReader("testdata/tensorflow-" + version + ".zip"))
	t.Cleanup(func() { archive.Close() })
	return archive
}

func runCases(t *testing.T, fsys fs.FS, pattern string) {
	files := must.Get(fs.Glob(fsys, pattern+"/case.json"))
	if len(files) == 0 {
		t.Fatal("found no cases")
	}
	for _, file := range files {
		if strings.HasPrefix(file, "tf1-h5") {
			continue // no checkpoint
		}
		t.Run(path.Dir(file), func(t *testing.T) { runCase(t, must.Get(fs.Sub(fsys, path.Dir(file)))) })
	}
}

func runCase(t *testing.T, dir fs.FS) {
	var c struct {
		Model, Expect   string
		Flags, Mentions []string
		Atol            float64
	}
	if err := json.Unmarshal(must.Get(fs.ReadFile(dir, "case.json")), &c); err != nil {
		t.Fatal(err)
	}
	if objectBased := slices.Contains(c.Mentions, "object-based"); tf.Match(dir, c.Model) == objectBased {
		t.Fatal("Match must take all but the object-based checkpoints")
	}
	checkpoint, err := tf.Read(dir, c.Model, options(c.Flags...))
	if c.Expect == "error" {
		t.Log(err)
		if err == nil || !slices.ContainsFunc(c.Mentions, func(m string) bool { return strings.Contains(strings.ToLower(err.Error()), m) }) {
			t.Fatalf("got the error %v, want one of %q", err, c.Mentions)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	got := compute(checkpoint.Network, must.Get(npy.ParseArchive(must.Get(fs.ReadFile(dir, "input.npz")))))
	for name, want := range must.Get(npy.ParseArchive(must.Get(fs.ReadFile(dir, "expected.npz")))) {
		if d := rnn.Distance(got[name], want.Floats); d > c.Atol {
			t.Errorf("%s is %g from TensorFlow's", name, d)
		}
	}
}

func compute(net *rnn.Network, arrays map[string]array.Array) map[string][]float32 {
	x := arrays["x"]
	in := rnntest.Input{X: x.Floats, Batch: x.Shape[0], Steps: x.Shape[1], Lengths: must.Get(arrays["lengths"].Integers())}
	if net.Vocabulary() > 0 {
		in.IDs = must.Get(x.Integers())
	}
	for k := range net.LSTMs() {
		in.State = append(in.State, rnn.LayerState{H: arrays[fmt.Sprint("h_", k)].Floats, C: arrays[fmt.Sprint("c_", k)].Floats})
	}
	result := rnntest.RunNetwork(net, in)
	out := map[string][]float32{"y": result.Y}
	for k, s := range result.State {
		out[fmt.Sprint("h_", k)], out[fmt.Sprint("c_", k)] = s.H, s.C
	}
	return out
}

func options(args ...string) (o chain.Options) {
	flags := flag.NewFlagSet("", flag.PanicOnError)
	flags.StringVar(&o.Layer, "layer", "", "")
	flags.StringVar(&o.Chain, "chain", "", "")
	flags.StringVar(&o.Activations, "activations", "", "")
	flags.IntVar(&o.InputSize, "input-size", 0, "")
	flags.IntVar(&o.HiddenSize, "hidden-size", 0, "")
	flags.IntVar(&o.Layers, "layers", 0, "")
	flags.BoolVar(&o.Bidirectional, "bidirectional", false, "")
	flags.Func("forget-bias", "", func(text string) error {
		o.ForgetBias = new(float32(must.Get(strconv.ParseFloat(text, 32))))
		return nil
	})
	_ = flags.Parse(args) // it panics instead
	return o
}

func TestDescription(t *testing.T) {
	got := must.Get(tf.Read(corpus, "tf1-basic-static", chain.Options{}))
	if names := got.Network.Params().Names(); !slices.Equal(names, []string{"rnn/basic_lstm_cell/kernel", "rnn/basic_lstm_cell/bias"}) {
		t.Errorf("the parameters are %q", names)
	}
	want := rnn.Setting{Layer: "rnn/basic_lstm_cell", Name: "forget-bias", Value: "1", Source: "tf1-basic-static/model.ckpt.meta"}
	if got.Format != "tf" || !slices.Contains(got.Settings, want) {
		t.Errorf("got format %q and settings %v, want %v among them", got.Format, got.Settings, want)
	}
}

func TestRoles(t *testing.T) {
	roles := func(c *rnn.Checkpoint) map[rnn.Role]int {
		counts := map[rnn.Role]int{}
		for _, tensor := range c.Tensors {
			counts[tensor.Role]++
		}
		return counts
	}
	// Both forms are used. Adam has two slots and two scalars.
	if got := roles(must.Get(tf.Read(corpus, "tf1-cudnn-adam", chain.Options{}))); got[rnn.Used] != 3 || got[rnn.Optimizer] != 4 || got[rnn.Unused] != 0 {
		t.Errorf("the roles are %v", got)
	}
	_, err := tf.Read(corpus, "tf1-head-unused/model.ckpt-3", chain.Options{})
	refused, ok := errors.AsType[*rnn.RefusedError](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	if got := roles(refused.Contents); got[rnn.Unused] != 4 || got[rnn.Optimizer] != 11 || len(refused.Contents.Settings) == 0 {
		t.Errorf("the roles are %v and the settings %v", got, refused.Contents.Settings)
	}
}

func TestOfferedFlagsWork(t *testing.T) {
	for _, c := range []struct {
		fsys fs.FS
		name string
	}{{corpus, "tf1-two-lstms"}, {corpus, "tf1-head-unused/model.ckpt-3"}, {fixtures(t, "1.14"), "separate-calls-unasked"}} {
		_, err := tf.Read(c.fsys, c.name, chain.Options{})
		offers := strings.Split(fmt.Sprint(err), "\n  ")[1:]
		if len(offers) == 0 {
			t.Errorf("%s: no flags in %v", c.name, err)
		}
		for _, offer := range offers {
			if _, err := tf.Read(c.fsys, c.name, options(strings.Fields(offer)...)); err != nil {
				t.Errorf("%s with %s: %v", c.name, offer, err)
			}
		}
	}
}

func TestFlagsAgainstTheFile(t *testing.T) {
	for _, c := range []struct{ name, flags, want string }{
		{"tf1-basic-static", "--forget-bias 1 --activations sigmoid,tanh --hidden-size 5", ""},
		{"tf1-basic-static", "--layer rnn/basic_lstm_cell/kernel:0", ""},
		{"tf1-basic-static", "--forget-bias 0", "contradicts"},
		{"tf1-basic-static", "--activations sigmoid,relu", "contradicts"},
		{"tf1-cudnn-adam", "--layer cudnn_lstm", ""},
		{"tf1-cudnn-adam", "--chain lstm:cudnn_lstm/opaque_kernel", ""},
		{"tf1-cudnn-no-meta", "--forget-bias 1", "contradicts"},
		{"tf1-cudnn-opaque-meta", "--layers 1", "contradicts"},
		{"tf1-cudnn-opaque-flags", "--input-size 8 --hidden-size 4 --layers 2", "values"},
		{"tf1-cudnn-opaque-flags", "--input-size 8 --hidden-size -4 --layers 2", "from 1 to"},
		{"tf1-forget-bias-flag", "--forget-bias NaN", "finite"},
	} {
		_, err := tf.Read(corpus, c.name, options(strings.Fields(c.flags)...))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.name, c.flags, err, c.want)
		}
	}
}
