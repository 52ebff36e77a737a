package h5_test

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/h5"
)

var one = new(float32(1))

func wantNetwork(t *testing.T, path string, opts chain.Options, want *rnn.Network) {
	t.Helper()
	got, err := read(path, opts)
	must.Succeed(t, err)
	if !slices.Equal(got.Network.Params().Flat(), want.Params().Flat()) {
		t.Errorf("with %+v, got other weights", opts)
	}
}

func TestReadFindsTheOnlyGroup(t *testing.T) {
	path := fileOf(t, func(root *hdf5.Group) {
		putParams(root.Group("runs/best"), model(1), ":0")
		root.Put("data/x", []int{2, 2}, make([]float32, 4))
	})
	wantNetwork(t, path, chain.Options{ForgetBias: one}, model(1))
	_, err := read(path, chain.Options{})
	must.Mention(t, err, "--forget-bias 1")

	path = fileOf(t, func(root *hdf5.Group) { putParams(root.Group("runs/best"), model(1, head()), "") })
	wantNetwork(t, path, chain.Options{ForgetBias: one, Chain: "lstm:rnn,last,dense:head"}, model(1, head()))
}

func TestReadLeavesNoWeightsOutUnasked(t *testing.T) {
	for name, suffix := range map[string]string{"head/kernel": ":0", "softmax_w:0": ":0", "softmax_w": ""} {
		_, err := read(fileOf(t, func(root *hdf5.Group) {
			putParams(root, model(1), suffix)
			root.Put(name, []int{2, 3}, make([]float32, 6))
		}), chain.Options{ForgetBias: one})
		must.Mention(t, err, name[:4], "--chain")
	}
}

func TestReadNamesTheChoices(t *testing.T) {
	path := tempFile(t)
	must.Succeed(t, h5.SaveGroup(path, "runs/best", model(1).Params()))
	must.Succeed(t, h5.SaveGroup(path, "runs/the last", model(2).Params()))
	_, err := read(path, chain.Options{ForgetBias: one})
	must.Mention(t, err, "--group /runs/best", "--group '/runs/the last'")
	wantNetwork(t, path, chain.Options{ForgetBias: one, Group: "/runs/the last"}, model(2))
	_, err = read(path, chain.Options{Group: "runs/first"})
	must.Mention(t, err, `no group "runs/first"`, `"best", "the last"`)
}

func TestReadSuggestsAGroupAroundWhatItCannotOpen(t *testing.T) {
	_, err := read("../../internal/hdf5/testdata/features.h5", chain.Options{})
	must.Mention(t, err, "external link", "--group")
}

func FuzzRead(f *testing.F) {
	f.Add(content(f, "../../testdata/cases/tf1-h5-parameter-group/params.h5"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := h5.Read(fstest.MapFS{"f": {Data: data}}, "f", chain.Options{ForgetBias: one})
		if err == nil {
			must.Succeed(t, got.Network.Validate())
		}
	})
}
