package keras_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/keras"
)

const (
	config = "config.json"
	units  = `"units": ` // a place in the first LSTM's config
)

func network(t *testing.T, g golden) *rnn.Network {
	t.Helper()
	checkpoint, err := g.read()
	must.Succeed(t, err)
	return checkpoint.Network
}

func TestNeutralSettingsAreAccepted(t *testing.T) {
	want := network(t, loadCase(t, "keras3-zip"))
	for _, setting := range []string{
		`"time_major": false`, `"implementation": 0`, `"input_length": null`, `"use_cudnn": "auto"`, `"num_constants": 0`,
		`"new_constraint": {"max_value": Infinity, "note": "NaN"}`,
	} {
		if got := network(t, unzipped(t, "keras3-zip").edit(t, config, units, setting+", "+units)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s changed the network", setting)
		}
	}
}

func TestConfigsAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ old, text, want string }{
		{units, `"zoneout": 0.1, ` + units, `unknown setting "zoneout"`},
		{units, `"num_constants": 1, ` + units, "num_constants"},
		{units, `"time_major": true, ` + units, "time_major"},
		{units, units + "1", "but the file has 3 arrays"},
		{units, units + "-", `"units" is -`},
		{`"activation": "tanh", `, "", "lacks activation"},
		{`"tanh"`, `"mish"`, "mish"},
		{`"module": "keras.layers", "class_name": "LSTM"`, `"module": "mine", "class_name": "LSTM"`, "custom LSTM"},
		{`"Dropout"`, `"\u001b[2J"`, `u001b[2J`},
		{`"name": "float32"`, `"name": "int8_from_float32"`, "before quantizing"},
	} {
		_, err := unzipped(t, "keras3-zip").edit(t, config, c.old, c.text).read()
		if refused, ok := errors.AsType[*rnn.RefusedError](err); !ok || len(refused.Contents.Tensors) == 0 {
			t.Errorf("%s: got %v, want a refusal that lists the tensors", c.text, err)
		}
		must.Mention(t, err, c.want)
	}
}

func TestHardSigmoidNeedsTheVersion(t *testing.T) {
	_, err := unzipped(t, "keras2-hard-sigmoid").edit(t, "metadata.json", "keras_version", "other").read()
	must.Mention(t, err, "does not say which")
}

func TestFinalStatesThatTensorFlow113ZeroesAreRefused(t *testing.T) {
	saved := func(version, zeroes string) golden {
		g := unzipped(t, "keras3-mask-zero-post")
		g.files[g.model+"/metadata.json"].Data = fmt.Appendf(nil, `{"keras_version": %q}`, version)
		for range 2 {
			g.edit(t, config, `"return_sequences": true`, `"return_sequences": false`)
			g.edit(t, config, `"zero_output_for_mask": true`, `"zero_output_for_mask":`+zeroes)
		}
		return g
	}
	g := saved("2.2.4-tf", "true")
	_, err := g.read()
	must.Mention(t, err, "TensorFlow 1.13", "--chain")

	later := network(t, saved("2.2.4-tf", "false"))
	if !reflect.DeepEqual(network(t, saved("2.4.0", "true")), later) {
		t.Error("later versions ignore the setting, but it changed the network")
	}
	if g.opts.Chain = chain.Steps(later, nil); len(network(t, g).Layers) != len(later.Layers) {
		t.Errorf("--chain %s gives another network", g.opts.Chain)
	}
}

func TestAFlagCannotContradictTheConfig(t *testing.T) {
	g := loadCase(t, "keras3-zip")
	g.opts.Activations = "sigmoid,relu"
	_, err := g.read()
	must.Mention(t, err, "--activations")
}

// zipped packs a directory of members again, compressed.
func zipped(t *testing.T, g golden) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, member := range g.files {
		w, err := archive.Create(path.Base(name))
		must.Succeed(t, err)
		_, err = w.Write(member.Data)
		must.Succeed(t, err)
	}
	must.Succeed(t, archive.Close())
	return file.Bytes()
}

