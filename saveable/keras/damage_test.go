package keras_test

import (
	"encoding/json"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/keras"
)

// A target is one file of a real model.
type target struct {
	golden
	file string
}

// targets has each file that is read of each container.
func targets(t testing.TB) (all []target) {
	var models []golden
	for _, name := range strings.Fields(`keras3-zip keras3-h5 keras224-embedding-sigmoid kerastf1-cudnn-bidirectional
		keras2-saved-model-relu keras2-tf-checkpoint keras2-weights-chain keras3-weights-chain`) {
		models = append(models, loadCase(t, name))
	}
	for _, g := range append(models, unzipped(t, "keras3-functional"), unzipped(t, "keras2-zip")) {
		for _, file := range slices.Sorted(maps.Keys(g.files)) {
			if !strings.HasSuffix(file, "saved_model.pb") {
				all = append(all, target{g, file})
			}
		}
	}
	return all
}

// readWith reads the model with other bytes in the file. Whatever loads must be valid, and no error may drive a terminal.
func (target target) readWith(t *testing.T, data []byte) (*rnn.Checkpoint, error) {
	target.files = maps.Clone(target.files)
	target.files[target.file] = &fstest.MapFile{Data: data}
	checkpoint, err := target.read()
	if err == nil {
		must.Succeed(t, checkpoint.Network.Validate())
	} else if strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' && r != '\n' }) {
		t.Fatalf("%s: the error %q has a control character", target.file, err)
	}
	return checkpoint, err
}

func TestCutAndDamagedFiles(t *testing.T) {
	const offsets = 100 // in each file
	for _, target := range targets(t) {
		t.Run(target.file, func(t *testing.T) {
			whole, want := target.files[target.file].Data, network(t, target.golden)
			// These have checksums.
			checked := strings.HasSuffix(target.file, ".keras") || strings.Contains(target.file, ".index") || strings.Contains(target.file, ".data-")
			for at := 0; at < len(whole); at += len(whole)/offsets | 1 {
				if got, err := target.readWith(t, whole[:at]); err == nil && !reflect.DeepEqual(got.Network, want) {
					t.Errorf("cut at %d, it gives another network", at)
				}
				damaged := slices.Clone(whole)
				damaged[at] ^= 1 << (at % 8)
				if got, err := target.readWith(t, damaged); checked && err == nil && !reflect.DeepEqual(got.Network, want) {
					t.Errorf("damaged at %d, it gives another network", at)
				}
			}
		})
	}
}

// eachPlace calls visit with a function that sets each value in a JSON tree, and then restores it.
func eachPlace(value any, visit func(set func(any))) {
	place := func(old any, set func(any)) {
		visit(set)
		set(old)
		eachPlace(old, visit)
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			place(item, func(x any) { v[i] = x })
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if !strings.HasSuffix(key, "_initializer") && key != "compile_config" {
				place(v[key], func(x any) { v[key] = x })
			}
		}
	}
}

// Changed bytes seldom leave sound JSON, so this changes values.
func TestWrongValuesInAConfig(t *testing.T) {
	for _, name := range []string{"keras3-return-state", "keras3-mask-zero-post"} {
		g := unzipped(t, name)
		target := target{g, g.model + "/" + config}
		var tree any
		must.Succeed(t, json.Unmarshal(g.files[target.file].Data, &tree))
		eachPlace(tree, func(set func(any)) {
			for _, wrong := range []any{nil, 1e30, "x", []any{}, map[string]any{}} {
				set(wrong)
				text, err := json.Marshal(tree)
				must.Succeed(t, err)
				_, _ = target.readWith(t, text)
			}
		})
	}
}

// FuzzRead replaces one file of a model, since a checksum or a missing part would stop most changes to a whole one.
func FuzzRead(f *testing.F) {
	all := targets(f)
	for i, target := range all {
		f.Add(uint8(i), target.files[target.file].Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		if checkpoint, err := all[int(which)%len(all)].readWith(t, data); err == nil {
			_, _ = keras.Write(io.Discard, checkpoint.Network)
		}
	})
}

// FuzzConfig changes only the description, of models that have every kind of layer and call.
func FuzzConfig(f *testing.F) {
	var all []target
	for i, name := range strings.Fields(`keras3-functional keras3-return-state keras3-mask-zero-post keras3-bidirectional-concat keras3-embedding-softmax keras2-zip`) {
		g := unzipped(f, name)
		all = append(all, target{g, g.model + "/" + config})
		f.Add(uint8(i), g.files[all[i].file].Data, "")
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte, layer string) {
		target := all[int(which)%len(all)]
		target.opts = chain.Options{Layer: layer}
		_, _ = target.readWith(t, data)
	})
}
