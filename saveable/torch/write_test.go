package torch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/native"
)

var writers = map[string]func(io.Writer, *rnn.Network) ([]string, error){".pt": Write, ".safetensors": WriteSafetensors}

// write returns the file, and the Python and the chain that its advice gives.
func write(t *testing.T, extension string, net *rnn.Network) (data []byte, code, steps string) {
	t.Helper()
	var file bytes.Buffer
	advice, err := writers[extension](&file, net)
	if err != nil {
		t.Fatal(err)
	}
	_, code, _ = strings.Cut(advice[0], "\n\n")
	_, steps, _ = strings.Cut(advice[1], "--chain ")
	return file.Bytes(), code, strings.Trim(steps, "'")
}

var awkwardNames = []string{
	"", "rnn", "rnn", "rnn", "rnn/multi_rnn_cell", "/fc/Gemm:0", "train", "lambda", "a.0.b", "a", "x..y.", "é, \"b\"", "\xff\n", "weight_hh", "/",
}

// expressible draws a network that PyTorch can hold, with names as any framework might give them.
func expressible(rng *rand.Rand, menu rnntest.Menu) *rnn.Network {
	menu.Variants = slices.DeleteFunc(slices.Clone(menu.Variants), func(v rnntest.Variant) bool {
		return !strings.Contains(v.Name, "bias") && v.Name != "plain"
	})
	for {
		net := rnntest.RandomNetwork(rng, menu)
		for _, layer := range net.Layers {
			if name := nameOf(layer); name != nil {
				*name = awkwardNames[rng.IntN(len(awkwardNames))]
			}
		}
		if net.Validate() == nil && !slices.ContainsFunc(net.LSTMs(), func(l *rnn.LSTM) bool { return saveable.Inexpressible(&l.Cells[0]) != "" }) {
			return net
		}
	}
}

func TestExportsReopenWithTheAdvisedChain(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		net := expressible(rng, rnntest.Everything)
		in := rnntest.RaggedInput(rng, net, 2, 4)
		for extension := range writers {
			data, _, steps := write(t, extension, net)
			got, want := rnntest.RunNetwork(network(t, data, steps), in), rnntest.RunNetwork(net, in)
			if d := rnn.Distance(got.Y, want.Y); d > 1e-6 {
				t.Fatalf("%s with the chain %q is off by %g", extension, steps, d)
			}
		}
	}
}

// fromPyTorch lists files of one module, with chains that use all their weights.
var fromPyTorch = map[string]string{
	"testdata/files/plain.pt":                                   wholeChain,
	"testdata/files/wrapped.pt":                                 wholeChain,
	"testdata/files/list.pt":                                    "embedding:embedding,lstm:rnns",
	"../../testdata/cases/torch-cell/model.pt":                  "lstm,final",
	"../../testdata/cases/torch-no-bias/model.pt":               "",
	"../../testdata/cases/torch-bidirectional-lengths/model.pt": "",
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func throughNative(t *testing.T, net *rnn.Network) *rnn.Network {
	t.Helper()
	var file bytes.Buffer
	if err := native.Write(&file, net); err != nil {
		t.Fatal(err)
	}
	checkpoint, err := native.Read(fstest.MapFS{"m": {Data: file.Bytes()}}, "m", chain.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint.Network
}

func TestNamesAndValuesSurvive(t *testing.T) {
	for path, steps := range fromPyTorch {
		original, err := readBytes(readFile(t, path), steps)
		if err != nil {
			t.Fatal(err)
		}
		data, _, advised := write(t, ".pt", throughNative(t, original.Network))
		if again, err := readBytes(data, advised); err != nil || !reflect.DeepEqual(again, original) {
			t.Errorf("%s: got %+v, %v; want %+v", path, again, err, original)
		}
	}
}

func TestTheChosenEntryIsNoPartOfTheNames(t *testing.T) {
	_, _, steps := write(t, ".pt", network(t, contents(t, "ema.pt"), "embedding:ema.embedding,lstm:ema,dense:ema.head"))
	if steps != wholeChain {
		t.Errorf("got the chain %q", steps)
	}
}

func TestInexpressibleCellsAreRefused(t *testing.T) {
	for _, v := range rnntest.Variants {
		want := map[string]string{"peepholes": "peepholes", "cell clip": "clipping", "gate clip": "clipping", "relu": "sigmoid,relu"}[v.Name]
		if want == "" {
			continue
		}
		stack := rnn.Geometry{Input: 1, Hidden: 2, Layers: 2}.Zeros("rnn")
		v.Apply(&stack[1].Cells[0])
		for _, write := range writers {
			var file bytes.Buffer
			_, err := write(&file, stack.Network())
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "rnn/cell_1") || file.Len() > 0 {
				t.Errorf("%s: got %v, after %d bytes", v.Name, err, file.Len())
			}
		}
	}
}

func TestExportsRunInPyTorch(t *testing.T) {
	python.Torch.Require(t)
	dir, rng, wanted := t.TempDir(), rand.New(rand.NewPCG(3, 4)), map[string][]float32{}
	add := func(net *rnn.Network, original []byte) {
		in := rnntest.RandomInput(rng, net, 2, 3)
		x := array.Array{Shape: []int{2, 3, net.InputSize()}, Floats: in.X}
		if embedding, ok := net.Layers[0].(*rnn.Embedding); ok {
			embedding.MaskZero, x = false, array.Array{Shape: []int{2, 3}}
			for _, id := range in.IDs {
				x.Ints = append(x.Ints, int64(id))
			}
		}
		var input bytes.Buffer
		err := npy.WriteArchive(&input, []array.Named{{Name: "x", Array: x}})
		for extension := range writers {
			path := filepath.Join(dir, fmt.Sprint(len(wanted), extension))
			data, code, _ := write(t, extension, net)
			for suffix, content := range map[string][]byte{"": data, ".py": []byte(code), ".npz": input.Bytes(), ".original": original} {
				if content != nil {
					err = errors.Join(err, os.WriteFile(path+suffix, content, 0o600))
				}
			}
			wanted[path] = rnntest.RunNetwork(net, in).Y
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for path, steps := range fromPyTorch {
		original := readFile(t, path)
		add(throughNative(t, network(t, original, steps)), original)
	}
	for range 100 {
		add(expressible(rng, rnntest.Everything.Without("masking")), nil)
	}
	python.Torch.Run(t, "testdata/load_exports.py", dir)
	for path, want := range wanted {
		if d := rnn.Distance(readArrays(t, path+".out.npz")["y"].Floats, want); d > 1e-5 {
			t.Errorf("PyTorch is off by %g with\n%s", d, readFile(t, path+".py"))
		}
	}
}

// The sizes span several bands, buffers and cores, and fill none of them evenly.
func TestLargeTensorsComeBackExactly(t *testing.T) {
	net := rnn.Geometry{Input: 450, Hidden: 333, Layers: 1}.Zeros("rnn").Randomize(1).Network()
	net.LSTMs()[0].Cells[0].RecurrentBias = make([]float32, 4*333)
	embedding := &rnn.Embedding{Name: "embedding", Vocabulary: 601, Size: 450, Table: make([]float32, 601*450)}
	rnntest.Fill(rand.New(rand.NewPCG(5, 6)), embedding.Table)
	net.Layers = slices.Insert(net.Layers, 0, rnn.Layer(embedding))
	for extension := range writers {
		data, _, steps := write(t, extension, net)
		if !slices.Equal(network(t, data, steps).Params().Flat(), net.Params().Flat()) {
			t.Errorf("%s changed the weights", extension)
		}
	}
}
