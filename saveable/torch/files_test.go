package torch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// files holds what testdata/generate_files.py writes.
var files = os.DirFS("testdata/files")

const wholeChain = "embedding:embedding,lstm:rnn,dense:head.1"

func contents(t testing.TB, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readBytes(data []byte, steps string) (*rnn.Checkpoint, error) {
	return Read(fstest.MapFS{"m": {Data: data}}, "m", chain.Options{Chain: steps})
}

func network(t *testing.T, data []byte, steps string) *rnn.Network {
	t.Helper()
	checkpoint, err := readBytes(data, steps)
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint.Network
}

func TestEveryWayOfSavingGivesPyTorchsOutput(t *testing.T) {
	outputs := readArrays(t, "testdata/files/outputs.npz")
	ids, _ := outputs["ids"].Integers()
	check := func(name, steps, want string) {
		t.Run(name, func(t *testing.T) {
			got := rnntest.RunNetwork(network(t, contents(t, name), steps), rnntest.Input{IDs: ids, Batch: 2, Steps: 3})
			if d := rnn.Distance(got.Y, outputs[want].Floats); d > 1e-6 || !Match(files, name) {
				t.Errorf("off by %g, or not matched", d)
			}
		})
	}
	for _, name := range strings.Fields(`plain.pt legacy.pt protocol3.pt protocol4.pt protocol5.pt pickle-dump.pkl
		strided.pt subclass.pt big-endian.pt no-checksums.pt tied.safetensors wrapped.pt tuple.pt training.pt
		lightning.ckpt ema.pt parts.pt whole.pt whole-twice.pt whole-legacy.pt`) {
		check(name, wholeChain, "y")
	}
	check("ema.pt", "embedding:model.embedding,lstm:model,dense:model.head", "y")
	check("ema.pt", "embedding:ema.embedding,lstm:ema.rnn,dense:ema.head.1", "ema")
	check("list.pt", "embedding:embedding,lstm:rnns", "list")
}

func TestWhatCountsAsWeights(t *testing.T) {
	weights := func(name, steps string) (names []string) {
		checkpoint, err := readBytes(contents(t, name), steps)
		if err != nil {
			t.Fatal(err)
		}
		for _, tensor := range checkpoint.Tensors {
			if tensor.Role != rnn.Optimizer {
				names = append(names, tensor.Name)
			}
		}
		return names
	}
	want := weights("plain.pt", "lstm")
	for _, name := range []string{"training.pt", "lightning.ckpt", "ema.pt", "whole.pt", "whole-twice.pt"} {
		if got := weights(name, "lstm"); !slices.Equal(got, want) {
			t.Errorf("%s has the weights %q, want %q", name, got, want)
		}
	}
	// What lies outside the model entry runs only if a chain names it.
	if alone, chained := weights("head.pt", ""), weights("head.pt", "lstm,dense:head"); len(alone) != 5 || len(chained) != 7 {
		t.Errorf("got %q, and with a chain %q", alone, chained)
	}
}

func TestWhichEntryIsTheModel(t *testing.T) {
	for names, want := range map[string]string{
		"ema model":                            "model",
		"callbacks.ema.state_dict state_dict":  "state_dict",
		"run.best run.model":                   "run.model",
		"encoder decoder":                      "",
		"model state_dict":                     "",
		"student.state_dict teacher":           "",
		"student.model teacher.ema.state_dict": "",
	} {
		var entries []*entry
		for name := range strings.FieldsSeq(names) {
			entries = append(entries, &entry{name: name, depth: 1 + strings.Count(name, "."), tensors: []*tensor{{name: "weight_ih_l0", shape: []int{4, 1}}}})
		}
		if got := cmp.Or(mainModel(entries), new(entry)).name; got != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}

func TestFloat8DecodesAsInPyTorch(t *testing.T) {
	outputs := readArrays(t, "testdata/files/outputs.npz")
	for name, kinds := range map[string][]string{"float8.pt": {"e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"}, "float8.safetensors": {"e4m3fn", "e5m2"}} {
		for _, kind := range kinds {
			got := network(t, contents(t, name), "embedding:"+kind+",lstm").Layers[0].(*rnn.Embedding).Table
			same := func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
			if !slices.EqualFunc(got, outputs[kind].Floats, same) {
				t.Errorf("%s, %s: got %v", name, kind, got)
			}
		}
	}
}

func TestFilesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ file, steps, want string }{
		{"whole.pt", "lstm,dense:embedding", "an embedding"},
		{"refused.pt", "lstm:gru", "a GRU"},
		{"refused.pt", "lstm:own", "__main__.OwnCell"},
		{"refused.pt", "lstm:pruned", "prune.remove"},
		{"refused.pt", "lstm:normed", "remove_weight_norm"},
		{"refused.pt", "lstm:spectral", "remove_spectral_norm"},
		{"refused.pt", "lstm:meta", "has no values"},
		{"refused.pt", "embedding:bounded,lstm:lstm", "max_norm"},
		{"refused.pt", "embedding:bag,lstm:lstm", "EmbeddingBag"},
		{"refused.pt", "lstm:lstm,dense:fc", "prune.remove"},
		{"weight-drop.pt", "lstm:rnn", "weight dropping"},
		{"weight-drop.pt", "lstm:rnn.module", "weight dropping"},
		{"sparse.pt", "", "to_dense"},
		{"integers.pt", "", "int64"},
		{"quantized.pt", "", "before it is quantized"},
		{"quantized-whole.pt", "", "before it is quantized"},
		{"huge.pt", "", "values for each byte"},
		{"script.pt", "", "torch.jit.load"},
		{"exported.pt2", "", "torch.export.load"},
	} {
		_, err := Read(files, c.file, chain.Options{Chain: c.steps})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.file) || !Match(files, c.file) {
			t.Errorf("%s with the chain %q: got %v, want %q", c.file, c.steps, err, c.want)
		}
	}
	if Match(files, "outputs.npz") {
		t.Error("matched a zip archive that is not PyTorch's")
	}
}

