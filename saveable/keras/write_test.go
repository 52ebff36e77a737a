package keras_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/keras"
)

// An export is a network and its .keras file.
type export struct {
	net  *rnn.Network
	data []byte
}

// inexpressible matches the reasons for which Write may refuse a random network of plain cells.
var inexpressible = regexp.MustCompile(`mask that was reversed|repeats its output at masked steps|there is no activation hard|there is no activation keras2`)

func randomExports(t *testing.T, rng *rand.Rand, count int) (exports []export) {
	menu := rnntest.Everything
	menu.Projection = false
	menu.Variants = slices.DeleteFunc(slices.Clone(menu.Variants), func(v rnntest.Variant) bool {
		return strings.Contains(v.Name, "clip") || v.Name == "peepholes" || v.Name == "three activations"
	})
	for len(exports) < count {
		var file bytes.Buffer
		net := rnntest.RandomNetwork(rng, menu)
		if _, err := keras.Write(&file, net); err == nil {
			exports = append(exports, export{net, file.Bytes()})
		} else if !inexpressible.MatchString(err.Error()) {
			t.Fatal(err)
		}
	}
	return exports
}

// caseExports has every case of any format that needs no flags but --chain, if Keras can hold it.
func caseExports(t *testing.T) (exports []export) {
	cases, err := os.ReadDir(casesDir)
	must.Succeed(t, err)
	for _, c := range cases {
		g := loadCase(t, c.Name())
		net, err := lstmrt.LoadFS(g.files, g.model, lstmrt.WithChain(g.opts.Chain))
		if err != nil {
			continue
		}
		var file bytes.Buffer
		if _, err := keras.Write(&file, net); err == nil {
			exports = append(exports, export{net, file.Bytes()})
		} else if !inexpressible.MatchString(err.Error()) && !strings.Contains(err.Error(), "which Keras's LSTM has not") {
			t.Errorf("%s: %v", c.Name(), err)
		}
	}
	if len(exports) < 40 {
		t.Fatalf("only %d cases were exported", len(exports))
	}
	return exports
}

// legalNames lists the names of a network's layers that Keras allows as they are.
func legalNames(net *rnn.Network) (names []string) {
	for _, layer := range net.Layers {
		name := ""
		switch l := layer.(type) {
		case *rnn.Embedding:
			name = l.Name
		case *rnn.Dense:
			name = l.Name
		case *rnn.LSTM:
			if !l.Separate {
				name = l.Name
			}
		}
		if name != "" && !strings.ContainsAny(name, "/:") {
			names = append(names, name)
		}
	}
	return names
}

func wantNames(t *testing.T, net *rnn.Network, got []string) {
	t.Helper()
	for _, name := range legalNames(net) {
		if !slices.Contains(got, name) {
			t.Errorf("%s lost the name %q; it has %q", chain.Steps(net, nil), name, got)
		}
	}
}

func TestExportsReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, e := range slices.Concat(caseExports(t), randomExports(t, rng, 400)) {
		again, err := readBytes(e.data, chain.Options{})
		if err != nil {
			t.Fatalf("%s: %v", chain.Steps(e.net, nil), err)
		}
		in := rnntest.RaggedInput(rng, e.net, 3, 5)
		in.State = nil
		if d := rnn.Distance(rnntest.RunNetwork(again.Network, in).Y, rnntest.RunNetwork(e.net, in).Y); d > rnntest.Tolerance {
			t.Errorf("%s came back as %s, off by %g", chain.Steps(e.net, nil), chain.Steps(again.Network, nil), d)
		}
		wantNames(t, e.net, legalNames(again.Network))
	}
}

func TestExportsRunInKeras(t *testing.T) {
	python.Keras.Require(t)
	t.Parallel()
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	exports := slices.Concat(caseExports(t), randomExports(t, rng, 80))
	var inputs []rnntest.Input
	for i, e := range exports {
		inputs = append(inputs, rnntest.RandomInput(rng, e.net, 3, 5))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".keras")), e.data, 0o600))
	}
	text, err := json.Marshal(inputs)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "inputs.json"), text, 0o600))
	var results []struct {
		Y     []float32
		Shape []int
		Names []string
	}
	must.Succeed(t, json.Unmarshal(python.Keras.Run(t, "testdata/load_exports.py", dir), &results))
	for i, e := range exports {
		got, want := results[i], rnntest.RunNetwork(e.net, inputs[i])
		if d := rnn.Distance(got.Y, want.Y); d > rnntest.Tolerance || !slices.Equal(got.Shape, want.Shape) {
			t.Errorf("%s: Keras gives the shape %v, want %v, and is off by %g", chain.Steps(e.net, nil), got.Shape, want.Shape, d)
		}
		wantNames(t, e.net, got.Names)
	}
}

func TestWriteRefusesCellsThatKerasLacks(t *testing.T) {
	for _, v := range rnntest.Variants {
		want := map[string]string{"peepholes": "peepholes", "cell clip": "clip", "gate clip": "clip", "three activations": "activations"}[v.Name]
		if want == "" {
			continue
		}
		stack := rnn.Geometry{Input: 1, Hidden: 2, Layers: 2}.Zeros("rnn")
		v.Apply(&stack[1].Cells[0])
		var file bytes.Buffer
		_, err := keras.Write(&file, stack.Network())
		must.Mention(t, err, want)
		if must.Mention(t, err, "rnn/cell_1"); file.Len() > 0 {
			t.Errorf("%s: %d bytes were written", v.Name, file.Len())
		}
	}
}