func TestCompressedArchive(t *testing.T) {
	g := unzipped(t, "keras3-zip")
	got, err := readBytes(zipped(t, g), chain.Options{})
	if err != nil || !reflect.DeepEqual(got.Network, network(t, g)) {
		t.Errorf("got another network, or %v", err)
	}
	g.files[g.model+"/model.weights.h5"].Data = make([]byte, 20<<20)
	_, err = readBytes(zipped(t, g), chain.Options{})
	must.Mention(t, err, "would unpack to")
}

func TestDescriptionsAreBounded(t *testing.T) {
	const sequential = `{"class_name": "Sequential", "config": {"layers": [%s]}}`
	nested := `{"class_name": "Dropout"}`
	for range 40 {
		nested = fmt.Sprintf(sequential, nested)
	}
	for _, c := range []struct{ text, want string }{
		{nested, "nested 32 deep"},
		{fmt.Sprintf(sequential, strings.Repeat(`{},`, 5000)+`{}`), "4096 layers"},
		{strings.Repeat("[", 1<<20), "depth"},
		{strings.Repeat(" ", 17<<20), "the limit is"},
		{`{"class_name": "Functional", "config": {"output_layers": ["a", 0, 0], "layers": [
			{"class_name": "Dropout", "name": "a", "inbound_nodes": [[["a", 0, 0]]]}]}}`, "not connected to an input"},
		{`{"class_name": "Functional", "config": {"output_layers": ["a", 1e30, 0], "layers": [{"class_name": "Dropout", "name": "a"}]}}`, "no output"},
	} {
		g := unzipped(t, "keras3-zip")
		g.files[g.model+"/"+config].Data = []byte(c.text)
		_, err := g.read()
		must.Mention(t, err, c.want)
	}
}

func TestShardsStayInTheModelsFolder(t *testing.T) {
	g := loadCase(t, "keras3-weights-chain")
	weights := g.files[g.model]
	read := func(shard string) error {
		index := &fstest.MapFile{Data: fmt.Appendf(nil, `{"weight_map": {"/layers": %q}}`, shard)}
		files := fstest.MapFS{"model/m.weights.json": index, "model/a.h5": weights, "a.h5": weights}
		_, err := keras.Read(files, "model/m.weights.json", g.opts)
		return err
	}
	must.Succeed(t, read("a.h5"))
	for _, shard := range []string{"../a.h5", "/a.h5", `..\a.h5`, "C:a.h5"} {
		must.Mention(t, read(shard), "outside the model's folder")
	}
}

func TestASavedModelOpensByItsFilesToo(t *testing.T) {
	g := loadCase(t, "keras2-saved-model-relu")
	want := network(t, g)
	dir := g.model
	for _, name := range []string{"saved_model.pb", "keras_metadata.pb"} {
		if g.model = dir + "/" + name; !reflect.DeepEqual(network(t, g), want) {
			t.Errorf("%s gives another network", name)
		}
	}
	// With no config, the activations are unknown.
	delete(g.files, g.model)
	g.model = dir
	_, err := g.read()
	must.Mention(t, err, "--activations")
}

func TestLoadingKeepsOneCopyOfTheWeights(t *testing.T) {
	net := rnn.Geometry{Input: 500, Hidden: 500, Layers: 2}.Zeros("rnn").Randomize(1).Network()
	var file bytes.Buffer
	_, err := keras.Write(&file, net)
	must.Succeed(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := readBytes(file.Bytes(), chain.Options{})
	runtime.ReadMemStats(&after)
	must.Succeed(t, err)
	if ratio := float64(after.TotalAlloc-before.TotalAlloc) / float64(4*net.Params().Size()); ratio > 1.25 {
		t.Errorf("loading allocated %.2f times the weights", ratio)
	}
	if !slices.Equal(got.Network.Params().Flat(), net.Params().Flat()) {
		t.Error("the weights changed")
	}
}
