package h5_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/h5"
)

// advised parses the flags in the advice, which in these tests hold no spaces.
func advised(t *testing.T, advice []string) (opts chain.Options) {
	_, flags, _ := strings.Cut(advice[0], "load it with ")
	for pair := range slices.Chunk(strings.Fields(flags), 2) {
		switch value := strings.Trim(pair[1], "'"); pair[0] {
		case "--group":
			opts.Group = value
		case "--chain":
			opts.Chain = value
		case "--activations":
			opts.Activations = value
		case "--forget-bias":
			bias, err := strconv.ParseFloat(value, 32)
			must.Succeed(t, err)
			opts.ForgetBias = new(float32(bias))
		}
	}
	return opts
}

func TestAdvisedFlagsRebuildTheNetwork(t *testing.T) {
	rng, path := rand.New(rand.NewPCG(2, 2)), tempFile(t)
	menu := rnntest.Everything
	menu.Separate = false
	menu.Variants = slices.DeleteFunc(slices.Clone(menu.Variants), func(v rnntest.Variant) bool {
		return !slices.Contains([]string{"no bias", "two biases", "peepholes"}, v.Name)
	})
	for i := range 200 {
		net := rnntest.RandomNetwork(rng, menu)
		for _, l := range net.LSTMs() {
			for d := range l.Cells {
				if l.Cells[d].ForgetBias = float32(i % 3); i%4 == 0 {
					relu := rnn.Activation{Function: rnn.ReLU}
					l.Cells[d].Activations = rnn.Activations{Candidate: relu, Output: relu}
				}
				if i%5 == 0 { // names that mislead
					l.Name, l.Cells[d].Name = "same", strings.ReplaceAll(l.Cells[d].Name, "/", "_")+"/gru_cell"
				}
			}
		}
		must.Succeed(t, os.RemoveAll(path))
		advice, err := h5.Save(path, []string{"", "a/b"}[i%2], net)
		must.Succeed(t, err)
		got, err := read(path, advised(t, advice))
		must.Succeed(t, err)
		in := rnntest.RandomInput(rng, net, 2, 4)
		if !slices.Equal(rnntest.RunNetwork(got.Network, in).Y, rnntest.RunNetwork(net, in).Y) {
			t.Fatalf("network %d gives another result after %q", i, advice)
		}
		if renamed := !slices.Equal(got.Network.Params().Names(), net.Params().Names()); renamed != (len(advice) == 2) {
			t.Fatalf("network %d: %q became %q, with the advice %q", i, net.Params().Names(), got.Network.Params().Names(), advice)
		}
	}
}

func TestSaveRefusesWhatNoFlagGives(t *testing.T) {
	net, path := model(1), tempFile(t)
	net.LSTMs()[0].Cells[0].CellClip = 3
	_, err := h5.Save(path, "", net)
	must.Mention(t, err, "clipping", ".lstm")
	if _, err := os.Stat(path); err == nil {
		t.Error("it wrote a file")
	}
}

func TestOtherActivationsAreNeverAssumedAway(t *testing.T) {
	net, path := model(1), tempFile(t)
	net.LSTMs()[0].Cells[0].Activations.Gate = rnn.Activation{Function: rnn.ReLU}
	_, err := h5.Save(path, "g", net)
	must.Succeed(t, err)
	_, err = read(path, chain.Options{ForgetBias: one})
	must.Mention(t, err, "--activations=relu,tanh")
}

func TestSaveReplacesAnExportAndKeepsTheRest(t *testing.T) {
	for _, group := range []string{"", "g"} {
		path := tempFile(t)
		must.Succeed(t, os.WriteFile(path, []byte("no HDF5"), 0o600))
		for _, net := range []*rnn.Network{model(1, head()), model(2)} {
			_, err := h5.Save(path, group, net)
			must.Succeed(t, err)
		}
		wantNetwork(t, path, chain.Options{ForgetBias: one}, model(2))

		must.Succeed(t, h5.SaveGroup(path, "other", model(3).Params()))
		_, err := h5.Save(path, group, model(4))
		if group == "" {
			must.Mention(t, err, `"other/"`, "would be lost")
		} else {
			must.Succeed(t, err)
			wantGroup(t, path, group, model(4))
		}
		wantGroup(t, path, "other", model(3))
	}
}

func TestSaveKeepsAttributes(t *testing.T) {
	path := fileOf(t, func(root *hdf5.Group) { root.Group("rnn").SetAttr("note", "mine") })
	before := content(t, path)
	_, err := h5.Save(path, "", model(1))
	if must.Mention(t, err, `"note"`); !bytes.Equal(content(t, path), before) {
		t.Error("the file changed")
	}
}
