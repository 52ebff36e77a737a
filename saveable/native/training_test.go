package native

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

func encodeCheckpoint(t *testing.T, checkpoint *rnn.Checkpoint) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := WriteCheckpoint(&file, checkpoint); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// inTraining sets all that Adam's training state can have. Its weights lie before and after that state.
func inTraining(hidden int) *rnn.Checkpoint {
	g := rnn.Geometry{Input: hidden, Hidden: hidden, Layers: 1}
	net := slices.Concat(g.Zeros("a"), g.Zeros("z")).Randomize(1).Network()
	training := &rnn.Training{
		Recipe: rnn.Recipe{
			Loss: rnn.MSE, BatchSize: 2, ClipNorm: 0.1, Dropout: 0.2, Frozen: []string{"a"}, Truncate: 3, Validation: 0.25, InOrder: true, Seed: 1<<64 - 1,
			Optimizer: rnn.OptimizerSettings{Algorithm: rnn.AdamW, Rate: 1.0 / 3, WeightDecay: 0.01, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, EarlyEpsilon: true},
		},
		Step: 1 << 40, Moments: map[string]rnn.Moments{},
		Place: rnn.Place{Order: 1<<64 - 2, Epoch: 5, Sequence: 4, Time: 6, Carried: net.LSTMs().NewState(2)},
	}
	training.Place.Carried[1].C[1] = 7
	first := net.Clone().Randomize(2).Params().Values()
	for i, name := range net.Params().Names() {
		training.Moments[name] = rnn.Moments{Updates: int64(i), First: first[i], Second: slices.Repeat([]float32{float32(i)}, len(first[i]))}
	}
	return &rnn.Checkpoint{Network: net, Training: training}
}

// The stored file stands for those that users keep. It must never be written anew.
func TestTrainingStateStaysTheSame(t *testing.T) {
	data, err := os.ReadFile("testdata/version1-training.lstm")
	if err != nil {
		t.Fatal(err)
	}
	want := inTraining(1)
	got, err := read(data, chain.Options{Training: true})
	if err != nil || !reflect.DeepEqual(got.Network, want.Network) || !reflect.DeepEqual(got.Training, want.Training) {
		t.Fatal("it reads differently:", err)
	}
	if !bytes.Equal(encodeCheckpoint(t, want), data) || !bytes.Equal(encodeCheckpoint(t, got), data) {
		t.Error("it is written differently")
	}
	for _, tensor := range got.Tensors {
		if tensor.Restored != (tensor.Role == rnn.Optimizer) || tensor.Role == rnn.Unused {
			t.Errorf("got %+v", tensor)
		}
	}
}

func TestOneLayerTakesItsOwnMoments(t *testing.T) {
	whole := inTraining(1)
	got, err := read(encodeCheckpoint(t, whole), chain.Options{Training: true, Layer: "z"})
	if err != nil {
		t.Fatal(err)
	}
	const name = "z/cell_0/kernel"
	if s := got.Training; len(s.Moments) != 2 || !reflect.DeepEqual(s.Moments[name], whole.Training.Moments[name]) || len(s.Recipe.Frozen)+len(s.Place.Carried)+s.Place.Time > 0 {
		t.Errorf("got %+v", s)
	}
}

func TestDamageToTrainingStateIsNoticed(t *testing.T) {
	want := inTraining(1)
	data := encodeCheckpoint(t, want)
	for i := range data {
		if _, err := read(data[:i], chain.Options{}); err == nil {
			t.Errorf("a cut at byte %d", i)
		}
		data[i] ^= 1 << (i % 8)
		if _, err := read(data, chain.Options{Training: true}); err == nil {
			t.Errorf("a flipped bit in byte %d", i)
		}
		if got, err := read(data, chain.Options{}); err == nil && !reflect.DeepEqual(got.Network, want.Network) {
			t.Errorf("a flipped bit in byte %d changes the network", i)
		}
		data[i] ^= 1 << (i % 8)
	}
}

type countingFS struct {
	fs.FS
	read *int
}

type countingFile struct {
	fs.File
	io.Seeker
	read *int
}

func (c countingFS) Open(name string) (fs.File, error) {
	f, err := c.FS.Open(name)
	return countingFile{f, f.(io.Seeker), c.read}, err
}

func (c countingFile) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	*c.read += n
	return n, err
}

func TestInferenceSkipsTheTrainingState(t *testing.T) {
	want := inTraining(32)
	data, count := encodeCheckpoint(t, want), 0
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	files := fstest.MapFS{"m": {Data: data}}
	if w.AddFS(files) != nil || w.Close() != nil {
		t.Fatal("cannot make an archive")
	}
	unseekable, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for _, fsys := range []fs.FS{countingFS{files, &count}, unseekable} {
		if got, err := Read(fsys, "m", chain.Options{}); err != nil || got.Training != nil || !reflect.DeepEqual(got.Network, want.Network) {
			t.Errorf("from a %T: %v", fsys, err)
		}
	}
	if limit := len(data) - 2*4*want.Network.Params().Size(); count > limit {
		t.Errorf("it read %d bytes, and the file has %d besides the moments", count, limit)
	}
}

func TestImpossibleTrainingStateIsNotWritten(t *testing.T) {
	for want, spoil := range map[string]func(*rnn.Checkpoint){
		"no such parameter": func(c *rnn.Checkpoint) { c.Training.Moments["b"] = rnn.Moments{} },
		"parameter has 4":   func(c *rnn.Checkpoint) { c.Training.Moments["a/cell_0/bias"] = rnn.Moments{First: []float32{1}} },
		"negative square":   func(c *rnn.Checkpoint) { c.Training.Moments["a/cell_0/bias"].Second[0] = -1 },
		"carried state":     func(c *rnn.Checkpoint) { c.Training.Place.Carried = c.Training.Place.Carried[:1] },
		"rename its layer":  func(c *rnn.Checkpoint) { c.Network.LSTMs()[0].Cells[0].Name = optimizerKey },
	} {
		checkpoint := inTraining(1)
		spoil(checkpoint)
		if err := WriteCheckpoint(io.Discard, checkpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
