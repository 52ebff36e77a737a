package onnx_test

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/onnx"
)

func graphFile(t testing.TB, name string) []byte {
	t.Helper()
	return must.Read(t, "testdata/graphs/"+name+".onnx")
}

// Each expected result is for another batch size and length than the graph was exported with.
func TestGraphsGiveTheirFrameworksResults(t *testing.T) {
	for _, path := range glob(t, "testdata/graphs/*.npz") {
		name := strings.TrimSuffix(filepath.Base(path), ".npz")
		t.Run(name, func(t *testing.T) {
			arrays, err := npy.ReadArchive(path)
			must.Succeed(t, err)
			in := rnntest.Input{X: arrays["x"].Floats, Batch: 4, Steps: 5}
			for name, integers := range map[string]*[]int{"ids": &in.IDs, "lengths": &in.Lengths} {
				for _, n := range arrays[name].Ints {
					*integers = append(*integers, int(n))
				}
			}
			if h, ok := arrays["h_0"]; ok {
				in.State = rnn.State{{H: h.Floats, C: arrays["c_0"].Floats}}
			}
			got := rnntest.RunNetwork(network(t, graphFile(t, name), chain.Options{}), in)
			if d := rnn.Distance(got.Y, arrays["y"].Floats); d > rnntest.Tolerance {
				t.Errorf("y of shape %v is off by %g from one of shape %v", got.Shape, d, arrays["y"].Shape)
			}
		})
	}
}

func TestExportsThatAreNoChainAreRefused(t *testing.T) {
	reasons := map[string]string{
		"cell-state":       "cell state",
		"decoder":          "encoder and decoder",
		"left-sorted":      "sorted by length",
		"masking":          `"Loop" node`,
		"mixed-batch":      "mixes steps or sequences with features",
		"normalization":    `"LayerNormalization" node`,
		"padding":          "depends on the padding",
		"pairs":            "pairs steps or sequences",
		"pooling":          `"ReduceMean" node`,
		"residual":         "no branches",
		"softmax-of-steps": `"Softmax" node`,
		"state":            "export the model with the state as an input",
		"wrong-lengths":    "sequence_lens",
	}
	for name, reason := range reasons {
		t.Run(name, func(t *testing.T) {
			data := graphFile(t, "refused-"+name)
			_, err := readBytes(data, chain.Options{})
			must.Mention(t, err, reason)
			if refused, ok := errors.AsType[*rnn.RefusedError](err); !ok || len(refused.Contents.Tensors) == 0 {
				t.Fatalf("%v does not describe the file", err)
			}
			offered := strings.Split(err.Error(), "\n  --layer ")[1:]
			if wantOffer := name != "masking" && name != "state"; wantOffer != (len(offered) > 0) {
				t.Errorf("it offers %q", offered)
			}
			for _, layer := range offered {
				network(t, data, chain.Options{Layer: layer})
			}
		})
	}
}

func TestWhatIsNotImplementedIsRefusedByName(t *testing.T) {
	for reason, alter := range map[string]func(sketch){
		"input_forget":           func(s sketch) { s.set(onnxpb.Int("input_forget", 1)) },
		`attribute "future"`:     func(s sketch) { s.set(onnxpb.Int("future", 1)) },
		`direction "sideways"`:   func(s sketch) { s.set(onnxpb.String("direction", "sideways")) },
		"hidden_size is 2":       func(s sketch) { s.set(onnxpb.Int("hidden_size", 2)) },
		"clip is -1":             func(s sketch) { s.set(onnxpb.Float("clip", -1)) },
		`activation "Softsign"`:  func(s sketch) { s.set(onnxpb.Strings("activations", "Sigmoid", "Softsign", "Tanh")) },
		"a GRU":                  func(s sketch) { s.lstm.OpType = "GRU" },
		"before quantization":    func(s sketch) { s.lstm.OpType, s.lstm.Domain = "DynamicQuantizeLSTM", "com.microsoft" },
		"onnx.version_converter": func(s sketch) { s.OpsetImport[0].Version = 6 },
		"holds int8 values":      func(s sketch) { s.Graph.Initializer[0].DataType = 3 },
		`"Conv" node "z"`:        func(s sketch) { s.head("z = Conv y W") },
		`"other.Relu" node`:      func(s sketch) { s.head("z = Relu y"); s.Graph.Node[1].Domain = "other" },
		"training mode":          func(s sketch) { s.integers("on", 1); s.head("z = Dropout y W on") },
		"the first or last":      func(s sketch) { s.integers("at", -2); s.head("z = Gather y at") },
		`the graph's input "u"`: func(s sketch) {
			s.Graph.Input = append(s.Graph.Input, &onnxpb.Port{Name: "u"})
			s.head("z = Add y u")
		},
		"export one output": func(s sketch) {
			s.node("z = LSTM x R W")
			s.Graph.Output = append(s.Graph.Output, &onnxpb.Port{Name: "z"})
		},
	} {
		s := newSketch()
		alter(s)
		_, err := readBytes(s.bytes(t), chain.Options{})
		must.Mention(t, err, reason)
	}
}

func TestLayerRunsANodeOrAStack(t *testing.T) {
	data := graphFile(t, "both-final")
	stack := network(t, data, chain.Options{}).LSTMs()
	for name, want := range map[string]rnn.Stack{"/rnn": stack, "/rnn/LSTM": stack[:1], "/rnn/LSTM_1": stack[1:]} {
		if got := network(t, data, chain.Options{Layer: name}); !reflect.DeepEqual(got, want.Network()) {
			t.Errorf("--layer %s gives %d layers, or other weights", name, len(got.Layers))
		}
	}
	_, err := readBytes(data, chain.Options{Layer: "absent"})
	must.Mention(t, err, `"absent"`, "--layer /rnn/LSTM_1")
}

func TestLayerReachesIntoASubgraph(t *testing.T) {
	s := newSketch()
	want := network(t, s.bytes(t), chain.Options{})
	body := &onnxpb.Graph{Node: s.Graph.Node, Output: s.Graph.Output}
	s.Graph.Node, s.lstm.Input[1] = nil, "folded"
	s.node("folded = Transpose W", onnxpb.Ints("perm", 2, 1, 0))
	s.node("y = Loop x", &onnxpb.Attribute{Name: "body", G: body})
	_, err := readBytes(s.bytes(t), chain.Options{})
	must.Mention(t, err, `"Loop" node`, "--layer rnn")
	if got := network(t, s.bytes(t), chain.Options{Layer: "rnn"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got the weights %v, want %v", got.Params().Flat(), want.Params().Flat())
	}
}

func TestChainRewiresAGraph(t *testing.T) {
	data := graphFile(t, "last")
	layers := network(t, data, chain.Options{}).Layers
	got := network(t, data, chain.Options{Chain: "lstm,dense:/fc/Gemm"})
	if want := slices.Delete(layers, 1, 2); !reflect.DeepEqual(got.Layers, want) {
		t.Errorf("got %v, want %v", got.Layers, want)
	}
	_, err := readBytes(data, chain.Options{Activations: "sigmoid,relu"})
	must.Mention(t, err, "--activations")
}

func TestMatch(t *testing.T) {
	for head, want := range map[string]bool{
		string(newSketch().bytes(t)): true, string(graphFile(t, "built-if")): true,
		"": false, "\x08\x01\x12 a SavedModel": false, "\x08\x07\x00": false,
	} {
		if got := onnx.Match(fstest.MapFS{"m": {Data: []byte(head)}}, "m"); got != want {
			t.Errorf("%.20q: got %v", head, got)
		}
	}
}
