package lstmrt

import (
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

// A model that predicts the next word has its wide layer once, and not at every step.
func TestLayersAfterTheLastStepDoNotGrowWithTheInput(t *testing.T) {
	lstm, head := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("lstm")[0], &rnn.Dense{Input: 3, Output: 1000}
	for want, layers := range map[extent][]rnn.Layer{
		{perStep: 1000}:                       {lstm, head},
		{perStep: 3, fixed: 1000}:             {lstm, &rnn.Last{Size: 3}, head},
		{perStep: 3, fixed: 7000, repeats: 7}: {lstm, &rnn.Last{Size: 3}, &rnn.Repeat{Size: 3, Steps: 7}, head},
	} {
		if got := measure(&rnn.Network{Layers: layers}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
