package onnx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/onnx"
)

// readAnything must not panic, and what it accepts must be valid.
func readAnything(t *testing.T, data []byte) {
	for _, layer := range []string{"", "/rnn"} {
		if checkpoint, err := readBytes(data, chain.Options{Layer: layer}); err == nil {
			must.Succeed(t, checkpoint.Network.Validate())
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range glob(f, "testdata/graphs/*.onnx") {
		f.Add(must.Read(f, path))
	}
	f.Fuzz(readAnything)
}

func TestCutAndDamagedFiles(t *testing.T) {
	for _, name := range []string{"last", "packed", "keras-backwards", "built-if"} {
		data := graphFile(t, name)
		for at := 0; at < len(data); at += 1 + len(data)/250 {
			if _, err := readBytes(data[:at], chain.Options{}); err == nil && at < len(data)-32 { // other domains' opsets may end a file
				t.Errorf("%s opens when cut to %d of %d bytes", name, at, len(data))
			}
			damaged := slices.Clone(data)
			damaged[at] ^= 1 << (at % 8)
			readAnything(t, damaged)
		}
	}
}

// allocated is how many bytes f allocates, which bounds its peak.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// double replaces W by a constant that is joined to itself again and again.
func (s sketch) double(name string, times int) {
	for i := range times {
		next := fmt.Sprint("doubled", i)
		s.node(next+" = Concat "+name+" "+name, onnxpb.Int("axis", 0))
		name = next
	}
	s.lstm.Input[1] = name
}

func TestClaimsAllocateNothing(t *testing.T) {
	for reason, alter := range map[string]func(sketch){
		"has 16 bytes":    func(s sketch) { s.Graph.Initializer[0].Dims = []int64{1, 4, 1 << 28} },
		"2^31 values":     func(s sketch) { s.Graph.Initializer[0].Dims = []int64{1 << 40, 1 << 40, 1} },
		"is negative":     func(s sketch) { s.Graph.Initializer[0].Dims = []int64{-1, -4, 1} },
		"262144 features": func(s sketch) { s.Graph.Input[0] = onnxpb.NewPort("x", onnxpb.Float32, 1<<22, 1<<22, 1<<22) },
		"or 2^31 values":  func(s sketch) { s.double("W", 64) },
		"on a cycle":      func(s sketch) { s.node("W2 = Identity W2"); s.lstm.Input[1] = "W2" },
		"nothing defines": func(s sketch) { s.lstm.Input[1] = "absent" },
		"constants expand": func(s sketch) {
			s.integers("input", 1, 1<<16, 1)
			s.integers("recurrent", 1, 1<<16, 1<<14)
			s.node("W2 = ConstantOfShape input")
			s.node("R2 = ConstantOfShape recurrent")
			s.lstm.Input = []string{"x", "W2", "R2"}
		},
	} {
		s := newSketch()
		alter(s)
		var err error
		if n := allocated(func() { _, err = readBytes(s.bytes(t), chain.Options{}) }); n > 8<<20 {
			t.Errorf("%s: it allocated %d bytes", reason, n)
		}
		must.Mention(t, err, reason)
	}
}

func TestLimits(t *testing.T) {
	for reason, alter := range map[string]func(sketch){
		"constants expand": func(s sketch) { s.integers("n", 1); s.double("n", 30) },
		"262144 messages":  func(s sketch) { s.Graph.Input = slices.Repeat([]*onnxpb.Port{{}}, 1<<18) },
		"100 deep": func(s sketch) {
			n := s.lstm
			for range 33 {
				inner := &onnxpb.Node{}
				n.Attribute, n = []*onnxpb.Attribute{{G: &onnxpb.Graph{Node: []*onnxpb.Node{inner}}}}, inner
			}
		},
		"10000 nodes": func(s sketch) {
			s.node("v0 = Identity y")
			for i := range 10000 {
				s.head(fmt.Sprintf("v%d = Identity v%d", i+1, i))
			}
		},
	} {
		s := newSketch()
		alter(s)
		_, err := readBytes(s.bytes(t), chain.Options{})
		must.Mention(t, err, reason)
	}
}

// The sizes span several bands and buffers, and fill none of them evenly.
func TestLargeWeightsComeBackInLittleMemory(t *testing.T) {
	net := rnn.Geometry{Input: 450, Hidden: 333, Layers: 1, Bidirectional: true}.Zeros("rnn").Randomize(1).Network()
	data := write(t, net)
	var got *rnn.Network
	if n := allocated(func() { got = network(t, data, chain.Options{}) }); n > 5*uint64(len(data))/2 {
		t.Errorf("reading %d bytes allocated %d", len(data), n)
	}
	if !slices.Equal(got.Params().Flat(), net.Params().Flat()) {
		t.Error("the weights changed")
	}
}

func TestExternalDataStaysInTheModelsFolder(t *testing.T) {
	outside := t.TempDir()
	folder, weights := filepath.Join(outside, "model"), newSketch().Graph.Initializer[0].RawData
	must.Succeed(t, os.MkdirAll(filepath.Join(folder, "below"), 0o700))
	for _, name := range []string{"w", "model/w", "model/below/w"} {
		must.Succeed(t, os.WriteFile(filepath.Join(outside, name), weights, 0o600))
	}
	type entries = map[string]string
	read := func(e entries) error {
		s := newSketch()
		w := s.Graph.Initializer[0]
		w.RawData, w.DataLocation = nil, 1
		for key, value := range e {
			w.ExternalData = append(w.ExternalData, &onnxpb.Entry{Key: key, Value: value})
		}
		path := filepath.Join(folder, "m.onnx")
		must.Succeed(t, os.WriteFile(path, s.bytes(t), 0o600))
		_, err := onnx.Read(hostfs.FS{}, filepath.ToSlash(path), chain.Options{})
		return err
	}
	for _, location := range []string{"w", "./w", "below/w"} {
		must.Succeed(t, read(entries{"location": location}))
	}
	for _, location := range []string{"../w", "below/../../w", filepath.Join(outside, "w"), `..\w`, "C:w"} {
		must.Mention(t, read(entries{"location": location}), "outside the model's folder")
	}
	must.Mention(t, read(entries{"location": "absent"}), `"absent"`, "copy it into the model's folder")
	must.Mention(t, read(entries{"location": "below"}), "no plain file")
	for _, e := range []entries{{"offset": "4"}, {"offset": "-1"}, {"length": "9223372036854775807"}, {"length": "many"}} {
		e["location"] = "w"
		must.Mention(t, read(e), "copy that file again")
	}

	if err := os.Symlink(outside, filepath.Join(folder, "up")); err != nil {
		t.Skip("there are no symbolic links here:", err)
	}
	must.Succeed(t, os.Symlink("../w", filepath.Join(folder, "link")))
	for _, location := range []string{"link", "up/w"} {
		must.Mention(t, read(entries{"location": location}), "symbolic link")
	}
}
