package torch

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

func readArrays(t *testing.T, path string) map[string]array.Array {
	t.Helper()
	arrays, err := npy.ReadArchive(path)
	if err != nil {
		t.Fatal(err)
	}
	return arrays
}

func load(t *testing.T, dir, name string, opts chain.Options) rnn.Stack {
	t.Helper()
	checkpoint, err := Read(os.DirFS(dir), name, opts)
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint.Network.LSTMs()
}

func TestModulesComputeAsInPyTorch(t *testing.T) {
	outputs := readArrays(t, "testdata/outputs.npz")
	for _, name := range []string{"cell", "cell_no_bias", "no_bias", "projection", "deep", "in_float16", "in_bfloat16", "in_float64"} {
		stack := load(t, "testdata", "modules.safetensors", chain.Options{Layer: name})
		call := stack.NewCall(2, 3)
		call.X = outputs["x"].Floats
		if err := rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		if d := rnn.Distance(call.Y, outputs[name].Floats); d > 1e-6 || stack[0].Name != "module."+name {
			t.Errorf("%s, named %q, is off by %g", name, stack[0].Name, d)
		}
	}
}

func TestGradientsKeepBothBiases(t *testing.T) {
	for _, name := range []string{"train-plain", "train-bidirectional-lengths", "train-projection", "train-classifier"} {
		dir, opts := "../../testdata/training/"+name, chain.Options{Chain: "lstm"}
		model, gradients := load(t, dir, "model.safetensors", opts), load(t, dir, "gradients.safetensors", opts)
		if !slices.Equal(model.Network().Params().Names(), gradients.Network().Params().Names()) {
			t.Errorf("%s: the gradients have other names than the weights", name)
		}
		w, g := model[0].Cells[0], gradients[0].Cells[0]
		if rnn.Distance(g.Bias, g.RecurrentBias) > 1e-6 || slices.Equal(w.Bias, w.RecurrentBias) {
			t.Errorf("%s: the two biases must differ, and have equal gradients", name)
		}
	}
}

func refusal(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*rnn.RefusedError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal that says %q", err, want)
	}
}

func TestOtherModulesAreRefusedByName(t *testing.T) {
	for layer, want := range map[string]string{
		"":            "--layer module.cell",
		"gru":         "no LSTM, but a GRU",
		"gru_cell":    "no LSTM, but a GRU",
		"rnn":         "no LSTM, but a plain RNN",
		"pruned":      "pruned.bias_hh_l0_mask",
		"weight_norm": "weight_norm.parametrizations.weight_hh_l0.original0",
		"normalized":  "normalized.norm.bias",
	} {
		_, err := Read(os.DirFS("testdata"), "modules.safetensors", chain.Options{Layer: layer})
		refusal(t, err, want)
	}
}

type shapes = map[string][]int

// readBare reads a state dict with no prefix, after changing the given tensors; a nil shape removes one.
func readBare(t *testing.T, changes shapes) (*rnn.Checkpoint, error) {
	t.Helper()
	all := shapes{"weight_ih_l0": {8, 3}, "weight_hh_l0": {8, 2}, "bias_ih_l0": {8}, "bias_hh_l0": {8}}
	maps.Copy(all, changes)
	var tensors []array.Named
	for name, shape := range all {
		if size, _ := array.Count(shape...); shape != nil {
			tensors = append(tensors, array.Named{Name: name, Array: array.Array{Shape: shape, Floats: make([]float32, size)}})
		}
	}
	data, err := tensorfile.Encode(nil, tensors)
	if err != nil {
		t.Fatal(err)
	}
	return Read(fstest.MapFS{"m": {Data: data}}, "m", chain.Options{})
}

func TestTrainingStateIsNoPart(t *testing.T) {
	checkpoint, err := readBare(t, shapes{"step": {}, "weight_ih_l0.exp_avg": {8, 3}})
	if err != nil || checkpoint.Network.Params().Size() != 56 {
		t.Error(err)
	}
}

func TestInconsistentTensorsAreNamed(t *testing.T) {
	for want, changes := range map[string]shapes{
		`"bias_hh_l0" of shape [8] is missing`: {"bias_hh_l0": nil},
		`"weight_ih_l0" is missing`:            {"weight_ih_l0": nil},
		`"weight_hh_l0" has shape [8 3]`:       {"weight_hh_l0": {8, 3}},
		`"weight_ih_l2" has no place`:          {"weight_ih_l2": {8, 2}},
		`"weight_hh_l0_reverse"`:               {"weight_ih_l0_reverse": {8, 3}},
		"no matrix":                            {"weight_ih_l0": {1 << 30, 0}},
		`a matrix "fc"`:                        {"fc.weight": {1, 2}},
	} {
		_, err := readBare(t, changes)
		refusal(t, err, want)
	}
}
