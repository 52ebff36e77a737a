package native

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

func encode(t *testing.T, net *rnn.Network) []byte {
	t.Helper()
	return encodeCheckpoint(t, &rnn.Checkpoint{Network: net})
}

func read(data []byte, opts chain.Options) (*rnn.Checkpoint, error) {
	return Read(fstest.MapFS{"model.lstm": {Data: data}}, "model.lstm", opts)
}

// everything sets every field of every kind of layer and of a cell, and has names that JSON must escape.
func everything() *rnn.Network {
	g := rnn.Geometry{Input: 1, Hidden: 2, Projection: 1, Layers: 1, Bidirectional: true}
	stack := slices.Concat(g.Zeros("<lower>\n"), g.Zeros(`"lstmrt.checksum":"`+blankChecksum+`"`))
	stack[1].Separate, stack[1].ZeroMasked = true, true
	c := &stack[1].Cells[0]
	c.RecurrentBias, c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = make([]float32, 8), make([]float32, 2), make([]float32, 2), make([]float32, 2)
	c.ForgetBias, c.CellClip, c.ProjectionClip, c.GateClip = 0.1, 2, 3, 4
	c.Activations = rnn.Activations{
		Gate:      rnn.Activation{Function: rnn.HardSigmoid, Alpha: 1.0 / 6, Beta: 0.5},
		Candidate: rnn.Activation{Function: rnn.ReLU},
		Output:    rnn.Activation{Function: rnn.Linear},
	}
	return (&rnn.Network{Layers: []rnn.Layer{
		&rnn.Embedding{Name: "words", Vocabulary: 3, Size: 1, Table: make([]float32, 3), MaskZero: true},
		&rnn.Masking{Size: 1, Value: -1}, &rnn.Reverse{Size: 1}, stack[0], stack[1],
		&rnn.Final{Size: 2}, &rnn.Merge{Size: 1, Mode: rnn.Average}, &rnn.Repeat{Size: 1, Steps: 4}, &rnn.Last{Size: 1},
		&rnn.Dense{Name: "head", Input: 1, Output: 2, Kernel: make([]float32, 2), Bias: make([]float32, 2)},
		&rnn.Activate{Size: 2, Activation: rnn.Activation{Function: rnn.LeakyReLU, Alpha: 0.3}},
	}}).Randomize(1)
}

