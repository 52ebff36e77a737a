// Package layouttest reads the weight layouts that were recorded from real cuDNN libraries.
package layouttest

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// A Recorded layout gives cuDNN's offsets, by cell and then part; -1 marks an absent part.
type Recorded struct {
	Layout   saveable.Layout `json:"-"`
	Elements int
	Cells    []struct{ W, B []int } `json:"pseudo_layers"`
}

// Layouts reads all the layouts that a network can express, which are those with input weights.
func Layouts(t testing.TB, path string) []Recorded {
	t.Helper()
	var file struct {
		Cases []struct {
			Recorded
			rnn.Geometry
			Proj      int
			Bias      string
			SkipInput bool `json:"skip_input"`
		}
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil || len(file.Cases) == 0 {
		t.Fatalf("no layouts in %s: %v", path, err)
	}
	biases := map[string]saveable.Biases{
		"double": saveable.BothBiases, "single_input": saveable.InputBias, "single_recurrent": saveable.RecurrentBias, "none": saveable.NoBias,
	}
	var layouts []Recorded
	for _, c := range file.Cases {
		if c.Proj != c.Hidden {
			c.Projection = c.Proj
		}
		if c.Layout = (saveable.Layout{Geometry: c.Geometry, Biases: biases[c.Bias]}); !c.SkipInput {
			layouts = append(layouts, c.Recorded)
		}
	}
	return layouts
}
