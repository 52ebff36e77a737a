package h5_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/h5"
)

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "params.h5") }

func content(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return data
}

func read(path string, opts chain.Options) (*rnn.Checkpoint, error) {
	return h5.Read(hostfs.FS{}, path, opts)
}

// model is a BasicLSTMCell(2) on 3 inputs, whose values count up from first.
func model(first float32, above ...rnn.Layer) *rnn.Network {
	net := &rnn.Network{Layers: append([]rnn.Layer{&rnn.LSTM{Name: "rnn", Cells: []rnn.Cell{{
		Name: "rnn/basic_lstm_cell", Input: 3, Hidden: 2, Output: 2, ForgetBias: 1,
		Kernel: make([]float32, 40), Bias: make([]float32, 8),
	}}}}, above...)}
	flat := net.Params().Flat()
	for i := range flat {
		flat[i] = first + float32(i)/64
	}
	if err := net.Params().SetFlat(flat); err != nil {
		panic(err)
	}
	return net
}

func head() rnn.Layer {
	return &rnn.Dense{Name: "head", Input: 2, Output: 3, Kernel: make([]float32, 6), Bias: make([]float32, 3)}
}

func wantGroup(t *testing.T, path, group string, want *rnn.Network) {
	t.Helper()
	got := want.Clone().Params()
	must.Succeed(t, got.SetFlat(make([]float32, got.Size())))
	must.Succeed(t, h5.LoadGroup(path, group, got))
	if !slices.Equal(got.Flat(), want.Params().Flat()) {
		t.Errorf("group %q holds %v, want %v", group, got.Flat(), want.Params().Flat())
	}
}

// fileOf writes a file as another program might have.
func fileOf(t *testing.T, fill func(root *hdf5.Group)) string {
	var root hdf5.Group
	fill(&root)
	var data bytes.Buffer
	must.Succeed(t, hdf5.Write(&data, &root))
	path := tempFile(t)
	must.Succeed(t, os.WriteFile(path, data.Bytes(), 0o600))
	return path
}

func putParams(g *hdf5.Group, net *rnn.Network, suffix string) {
	p := net.Params()
	for i, name := range p.Names() {
		g.Put(name+suffix, p.Shapes()[i], p.Values()[i])
	}
}