func TestEverythingSetsEveryField(t *testing.T) {
	cell := everything().LSTMs()[1].Cells[0]
	values := map[string]reflect.Value{"cell": reflect.ValueOf(cell), "activation": reflect.ValueOf(cell.Activations.Gate)}
	for _, layer := range everything().Layers {
		values[rnn.Kind(layer)] = reflect.ValueOf(layer).Elem()
	}
	for _, kind := range rnntest.Everything.Kinds {
		if !values[kind].IsValid() {
			t.Errorf("the kind %s is new: store it, and test it", kind)
		}
	}
	for _, v := range values {
		for field, value := range v.Fields() {
			if value.IsZero() {
				t.Errorf("%v.%s is new: store it, and test it", v.Type(), field.Name)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	networks := []*rnn.Network{everything()}
	for seed := range uint64(100) {
		networks = append(networks, rnntest.RandomNetwork(rand.New(rand.NewPCG(seed, 0)), rnntest.Everything))
	}
	for i, net := range networks {
		data := encode(t, net)
		got, err := read(data, chain.Options{})
		if err != nil || !reflect.DeepEqual(got.Network, net) {
			t.Fatalf("network %d differs; error %v", i, err)
		}
		if !bytes.Equal(encode(t, got.Network), data) {
			t.Errorf("network %d gives other bytes the second time", i)
		}
	}
}

// The stored file stands for those that users keep. It must never be written anew.
func TestVersion1StaysTheSame(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.lstm")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := read(data, chain.Options{}); err != nil || !reflect.DeepEqual(got.Network, everything()) {
		t.Error("it reads differently:", err)
	}
	if !bytes.Equal(encode(t, everything()), data) {
		t.Error("its network is written differently")
	}
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	data := encode(t, rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("<").Randomize(1).Network())
	noticed := func(damaged []byte) bool {
		_, err := read(damaged, chain.Options{})
		_, takenForSound := errors.AsType[*rnn.RefusedError](err)
		return err != nil && !takenForSound && strings.Contains(err.Error(), "model.lstm")
	}
	for i := range data {
		if !noticed(data[:i]) {
			t.Errorf("a cut at byte %d", i)
		}
		for bit := range 8 {
			if data[i] ^= 1 << bit; !noticed(data) {
				t.Errorf("bit %d of byte %d", bit, i)
			}
			data[i] ^= 1 << bit
		}
	}
}

// edited returns a file with a right checksum, as another release might write it.
func edited(t *testing.T, from, to string, metadata map[string]string, extra ...array.Named) []byte {
	t.Helper()
	text, tensors, err := encodeNetwork(everything())
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{versionKey: "1", checksumKey: blankChecksum, architectureKey: strings.Replace(text, from, to, 1)}
	maps.Copy(all, metadata)
	data, err := tensorfile.Encode(all, append(tensors, extra...))
	if err != nil {
		t.Fatal(err)
	}
	if err := seal(data); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestFilesOfOtherReleases(t *testing.T) {
	moment := array.Named{Name: "moment", Array: array.Array{Shape: []int{1}, Floats: []float32{1}}}
	for want, data := range map[string][]byte{
		"format version 2":       edited(t, "", "", map[string]string{versionKey: "2"}),
		`no layer of kind "gru"`: edited(t, `"kind":"lstm"`, `"units":3,"kind":"gru"`, nil),
		`no field "steps"`:       edited(t, `"kind":"last"`, `"kind":"last","steps":2`, nil),
		"it repeats":             edited(t, `"steps":4`, `"steps":2000000000`, nil),
		`"reversed"`:             edited(t, `"cells"`, `"reversed":true,"cells"`, nil),
		`array "gain"`:           edited(t, `"bias"`, `"gain"`, nil),
		"used twice":             edited(t, `"bias"`, `"kernel"`, nil),
		"its layer needs":        edited(t, `"hidden":2`, `"hidden":2000000000`, nil),
		`activation "selu"`:      edited(t, `"relu"`, `"selu"`, nil),
		`"moment"`:               edited(t, "", "", nil, moment),
	} {
		if _, err := read(data, chain.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	moment.Name = statePrefix + "third"
	newer := edited(t, "", "", map[string]string{optimizerKey: `{"warmup":3}`, stateChecksumKey: blankChecksum}, moment)
	got, err := read(newer, chain.Options{})
	if err != nil || !reflect.DeepEqual(got.Network, everything()) || !slices.ContainsFunc(got.Tensors, func(t rnn.Tensor) bool { return t.Name == moment.Name && t.Role == rnn.Optimizer }) {
		t.Error("a file with unknown training state:", err)
	}
	if _, err := read(newer, chain.Options{Training: true}); err == nil || !strings.Contains(err.Error(), `"warmup"`) {
		t.Error("resuming from it:", err)
	}
}

func TestFlags(t *testing.T) {
	g := rnn.Geometry{Input: 2, Hidden: 2, Layers: 2}
	stack := slices.Concat(g.Zeros("encoder"), g.Zeros("decoder")).Randomize(1)
	data := encode(t, stack.Network())
	if got, err := read(data, chain.Options{Layer: "decoder"}); err != nil || !reflect.DeepEqual(got.Network, stack[2:].Network()) {
		t.Error("--layer:", err)
	}
	if _, err := read(data, chain.Options{ForgetBias: new(float32(1))}); err == nil || !strings.Contains(err.Error(), "contradicts") {
		t.Error("--forget-bias:", err)
	}
	stack[3].Name = "encoder"
	if _, err := read(encode(t, stack.Network()), chain.Options{Layer: "encoder"}); err == nil {
		t.Error("an ambiguous name was accepted")
	}
	stack[3].Name = "\xff"
	if err := Write(new(bytes.Buffer), stack.Network()); err == nil {
		t.Error("a name that JSON would change was accepted")
	}
}
