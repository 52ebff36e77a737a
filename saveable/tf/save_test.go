package tf_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

type saver func(string, *rnn.Network) ([]string, error)

// menu has what TensorFlow can express, with these variants of a cell.
func menu(variants ...string) rnntest.Menu {
	m := rnntest.Everything.Without("masking")
	m.Variants = slices.DeleteFunc(slices.Clone(m.Variants), func(v rnntest.Variant) bool { return !slices.Contains(variants, v.Name) })
	m.Projection = slices.Contains(variants, "projection clip")
	return m
}

var (
	opaqueMenu = menu("no bias", "two biases", "forget bias")
	fullMenu   = menu("no bias", "two biases", "forget bias", "peepholes", "cell clip", "projection clip", "relu")
)

// randomNetworks gives adjacent LSTMs one name in every other network, and often one that TensorFlow forbids.
func randomNetworks(menu rnntest.Menu, count int) []*rnn.Network {
	rng := rand.New(rand.NewPCG(3, 4))
	var nets []*rnn.Network
	for i := range count {
		net := rnntest.RandomNetwork(rng, menu)
		for _, l := range net.LSTMs() {
			if i%2 == 0 {
				l.Name = []string{"", "model.encoder", "/rnn/LSTM", "_a b:é"}[i/2%4]
			}
		}
		nets = append(nets, net)
	}
	for _, bidirectional := range []bool{false, true} {
		nets = append(nets, rnn.Geometry{Input: 3, Hidden: 4, Layers: 3, Bidirectional: bidirectional}.Zeros("deep").Randomize(1).Network())
	}
	return nets
}

func load(fsys fs.FS, name, flags string) *rnn.Network {
	return must.Get(tf.Read(fsys, name, options(strings.Fields(strings.ReplaceAll(flags, "'", ""))...))).Network
}

// advised returns the indented lines of the advice that starts with some words.
func advised(advice []string, start string) string {
	for _, text := range advice {
		if strings.HasPrefix(text, start) {
			return strings.Join(strings.Split(text, "\n  ")[1:], "\n")
		}
	}
	return ""
}

func TestExportsLoadWithTheirAdvice(t *testing.T) {
	rng, prefix := rand.New(rand.NewPCG(5, 6)), filepath.ToSlash(t.TempDir())+"/model.ckpt"
	loaded := 0
	check := func(save saver, menu rnntest.Menu) {
		for i, net := range randomNetworks(menu, 60) {
			advice := must.Get(save(prefix, net))
			if strings.Contains(fmt.Sprint(advice), "cannot load") {
				continue
			}
			in := rnntest.RaggedInput(rng, net, 3, 4)
			got := rnntest.RunNetwork(load(hostfs.FS{}, prefix, advised(advice, "lstmrt loads")), in)
			if d := rnn.Distance(got.Y, rnntest.RunNetwork(net, in).Y); d > 1e-6 {
				t.Errorf("network %d is off by %g with %q", i, d, advice)
			}
			loaded++
		}
	}
	check(tf.Save, fullMenu)
	check(tf.Save, opaqueMenu)
	check(tf.SaveOpaque, opaqueMenu)
	if loaded < 130 {
		t.Errorf("only %d exports could be loaded", loaded)
	}
}

// named are checkpoints that use each of TensorFlow's ways to name cells.
func named(t *testing.T) []*rnn.Network {
	var nets []*rnn.Network
	for _, name := range []string{
		"basic-static", "bidirectional-lengths", "multi-cell", "stack-bidirectional", "block-fused",
		"peephole-projection-clip", "forget-bias-meta", "cudnn-bidirectional", "cudnn-no-meta",
	} {
		nets = append(nets, load(corpus, "tf1-"+name, ""))
	}
	return append(nets, load(fixtures(t, "1.14"), "bidirectional-stacks", ""))
}

func TestVariablesKeepTheirNames(t *testing.T) {
	prefix := filepath.ToSlash(t.TempDir()) + "/model.ckpt"
	for _, net := range named(t) {
		must.Get(tf.Save(prefix, net))
		got, want := load(hostfs.FS{}, prefix, map[bool]string{false: "--forget-bias 1"}[strings.Contains(net.Params().Names()[0], "cudnn")]).Params(), net.Params()
		summed := func(name string) bool { return strings.HasSuffix(name, "/recurrent_bias") }
		if !slices.Equal(got.Names(), slices.DeleteFunc(want.Names(), summed)) {
			t.Errorf("%q became %q", want.Names(), got.Names())
		}
		if c := net.LSTMs()[0].Cells[0]; c.ForgetBias == 1 && !slices.Equal(got.Flat(), want.Flat()) {
			t.Errorf("the values of %q changed", c.Name)
		}
	}
	must.Get(tf.Save(prefix, rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}.Zeros("model.encoder").Network()))
	if l := load(hostfs.FS{}, prefix, "--forget-bias 1").LSTMs()[1]; l.Name != "model.encoder" || l.Cells[0].Name != "model.encoder/multi_rnn_cell/cell_1/basic_lstm_cell" {
		t.Errorf("the layer is %q and its cell %q", l.Name, l.Cells[0].Name)
	}
}

