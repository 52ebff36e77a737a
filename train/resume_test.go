package train_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

func everything() train.Recipe {
	return train.Recipe{
		Loss: train.MSE, Optimizer: train.AdamW(0.01, 0.1), BatchSize: 3,
		ClipNorm: 0.2, Dropout: 0.3, Frozen: []string{"head/bias"}, Truncate: 4, Validation: 0.2, Seed: 7,
	}
}

func saved(t *testing.T, trainer *train.Trainer) string {
	path := filepath.Join(t.TempDir(), "model.lstm")
	must.Succeed(t, lstmrt.SaveCheckpoint(path, trainer.Checkpoint()))
	return path
}

func TestANewProcessGoesOnBitForBit(t *testing.T) {
	const variable = "LSTMRT_TEST_RESUME"
	net, data := regression()
	backend := lstmrt.WithBackend("cpu")
	if path := os.Getenv(variable); path != "" {
		trainer := resume(t, must.Get(lstmrt.LoadCheckpoint(path)), backend)
		fit(t, trainer, data, 10)
		must.Succeed(t, lstmrt.SaveCheckpoint(path, trainer.Checkpoint()))
		return
	}
	whole, half := start(t, net, everything(), backend), start(t, net, everything(), backend)
	fit(t, whole, data, 20)
	fit(t, half, data, 10)
	if p := half.Checkpoint().Training.Place; p.Time == 0 || p.Epoch == 0 {
		t.Fatalf("the place %+v is no test of the carried state and the shuffling", p)
	}
	path := saved(t, half)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+path)
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if !bytes.Equal(must.Get(os.ReadFile(path)), must.Get(os.ReadFile(saved(t, whole)))) {
		t.Error("10 steps and 10 more give another file than 20")
	}
}

func TestResumingAtEveryStep(t *testing.T) {
	net, data := regression()
	lastOnly := data
	lastOnly.Targets = data.Targets[:11*2]
	momentum := everything()
	momentum.Optimizer = train.SGD(0.1, 0.9)
	for _, c := range []struct {
		recipe train.Recipe
		data   train.Data
	}{{everything(), data}, {momentum, lastOnly}, {plain(), data}} {
		whole, pieces := start(t, net, c.recipe), start(t, net, c.recipe)
		for _, want := range fit(t, whole, c.data, 20) {
			pieces = resume(t, must.Get(lstmrt.LoadCheckpoint(saved(t, pieces))))
			if got := fit(t, pieces, c.data, 1)[0]; got.Loss != want.Loss || got.Epoch != want.Epoch || want.Validated && got != want {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		if !reflect.DeepEqual(pieces.Checkpoint(), whole.Checkpoint()) {
			t.Errorf("the checkpoints of %+v differ", c.recipe)
		}
	}
}

func TestResumingOnAnotherBackend(t *testing.T) {
	changeBackends(t, "gonum")
}

// changeBackends moves a run from the CPU to another backend and back.
func changeBackends(t *testing.T, other string) {
	net, data := regression()
	whole := start(t, net, everything(), lstmrt.WithBackend("cpu"))
	moved := resume(t, whole.Checkpoint())
	fit(t, whole, data, 21)
	for _, backend := range []string{"cpu", other, "cpu"} {
		moved = resume(t, must.Get(lstmrt.LoadCheckpoint(saved(t, moved))), lstmrt.WithBackend(backend))
		fit(t, moved, data, 7)
	}
	sameWeights(t, moved.Network(), whole.Network(), tolerance)
}

func TestResumingWithChanges(t *testing.T) {
	net, data := regression()
	trainer := start(t, net, everything())
	fit(t, trainer, data, 10)
	for name, change := range map[string]func(*rnn.Training){
		"batch size":    func(s *rnn.Training) { s.Recipe.BatchSize = 20 },
		"no truncation": func(s *rnn.Training) { s.Recipe.Truncate = 0 },
		"validation":    func(s *rnn.Training) { s.Recipe.Validation = 0.9 },
		"optimizer":     func(s *rnn.Training) { s.Recipe.Optimizer = train.SGD(0.1, 0.5) },
		"frozen":        func(s *rnn.Training) { s.Recipe.Frozen = []string{"lstm"} },
		"a wild place":  func(s *rnn.Training) { s.Place.Sequence, s.Place.Time = 1000, 1000 },
		"a wild time":   func(s *rnn.Training) { s.Place.Time = 1000 },
	} {
		checkpoint := trainer.Checkpoint()
		change(checkpoint.Training)
		changed := resume(t, checkpoint)
		if progress := fit(t, changed, data, 9); progress[8].Step != 19 {
			t.Errorf("%s: got %+v", name, progress)
		}
		saved(t, changed)
	}

	// Other data starts an epoch of its own, from its own state.
	data.X = slices.Clone(data.X)
	data.X[0]++
	fresh := trainer.Checkpoint()
	fresh.Training.Place = rnn.Place{Epoch: fresh.Training.Place.Epoch}
	if got, want := fit(t, trainer, data, 1), fit(t, resume(t, fresh), data, 1); got[0] != want[0] {
		t.Errorf("got %v, want %v", got, want)
	}
}
