package onnx_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/onnx"
)

func write(t testing.TB, net *rnn.Network) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := onnx.Write(&file, net)
	must.Succeed(t, err)
	return file.Bytes()
}

func isExpressible(net *rnn.Network) bool {
	_, err := onnx.Write(io.Discard, net)
	return err == nil
}

// expressible draws a network that ONNX can hold.
func expressible(rng *rand.Rand) *rnn.Network {
	menu := rnntest.Everything.Without("masking")
	menu.Projection = false
	menu.Variants = slices.DeleteFunc(slices.Clone(menu.Variants), func(v rnntest.Variant) bool { return v.Name == "cell clip" })
	for {
		if net := rnntest.RandomNetwork(rng, menu); isExpressible(net) {
			return net
		}
	}
}

func TestExportsAreReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		net := expressible(rng)
		back, in := network(t, write(t, net), chain.Options{}), rnntest.RaggedInput(rng, net, 2, 4)
		got, want := rnntest.RunNetwork(back, in), rnntest.RunNetwork(net, in)
		if d := rnn.Distance(got.Y, want.Y); d > 1e-6 || !slices.Equal(got.Shape, want.Shape) {
			t.Fatalf("%s came back as %s, off by %g", chain.Steps(net, nil), chain.Steps(back, nil), d)
		}
	}
}

func TestNamesSurvive(t *testing.T) {
	for _, name := range []string{"rnn", "x", "y", "Transpose", "a/b:0", "é \"\n"} {
		net := rnn.Geometry{Input: 2, Hidden: 3, Layers: 2, Bidirectional: true}.Zeros(name).Network()
		net.Layers = append(net.Layers, &rnn.Dense{Name: name, Input: 6, Output: 1, Kernel: make([]float32, 6)})
		data := write(t, net)
		if got, want := network(t, data, chain.Options{}).Params().Names(), net.Params().Names(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := network(t, data, chain.Options{Layer: name}); len(got.Layers) != 2 {
			t.Errorf("--layer %q gives %d layers", name, len(got.Layers))
		}
	}
}

func TestInexpressibleLayersAreRefused(t *testing.T) {
	above := func(below rnn.Layer) *rnn.Network {
		return &rnn.Network{Layers: []rnn.Layer{below, rnn.Geometry{Input: 1, Hidden: 2, Layers: 1}.Zeros("rnn")[0]}}
	}
	clipped := func(clip func(*rnn.Cell)) *rnn.Network {
		stack := rnn.Geometry{Input: 1, Hidden: 2, Layers: 1, Bidirectional: true}.Zeros("rnn")
		clip(&stack[0].Cells[1])
		return stack.Network()
	}
	for reason, net := range map[string]*rnn.Network{
		"masking":       above(&rnn.Masking{Size: 1}),
		"mask_zero":     above(&rnn.Embedding{Name: "words", Vocabulary: 1, Size: 1, Table: []float32{1}, MaskZero: true}),
		"projection":    rnn.Geometry{Input: 1, Hidden: 2, Layers: 1, Projection: 1}.Zeros("rnn").Network(),
		"no cell clip":  clipped(func(c *rnn.Cell) { c.CellClip = 1 }),
		"one gate clip": clipped(func(c *rnn.Cell) { c.GateClip = 1 }),
	} {
		var file bytes.Buffer
		_, err := onnx.Write(&file, net)
		if must.Mention(t, err, reason, ".lstm"); file.Len() > 0 {
			t.Errorf("%s: it wrote %d bytes", reason, file.Len())
		}
	}
}

func inputArray(net *rnn.Network, in rnntest.Input) array.Array {
	if net.Vocabulary() == 0 {
		return array.Array{Shape: []int{in.Batch, in.Steps, net.InputSize()}, Floats: in.X}
	}
	ids := array.Array{Shape: []int{in.Batch, in.Steps}}
	for _, id := range in.IDs {
		ids.Ints = append(ids.Ints, int64(id))
	}
	return ids
}

func TestExportsRunInONNXRuntime(t *testing.T) {
	python.ONNX.Require(t)
	dir, rng, nets := t.TempDir(), rand.New(rand.NewPCG(3, 4)), caseNetworks(t)
	for range 200 {
		nets = append(nets, expressible(rng))
	}
	wanted := make([][]rnntest.Result, len(nets))
	for i, net := range nets {
		var inputs []array.Named
		for k, size := range [][2]int{{1, 1}, {1, 6}, {3, 1}, {3, 3}, {5, 7}} {
			in := rnntest.RandomInput(rng, net, size[0], size[1])
			inputs, wanted[i] = append(inputs, array.Named{Name: fmt.Sprint(k), Array: inputArray(net, in)}), append(wanted[i], rnntest.RunNetwork(net, in))
		}
		var archive bytes.Buffer
		must.Succeed(t, npy.WriteArchive(&archive, inputs))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".npz")), archive.Bytes(), 0o600))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".onnx")), write(t, net), 0o600))
	}
	python.ONNX.Run(t, "testdata/run_exports.py", dir)
	for i, net := range nets {
		outputs, err := npy.ReadArchive(filepath.Join(dir, fmt.Sprint(i, ".out.npz")))
		must.Succeed(t, err)
		for k, want := range wanted[i] {
			got := outputs[fmt.Sprint(k)]
			if d := rnn.Distance(got.Floats, want.Y); d > rnntest.Tolerance || !slices.Equal(got.Shape, want.Shape) {
				t.Errorf("%s gives the shape %v, want %v, and is off by %g", chain.Steps(net, nil), got.Shape, want.Shape, d)
			}
		}
	}
}

// caseNetworks loads the cases of every format that open with no flags and that ONNX can hold.
func caseNetworks(t *testing.T) (nets []*rnn.Network) {
	for _, path := range glob(t, casesDir+"/*/model.*") {
		if net, err := lstmrt.Load(path); err == nil && isExpressible(net) {
			nets = append(nets, net)
		}
	}
	return nets
}
