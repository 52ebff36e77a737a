package lstmrt_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/train"
)

// A keptFile is a .lstm file of testdata/format, whose README explains the fields.
type keptFile struct {
	path string
	data []byte

	Input lstmrt.Input
	Y     []float32
	State rnn.State

	Targets, Weights []float32
	Classes          []int
	MoreSteps        int
}

func keptFiles(t *testing.T, pattern string) []keptFile {
	t.Helper()
	paths, err := filepath.Glob("testdata/format/" + pattern + ".lstm")
	if must.Succeed(t, err); len(paths) == 0 {
		t.Fatal("no file matches", pattern)
	}
	files := make([]keptFile, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(strings.TrimSuffix(path, ".lstm") + ".json")
		must.Succeed(t, err)
		must.Succeed(t, json.Unmarshal(text, &files[i]))
		files[i].path = path
		files[i].data, err = os.ReadFile(path)
		must.Succeed(t, err)
	}
	return files
}

func TestKeptFilesRun(t *testing.T) {
	for _, f := range keptFiles(t, "*") {
		net, err := lstmrt.Load(f.path)
		must.Succeed(t, err)
		for _, backend := range []string{"cpu", "gonum"} {
			var out lstmrt.Output
			must.Succeed(t, compile(t, net, lstmrt.WithBackend(backend)).Run(t.Context(), f.Input, &out))
			agree(t, f.path+" on "+backend, out.Y, out.State, rnn.Call{Y: f.Y, Final: f.State})
		}
	}
}

func TestKeptFilesResume(t *testing.T) {
	for _, f := range keptFiles(t, "*") {
		checkpoint, err := lstmrt.LoadCheckpoint(f.path)
		if must.Succeed(t, err); f.MoreSteps == 0 {
			continue
		}
		trainer, err := train.Resume(checkpoint, lstmrt.WithBackend("cpu"))
		must.Succeed(t, err)
		must.Succeed(t, trainer.Fit(t.Context(), train.Data{Input: f.Input, Targets: f.Targets, Classes: f.Classes}, train.Plan{Steps: f.MoreSteps}))
		must.Succeed(t, trainer.Close())
		if d := rnn.Distance(trainer.Network().Params().Flat(), f.Weights); d > tolerance {
			t.Errorf("%s: the weights are off by %g from those of the run that never stopped", f.path, d)
		}
	}
}

func TestKeptFilesHoldEverything(t *testing.T) {
	held := map[string]bool{}
	for _, f := range keptFiles(t, "*") {
		net, err := lstmrt.Load(f.path)
		must.Succeed(t, err)
		for _, layer := range net.Layers {
			held[rnn.Kind(layer)] = true
			switch l := layer.(type) {
			case *rnn.Activate:
				held[string(l.Activation.Function)] = true
			case *rnn.LSTM:
				held[l.Name] = true // those of v1-cells are named after their variants
			}
		}
	}
	wanted := append([]string{"lstm"}, rnntest.Everything.Kinds...)
	for _, a := range rnntest.Activations {
		wanted = append(wanted, string(a.Function))
	}
	for _, v := range rnntest.Variants {
		wanted = append(wanted, v.Name)
	}
	for _, name := range wanted {
		if !held[name] {
			t.Errorf("%q is new: add a file that has it to testdata/format", name)
		}
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	for _, f := range keptFiles(t, "v1-*") {
		newer := bytes.Replace(f.data, []byte(`"lstmrt.version":"1"`), []byte(`"lstmrt.version":"2"`), 1)
		// A newer version may lay its tensors out otherwise.
		newer = bytes.Replace(newer, []byte("lstmrt.optimizer/second/"), []byte("lstmrt.elsewhere/second/"), 1)
		_, err := lstmrt.LoadFS(fstest.MapFS{"m": {Data: newer}}, "m")
		must.Mention(t, err, "format version 2")
	}
}

// This goes through the front door, where a damaged header must not pass for another format.
func TestFlippedBitsAreNoticed(t *testing.T) {
	f := keptFiles(t, "v1-adam")[0]
	fsys := fstest.MapFS{"m": {Data: f.data}}
	sound, err := lstmrt.LoadFS(fsys, "m")
	must.Succeed(t, err)
	passed := 0
	for i := range f.data {
		f.data[i] ^= 1 << (i % 8)
		if _, err := lstmrt.LoadCheckpointFS(fsys, "m"); err == nil {
			t.Errorf("byte %d: the checkpoint loads", i)
		}
		if net, err := lstmrt.LoadFS(fsys, "m"); err == nil {
			if passed++; !reflect.DeepEqual(net, sound) {
				t.Errorf("byte %d changes the network", i)
			}
		}
		f.data[i] ^= 1 << (i % 8)
	}
	if unread := 2 * 4 * sound.Params().Size(); passed != unread {
		t.Errorf("Load passed over damage in %d bytes, but the two moments, which it does not read, have %d", passed, unread)
	}
}
