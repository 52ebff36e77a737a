package h5_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/h5"
)

func TestGroupsKeepEveryBit(t *testing.T) {
	rng, path := rand.New(rand.NewPCG(1, 1)), tempFile(t)
	for i := range 20 {
		p := rnntest.RandomNetwork(rng, rnntest.Everything).Params()
		want := p.Flat()
		copy(want, []float32{math.Float32frombits(0x7fc01234), math.Float32frombits(1 << 31), math.SmallestNonzeroFloat32})
		must.Succeed(t, p.SetFlat(want))
		group := fmt.Sprint("runs/", i)
		must.Succeed(t, h5.SaveGroup(path, group, p))
		must.Succeed(t, p.SetFlat(make([]float32, p.Size())))
		must.Succeed(t, h5.LoadGroup(path, "/"+group+"/", p))
		if !slices.EqualFunc(p.Flat(), want, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
			t.Fatalf("network %d changed", i)
		}
	}
}

func TestSavingAgainKeepsTheRestAndTheSize(t *testing.T) {
	path := tempFile(t)
	must.Succeed(t, os.WriteFile(path, nil, 0o600)) // as from os.CreateTemp
	must.Succeed(t, h5.SaveGroup(path, "", model(1).Params()))
	must.Succeed(t, h5.SaveGroup(path, "best", model(2, head()).Params()))
	size := len(content(t, path))
	must.Succeed(t, h5.SaveGroup(path, "best", model(3).Params()))
	wantGroup(t, path, "/", model(1))
	mixed := model(2, head())
	mixed.Layers[0] = model(3).Layers[0]
	wantGroup(t, path, "best", mixed)
	if now := len(content(t, path)); now != size {
		t.Errorf("the file went from %d to %d bytes", size, now)
	}
}

func TestConcurrentSavesLoseNothing(t *testing.T) {
	path := tempFile(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := h5.SaveGroup(path, fmt.Sprint(i), model(float32(i)).Params()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for i := range 8 {
		wantGroup(t, path, fmt.Sprint(i), model(float32(i)))
	}
}

func TestRefusedSaveLeavesTheFile(t *testing.T) {
	sound := content(t, fileOf(t, func(root *hdf5.Group) { root.Put("best", nil, []float32{1}) }))
	for mention, data := range map[string][]byte{
		"not a group": sound,
		"cut short":   sound[:len(sound)-1],
		"not an HDF5": []byte("some notes"),
		"libver":      content(t, "../../internal/hdf5/testdata/latest.h5"),
	} {
		path := tempFile(t)
		must.Succeed(t, os.WriteFile(path, data, 0o600))
		must.Mention(t, h5.SaveGroup(path, "best", model(0).Params()), mention, "unchanged")
		if !bytes.Equal(content(t, path), data) {
			t.Errorf("%s: the file changed", mention)
		}
	}
}

func TestLoadGroupChecksAllFirst(t *testing.T) {
	path := fileOf(t, func(root *hdf5.Group) {
		putParams(root.Group("bare"), model(1, head()), "")
		putParams(root.Group("headless"), model(1), ":0")
		putParams(root.Group("transposed"), model(1), ":0")
		root.Put("transposed/head/kernel:0", []int{3, 2}, make([]float32, 6))
	})
	wantGroup(t, path, "bare", model(1, head()))
	for group, mentions := range map[string][]string{
		"headless": {`"head/kernel:0"`}, "transposed": {"[3 2]", "[2 3]"}, "absent": {`"absent"`, `"bare", "headless"`},
	} {
		p := model(5, head()).Params()
		must.Mention(t, h5.LoadGroup(path, group, p), mentions...)
		if !slices.Equal(p.Flat(), model(5, head()).Params().Flat()) {
			t.Errorf("%s: the parameters changed", group)
		}
	}
}

func TestH5pyBothWays(t *testing.T) {
	path, net := tempFile(t), model(1, head())
	must.Succeed(t, h5.SaveGroup(path, "go", net.Params()))
	got := python.Keras.Run(t, "testdata/copy_group.py", path)
	const want = "head/bias:0 [3]\nhead/kernel:0 [2, 3]\nrnn/basic_lstm_cell/bias:0 [8]\nrnn/basic_lstm_cell/kernel:0 [5, 8]\n"
	if string(got) != want {
		t.Errorf("h5py saw\n%s", got)
	}
	must.Succeed(t, h5.SaveGroup(path, "later", net.Params()))
	flat := net.Params().Flat()
	for i := range flat {
		flat[i] *= 2
	}
	must.Succeed(t, net.Params().SetFlat(flat))
	wantGroup(t, path, "h5py", net)
}
