// Package onnx reads and writes ONNX models whose recurrence is in LSTM nodes.
//
// The reader interprets the graph on symbols. It gives each axis of the input a role,
// follows every feature through the nodes that move it, and starts a layer where a node
// computes. What it cannot prove to be a chain of layers, it refuses.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "onnx"

// Match reports whether a file starts as an ONNX model does, with its IR version.
// A saved_model.pb has the same first field, but at 1.
func Match(fsys fs.FS, name string) bool {
	file, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var head [3]byte
	_, err = io.ReadFull(file, head[:])
	return err == nil && head[0] == 0x08 && head[1] >= 3 && head[1] < 64 && strings.IndexByte("\x12\x1a\x22\x28\x32\x3a\x42", head[2]) >= 0
}

// Read loads the whole graph, or the LSTM that opts.Layer names. If the file is sound
// but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	files := newStore(fsys, name)
	defer files.close()
	m, err := openModel(files)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	r, err := m.read(opts)
	if errors.As(err, new(damage)) {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	file := chain.File{Name: name, Format: Format, Tensors: m.describe(nil)}
	if err != nil {
		return nil, file.Refuse(err)
	}
	opts.Layer = ""
	checkpoint, err := chain.FileOf(name, Format, r.network).Assemble(opts)
	if err != nil {
		return nil, err
	}
	if opts.Chain == "" {
		checkpoint.Tensors = m.describe(r.used)
		checkpoint.Settings = append(r.settings, checkpoint.Settings...)
	}
	return checkpoint, nil
}

// A reading is the network that a graph was found to compute.
type reading struct {
	network  *rnn.Network
	used     map[*onnxpb.Tensor]bool
	settings []rnn.Setting
}

func (m *model) read(opts chain.Options) (*reading, error) {
	switch {
	case m.opset < firstOpset:
		return nil, fmt.Errorf("it follows opset %d; convert it to %d or later with onnx.version_converter", m.opset, firstOpset)
	case len(m.lstms) == 0:
		return nil, m.explainNoLSTM()
	case opts.Layer != "" && opts.Chain != "":
		return nil, errors.New("--layer and --chain both say what to run; give only one of them")
	}
	var r *reading
	var err error
	if opts.Layer == "" {
		r, err = m.readWhole()
	} else {
		r, err = m.readLayer(opts.Layer)
	}
	if err != nil && !errors.As(err, new(damage)) && !errors.As(err, new(unrunnable)) {
		err = fmt.Errorf("%w\nThese flags run an LSTM alone, on that layer's own input:\n  %s", err, m.layerFlags())
	}
	return r, err
}

func (m *model) layerFlags() string {
	return wording.ListFunc(m.lstms, "\n  ", func(n *node) string { return wording.Flag("layer", n.label()) })
}

// lstmStandIns says what an op means in a graph that has no LSTM node.
var lstmStandIns = []struct{ op, meaning string }{
	{"GRU", "a GRU, and only LSTMs are supported"},
	{"RNN", "a plain RNN, and only LSTMs are supported"},
	{"DynamicQuantizeLSTM", "a quantized LSTM; give the model as it was before quantization"},
	{"Loop", "a loop, which is not supported; " + keepLSTMs},
	{"Scan", "a loop, which is not supported; " + keepLSTMs},
}

const keepLSTMs = "give the original Keras or PyTorch file, or export again so that LSTM nodes are kept (dynamo=False in torch.onnx.export)"

func (m *model) explainNoLSTM() error {
	for _, standIn := range lstmStandIns {
		if n := m.firstOfOp[standIn.op]; n != nil {
			return fmt.Errorf("the graph has no LSTM node; its %v is %s", n, standIn.meaning)
		}
	}
	ops := slices.Sorted(maps.Keys(m.firstOfOp))
	return fmt.Errorf("the graph has no LSTM node, only ops such as %q. If the exporter unrolled one into these or hid it in a function, %s",
		ops[:min(len(ops), wording.Listed)], keepLSTMs)
}

func (m *model) describe(used map[*onnxpb.Tensor]bool) []rnn.Tensor {
	var tensors []rnn.Tensor
	for _, t := range m.initializers {
		described := rnn.Tensor{Name: t.Name, Type: onnxpb.TypeName(t.DataType), Shape: []int{}, Role: rnn.Unused}
		for _, d := range t.Dims {
			described.Shape = append(described.Shape, int(d))
		}
		if used[t] {
			described.Role = rnn.Used
		}
		tensors = append(tensors, described)
	}
	return tensors
}