func TestOpaqueBufferSurvives(t *testing.T) {
	prefix, net := filepath.ToSlash(t.TempDir())+"/model.ckpt", load(corpus, "tf1-cudnn-opaque-meta", "")
	must.Get(tf.SaveOpaque(prefix, net))
	flags := fmt.Sprintf("--input-size %d --hidden-size %d --layers 2 --bidirectional", net.InputSize(), net.OutputSize()/2)
	if got := load(hostfs.FS{}, prefix, flags); !reflect.DeepEqual(got, net) {
		t.Errorf("got %q, want %q with the same values", got.Params().Names(), net.Params().Names())
	}
}

func TestRefusedExportsWriteNothing(t *testing.T) {
	dir := t.TempDir()
	with := func(change func(*rnn.Cell), below ...rnn.Layer) *rnn.Network {
		l := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("a")[0]
		change(&l.Cells[0])
		return &rnn.Network{Layers: append(below, l)}
	}
	plain := func(*rnn.Cell) {}
	for _, c := range []struct {
		save       saver
		net        *rnn.Network
		name, want string
	}{
		{tf.Save, with(func(c *rnn.Cell) { c.Activations.Gate = must.Get(rnn.ParseActivation("keras2-hard-sigmoid")) }), "m", `"a/cell_0" has the activations keras2-hard-sigmoid`},
		{tf.Save, with(func(c *rnn.Cell) { c.GateClip = 1 }), "m", "clip on its gates"},
		{tf.Save, with(plain, &rnn.Masking{Size: 2}), "m", "masking"},
		{tf.Save, with(plain, &rnn.Embedding{Name: "e", Vocabulary: 1, Size: 2, Table: make([]float32, 2), MaskZero: true}), "m", "mask-zero"},
		{tf.Save, nil, "m", "no layers"},
		{tf.Save, with(plain), "", "prefix"},
		{tf.Save, with(plain), "m.index", "prefix"},
		{tf.SaveOpaque, with(func(c *rnn.Cell) { c.CellClip = 1 }), "m", "clipping"},
		{tf.SaveOpaque, rnn.Geometry{Input: 2, Hidden: 3, Projection: 2, Layers: 1}.Zeros("a").Network(), "m", "projection"},
	} {
		if _, err := c.save(filepath.Join(dir, c.name), c.net); !strings.Contains(fmt.Sprint(err), c.want) || len(must.Get(os.ReadDir(dir))) > 0 {
			t.Errorf("got %v and the files %v, want %q and none", err, must.Get(os.ReadDir(dir)), c.want)
		}
	}
}

func TestReplacingLeavesNothingStale(t *testing.T) {
	net := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("rnn").Randomize(1).Network()
	for _, name := range []string{"tf1-forget-bias-meta", "tf1-sharded"} {
		dir := t.TempDir()
		must.Get(0, os.CopyFS(dir, must.Get(fs.Sub(corpus, name))))
		must.Get(0, os.WriteFile(dir+"/model.ckpt", []byte("an older output"), 0o600))
		advice := must.Get(tf.Save(dir+"/model.ckpt", net))
		if files := must.Get(fs.Glob(os.DirFS(dir), "model*")); !slices.Equal(files, []string{dataFile, indexFile}) || len(advice) != 2 {
			t.Errorf("%s: the files are %q, and the advice %q", name, files, advice)
		}
		if got := load(os.DirFS(dir), ".", "--forget-bias 1"); !slices.Equal(got.LSTMs()[0].Cells[0].Kernel, net.LSTMs()[0].Cells[0].Kernel) {
			t.Errorf("%s: the directory gives other weights", name)
		}
		state := must.Get(os.ReadFile(dir + "/checkpoint"))
		advice = must.Get(tf.Save(dir+"/other.ckpt", net))
		if !strings.Contains(fmt.Sprint(advice), `still names "model.ckpt"`) || !bytes.Equal(must.Get(os.ReadFile(dir+"/checkpoint")), state) {
			t.Errorf("%s: the latest checkpoint changed, or the advice is silent: %q", name, advice)
		}
	}
}

