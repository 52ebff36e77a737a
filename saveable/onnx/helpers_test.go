package onnx_test

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/onnx"
)

const casesDir = "../../testdata/cases"

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatal("nothing matches", pattern, err)
	}
	return paths
}

func readBytes(data []byte, opts chain.Options) (*rnn.Checkpoint, error) {
	return onnx.Read(fstest.MapFS{"m.onnx": {Data: data}}, "m.onnx", opts)
}

func network(t testing.TB, data []byte, opts chain.Options) *rnn.Network {
	t.Helper()
	checkpoint, err := readBytes(data, opts)
	must.Succeed(t, err)
	return checkpoint.Network
}

// A sketch is a model to alter: x [steps, batch, 1] goes through the node "rnn", of one unit, to y.
type sketch struct {
	*onnxpb.Model
	lstm *onnxpb.Node
}

func newSketch() sketch {
	s := sketch{Model: onnxpb.NewModel(&onnxpb.Graph{
		Input:       []*onnxpb.Port{onnxpb.NewPort("x", onnxpb.Float32, "steps", "batch", 1)},
		Output:      []*onnxpb.Port{{Name: "y"}},
		Initializer: []*onnxpb.Tensor{onnxpb.FloatTensor("W", []float32{1, 2, 3, 4}, 1, 4, 1), onnxpb.FloatTensor("R", []float32{5, 6, 7, 8}, 1, 4, 1)},
	})}
	s.lstm = s.node("y = LSTM x W R")
	s.lstm.Name = "rnn"
	return s
}

// node adds "OUTPUT = OP INPUT...".
func (s sketch) node(line string, attributes ...*onnxpb.Attribute) *onnxpb.Node {
	words := strings.Fields(line)
	n := &onnxpb.Node{Output: words[:1], OpType: words[2], Input: words[3:], Attribute: attributes}
	s.Graph.Node = append(s.Graph.Node, n)
	return n
}

// head adds a node whose output is the graph's.
func (s sketch) head(line string, attributes ...*onnxpb.Attribute) {
	s.Graph.Output[0].Name = s.node(line, attributes...).Output[0]
}

func (s sketch) integers(name string, values ...int64) {
	s.Graph.Initializer = append(s.Graph.Initializer, onnxpb.IntTensor(name, values...))
}

func (s sketch) set(attributes ...*onnxpb.Attribute) { s.lstm.Attribute = attributes }

func (s sketch) bytes(t testing.TB) []byte {
	t.Helper()
	data, err := proto.Marshal(s.Model)
	must.Succeed(t, err)
	return data
}
