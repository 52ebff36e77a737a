package tf_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// Package train checks that real runs go on as they do in TensorFlow.

var adamLayout = saveable.Layout{Geometry: rnn.Geometry{Input: 3, Hidden: 2, Layers: 2, Bidirectional: true}}

// counting is a buffer in which each value is different.
func counting(from float32) []float32 {
	values := make([]float32, adamLayout.Size())
	for i := range values {
		values[i] = from + float32(i)
	}
	return values
}

// opaqueAdam is a CudnnLSTM in its opaque form, with Adam's state after some updates.
func opaqueAdam(updates int) map[string][]float32 {
	power := float32(0.999)
	for range updates {
		power *= 0.999
	}
	return map[string][]float32{
		"lstm/opaque_kernel": counting(0), "lstm/opaque_kernel/Adam": counting(1000), "lstm/opaque_kernel/Adam_1": counting(2000),
		"beta1_power": {0}, "beta2_power": {power},
	}
}

func withCanonicalForm(tensors map[string][]float32) []array.Named {
	dir := must.Get(os.MkdirTemp("", "adam"))
	defer os.RemoveAll(dir)
	must.Get(tf.SaveOpaque(filepath.Join(dir, "m"), must.Get(saveable.FromOpaque(adamLayout, "lstm", counting(0))).Network()))
	b := must.Get(bundle.Open(os.DirFS(dir), "m"))
	var canonical []array.Named
	for _, t := range b.Tensors {
		if tensors[t.Name] == nil {
			canonical = append(canonical, array.Named{Name: t.Name, Array: array.Array{Shape: t.Shape, Floats: must.Get(b.Read(t))}})
		}
	}
	return canonical
}

func savedAdam(t *testing.T, tensors map[string][]float32, all ...array.Named) (dir string) {
	for name, values := range tensors {
		shape := []int{len(values)}
		if len(values) == 1 {
			shape = nil
		}
		all = append(all, array.Named{Name: name, Array: array.Array{Shape: shape, Floats: values}})
	}
	dir = t.TempDir()
	if err := bundle.Save(filepath.Join(dir, "m"), all); err != nil {
		t.Fatal(err)
	}
	return dir
}

var opaqueFlags = chain.Options{InputSize: 3, HiddenSize: 2, Layers: 2, Bidirectional: true, Training: true}

func TestOpaqueMomentsAreLaidOutLikeTheWeights(t *testing.T) {
	tensors := opaqueAdam(7)
	for dir, opts := range map[string]chain.Options{savedAdam(t, tensors): opaqueFlags, savedAdam(t, tensors, withCanonicalForm(tensors)...): {Training: true}} {
		got := must.Get(tf.Read(os.DirFS(dir), "m", opts))
		weights := got.Network.Params().Values()
		if len(weights) != 12 || len(got.Training.Moments) != 12 || got.Training.Recipe.Optimizer.Rate != 0 {
			t.Fatalf("got %d arrays and %+v", len(weights), got.Training)
		}
		for i, name := range got.Network.Params().Names() {
			want := rnn.Moments{Updates: 7}
			for _, w := range weights[i] {
				want.First, want.Second = append(want.First, w+1000), append(want.Second, w+2000)
			}
			if !reflect.DeepEqual(got.Training.Moments[name], want) {
				t.Errorf("%s: got %v, want %v", name, got.Training.Moments[name], want)
			}
		}
	}
}

func TestAdamsStep(t *testing.T) {
	for _, c := range []struct {
		taken         int
		global        []float32
		step, updates int64
	}{
		{0, nil, 0, 0}, {60_000, nil, 60_000, 60_000}, {5, []float32{0}, 5, 5}, {5, []float32{105}, 105, 5},
		{200_000, []float32{200_000}, 200_000, 200_000}, {200_000, nil, 87_293, 87_293}, // the power underflows there
	} {
		tensors := opaqueAdam(c.taken)
		if c.global != nil {
			tensors["train/global_step"] = c.global
		}
		got := must.Get(tf.Read(os.DirFS(savedAdam(t, tensors)), "m", opaqueFlags))
		if updates := got.Training.Moments[got.Network.Params().Names()[0]].Updates; got.Training.Step != c.step || updates != c.updates {
			t.Errorf("%+v: got step %d and %d updates", c, got.Training.Step, updates)
		}
	}
}

func TestUnusableStateIsLeftOut(t *testing.T) {
	for name, spoil := range map[string]func(map[string][]float32){
		"one slot":                func(m map[string][]float32) { delete(m, "lstm/opaque_kernel/Adam_1") },
		"no count":                func(m map[string][]float32) { delete(m, "beta2_power") },
		"a negative square":       func(m map[string][]float32) { m["lstm/opaque_kernel/Adam_1"][5] = -2 },
		"a buffer that disagrees": func(m map[string][]float32) { slices.Reverse(m["lstm/opaque_kernel"]) },
	} {
		tensors := opaqueAdam(1)
		spoil(tensors)
		got := must.Get(tf.Read(os.DirFS(savedAdam(t, tensors, withCanonicalForm(tensors)...)), "m", chain.Options{Training: true}))
		if got.Training != nil || slices.ContainsFunc(got.Tensors, func(t rnn.Tensor) bool { return t.Restored }) {
			t.Errorf("%s: got %+v", name, got.Training)
		}
	}
}

func TestOnlyTrainingReadsTheSlots(t *testing.T) {
	dir := savedAdam(t, opaqueAdam(1))
	name := must.Get(fs.Glob(os.DirFS(dir), "*.data*"))[0]
	data := must.Get(os.ReadFile(filepath.Join(dir, name)))
	if err := os.WriteFile(filepath.Join(dir, name), slices.Concat(data[:len(data)-4], bytes.Repeat([]byte{1}, 4)), 0o600); err != nil {
		t.Fatal(err)
	}
	inference := opaqueFlags
	inference.Training = false
	must.Get(tf.Read(os.DirFS(dir), "m", inference))
	if _, err := tf.Read(os.DirFS(dir), "m", opaqueFlags); err == nil {
		t.Error("a damaged slot was accepted")
	}
}