func TestExportsInTensorFlow(t *testing.T) {
	python.TF1.Require(t)
	type job struct {
		rnntest.Input
		Prefix, Code string
		Shape        []int
		net          *rnn.Network
	}
	rng, dir := rand.New(rand.NewPCG(7, 8)), t.TempDir()
	var jobs []job
	add := func(save saver, nets []*rnn.Network) {
		for _, net := range nets {
			j := job{Input: rnntest.RandomInput(rng, net, 3, 4), Prefix: fmt.Sprintf("%s/%d.ckpt", dir, len(jobs)), Shape: []int{3, 4}, net: net}
			if j.Lengths = []int{2, 4, 1}; j.X != nil {
				j.Shape = append(j.Shape, net.InputSize())
			}
			j.Code = advised(must.Get(save(j.Prefix, net)), "The checkpoint holds no graph")
			jobs = append(jobs, j)
		}
	}
	everyActivation := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("rnn").Randomize(1).Network()
	for _, a := range rnntest.Activations {
		net := everyActivation.Clone()
		net.Layers = append(net.Layers, &rnn.Activate{Size: 3, Activation: a})
		add(tf.Save, []*rnn.Network{net})
	}
	add(tf.Save, append(named(t), randomNetworks(fullMenu, 24)...))
	onCPU := len(jobs)
	add(tf.SaveOpaque, randomNetworks(opaqueMenu, 8))

	must.Get(0, os.WriteFile(dir+"/jobs.json", must.Get(json.Marshal(jobs)), 0o600))
	var outputs [][]float32
	must.Get(0, json.Unmarshal(python.TF1.Run(t, "testdata/restore.py", dir+"/jobs.json"), &outputs))
	for i, j := range jobs {
		got, want := outputs[i], make([]float32, max(len(outputs[i]), 1)) // a buffer's distances from its canonical form
		if i < onCPU {
			result := rnntest.RunNetwork(j.net, j.Input)
			want = result.Y
			// TensorFlow's dense layers and activations also compute past each length.
			for at := range min(len(got), len(want)) {
				if want[at] == 0 && len(result.Shape) == 3 && at/result.Shape[2]%result.Shape[1] >= j.Lengths[at/result.Shape[2]/result.Shape[1]] {
					got[at] = 0
				}
			}
		}
		if d := rnn.Distance(got, want); d > 1e-5 {
			t.Errorf("TensorFlow is off by %g with\n%s", d, j.Code)
		}
	}
}

// Params names a cell after its stack, or as the file that it came from did.
func TestVariablesNamedAsParams(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	m := menu("no bias", "two biases", "peepholes", "projection clip")
	m.Separate, m.Variants = false, m.Variants[:3]
	nets := randomNetworks(m, 60)
	for _, net := range nets {
		for _, l := range net.LSTMs() {
			l.Name, _, _ = strings.Cut(l.Cells[0].Name, "/")
		}
	}
	plain, separate := load(corpus, "tf1-basic-static", ""), load(fixtures(t, "1.14"), "bidirectional-stacks", "")
	plain.LSTMs()[0].Name, plain.LSTMs()[0].Cells[0].Name = "encoder", "encoder"
	for k, l := range separate.LSTMs() {
		l.Name, l.Cells[0].Name, l.Cells[1].Name = "both", fmt.Sprint("both/forward/cell_", k), fmt.Sprint("both/backward/cell_", k)
	}
	for _, net := range slices.Concat(named(t)[:4], nets, []*rnn.Network{plain, separate}) {
		p := net.Params()
		v := tf.Variables{File: "params", Format: "test"}
		for k, name := range p.Names() {
			v.Tensors = append(v.Tensors, rnn.Tensor{Name: name + ":0", Type: "float32", Shape: p.Shapes()[k]})
		}
		v.Read = func(name string) ([]float32, error) {
			return p.Values()[slices.Index(p.Names(), strings.TrimSuffix(name, ":0"))], nil
		}
		opts := options(strings.Fields(must.Get(chain.CellFlags(net)))...)
		opts.Chain = chain.Steps(net, nil)
		got, err := v.Assemble(opts)
		if err != nil {
			t.Fatalf("%q: %v", p.Names(), err)
		}
		in := rnntest.RaggedInput(rng, net, 2, 3)
		if !slices.Equal(got.Network.Params().Names(), p.Names()) || !slices.Equal(rnntest.RunNetwork(got.Network, in).Y, rnntest.RunNetwork(net, in).Y) {
			t.Errorf("%q came back as %q, or with another output", p.Names(), got.Network.Params().Names())
		}
	}
}
