package keras_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/keras"
)

// A saved model is one file that testdata/zoo.py wrote, with Keras's prediction or the words of our refusal.
type saved struct {
	File, Chain, Refusal string
	Input                rnntest.Input
	Y                    []float32
	Shape                []int
	Tolerance            float64
}

func TestModelsThatKerasSaves(t *testing.T) {
	for flavor, framework := range map[string]python.Framework{"keras3": python.Keras, "keras2": python.Keras, "tf1": python.TF1} {
		t.Run(flavor, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			framework.Run(t, "testdata/zoo.py", flavor, dir)
			var zoo []saved
			must.Succeed(t, json.Unmarshal(must.Read(t, filepath.Join(dir, "zoo.json")), &zoo))
			if len(zoo) == 0 {
				t.Fatal("the script saved nothing")
			}
			for _, s := range zoo {
				t.Run(s.File, func(t *testing.T) { s.holds(t, dir) })
			}
		})
	}
}

func (s saved) holds(t *testing.T, dir string) {
	opts := chain.Options{Chain: s.Chain}
	if s.Chain != "" {
		opts.Activations = "sigmoid,tanh"
	}
	checkpoint, err := keras.Read(os.DirFS(dir), s.File, opts)
	if s.Refusal != "" {
		refused, ok := errors.AsType[*rnn.RefusedError](err)
		if !ok || !regexp.MustCompile(s.Refusal).MatchString(errors.Unwrap(errors.Unwrap(refused.Err)).Error()) {
			t.Fatalf("got %v, want a refusal that names %s", err, s.Refusal)
		}
		return
	}
	must.Succeed(t, err)
	got := rnntest.RunNetwork(checkpoint.Network, s.Input)
	if d := rnn.Distance(got.Y, s.Y); d > s.Tolerance || !slices.Equal(got.Shape, s.Shape) {
		t.Errorf("y has the shape %v, want %v, and is off by %g", got.Shape, s.Shape, d)
	}
}
