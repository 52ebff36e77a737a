package rnn_test

import (
	"math"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

func TestValidateJudgesTheSizesOfNewLayers(t *testing.T) {
	lstm := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("lstm")[0]
	for size, valid := range map[int]bool{4: true, 0: false, -1: false, math.MaxInt: false} {
		for _, layers := range [][]rnn.Layer{{rnn.NewEmbedding("words", size, 2), lstm}, {lstm, rnn.NewDense("head", 3, size)}} {
			if err := (&rnn.Network{Layers: layers}).Randomize(1).Validate(); (err == nil) != valid {
				t.Errorf("size %d: got %v", size, err)
			}
		}
	}
}