func TestObjectsAreBounded(t *testing.T) {
	const tensor = "ctorch._utils\n_rebuild_tensor_v2\n)R"
	// Each level holds the one below twice, as a tuple's elements or as a module's children.
	tuples := tensor + strings.Repeat("2\x86", 100)
	modules := "N"
	for range 100 {
		modules += "q\x000cm\nM\n)R}(U\x0b_parameters}U\x08_modules}(U\x01ah\x00U\x01bh\x00uub"
	}
	for data, want := range map[string]string{
		tuples:                                  "found no LSTM",
		modules:                                 "tensors and modules",
		"N" + strings.Repeat("\x85", 1_000_000): "levels of nesting",
		"(" + tensor + strings.Repeat("2", maxTensors) + "t":            "with names of",
		"}T\x00\x08\x00\x00" + strings.Repeat("k", 2048) + tensor + "s": "with names of",
		"}U\x01k" + tensor + "sU\x01k" + tensor + "s":                   "two tensors",
		"(U\x07storagectorch\nFloatStorage\nU\x010tQ":                   "unpacked",
	} {
		if _, err := readBytes([]byte("\x80\x02"+data+"."), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
	for _, length := range []int{maxNameLength, maxNameLength + 1} {
		key := binary.LittleEndian.AppendUint32([]byte("T"), uint32(length-len("a.")))
		_, err := readBytes([]byte("\x80\x02}U\x01a}"+string(key)+strings.Repeat("k", length-len("a."))+tensor+"ss."), "")
		if refused := err != nil && strings.Contains(err.Error(), "with names of"); refused != (length > maxNameLength) {
			t.Errorf("a name of %d bytes: got %.200v", length, err)
		}
	}
}

// Python 2 pickles an OrderedDict as a call on a list of pairs, and the PyTorch of its time had views of storages.
func TestPython2File(t *testing.T) {
	pair := func(name string, offset int) string {
		return fmt.Sprintf("](U\x0c%sctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nFloatStorage\nU\x01sU\x03cpuK\x09(U\x01vK%cK\x04ttQK\x00K\x04K\x01\x86K\x01K\x01\x86tRe", name, offset)
	}
	data := "\x80\x02\x8a\x0a" + string(legacyMagic) + ".M\xe9\x03.}.ccollections\nOrderedDict\n](" + pair("weight_ih_l0", 1) + pair("weight_hh_l0", 5) +
		"e\x85R.]U\x01sa.\x09\x00\x00\x00\x00\x00\x00\x00"
	stored, _ := binary.Append([]byte(data), binary.LittleEndian, []float32{0, 1, 2, 3, 4, 5, 6, 7, 8})
	if got := network(t, stored, "").Params().Flat(); !slices.Equal(got, []float32{1, 3, 2, 4, 5, 7, 6, 8}) {
		t.Errorf("got %v", got)
	}
}

var damageable = []string{"plain.pt", "legacy.pt", "pickle-dump.pkl", "big-endian.pt", "tied.safetensors", "whole-legacy.pt"}

func TestCutAndDamagedFiles(t *testing.T) {
	for _, name := range damageable {
		data := contents(t, name)
		want := network(t, data, wholeChain).Params().Flat()
		for at := range data {
			if _, err := readBytes(data[:at], wholeChain); err == nil {
				t.Fatalf("%s: accepted the first %d bytes", name, at)
			}
			changed := bytes.Clone(data)
			changed[at] ^= 1 << (at % 8)
			// The others have no checksums, or none on the name of the byteorder member, and must merely return.
			got, err := readBytes(changed, wholeChain)
			if err == nil && name == "plain.pt" && !slices.Equal(got.Network.Params().Flat(), want) {
				t.Errorf("%s: damage at byte %d changed the weights unnoticed", name, at)
			}
		}
	}
}

func TestOnlyTheTensorsThatRunAreRead(t *testing.T) {
	data := contents(t, "plain.pt")
	table := network(t, data, wholeChain).Layers[0].(*rnn.Embedding).Table
	stored, _ := binary.Append(nil, binary.LittleEndian, table)
	data[bytes.Index(data, stored)]++
	network(t, data, "lstm")
	if _, err := readBytes(data, wholeChain); err == nil || !strings.Contains(err.Error(), `"embedding.weight"`) {
		t.Errorf("got %v for a damaged embedding", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range append([]string{"no-checksums.pt", "quantized.pt"}, damageable...) {
		f.Add(contents(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, steps := range []string{"", wholeChain} {
			if checkpoint, err := readBytes(data, steps); err == nil {
				if err := checkpoint.Network.Validate(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
