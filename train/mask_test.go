package train_test

import (
	"math"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// masksComputedValues reports whether a masking layer reads anything but the input or its embedding.
func masksComputedValues(net *rnn.Network) bool {
	computed := false
	for _, layer := range net.Layers {
		kind := rnn.Kind(layer)
		if kind == "masking" && computed {
			return true
		}
		computed = computed || kind != "embedding" && kind != "reverse"
	}
	return false
}

// tagger takes the id 0 for padding: by mask_zero, or by a masking layer on its row of zeros.
func tagger(maskZero bool) *rnn.Network {
	words, lstm := rnn.NewEmbedding("words", 4, 3), rnn.Geometry{Input: 3, Hidden: 5, Layers: 1}.Zeros("lstm")[0]
	net := (&rnn.Network{Layers: []rnn.Layer{words, lstm, rnn.NewDense("tags", 5, 3)}}).Randomize(1)
	if words.MaskZero, lstm.ZeroMasked = maskZero, true; !maskZero {
		clear(words.Table[:3])
		net.Layers = slices.Insert(net.Layers, 1, rnn.Layer(&rnn.Masking{Size: 3}))
	}
	return net
}

func TestMaskedStepsTrainAsLengthsDo(t *testing.T) {
	padded := lstmrt.Input{IDs: []int{1, 2, 3, 1, 2, 3, 0, 0, 0, 0, 2, 1, 3, 0, 0}, Batch: 3, Steps: 5}
	cut := padded
	cut.Lengths = []int{5, 1, 3}
	for _, classes := range [][]int{{0, 1, 2, 0, 1, 2, -100, -100, -100, -100, 1, 0, 2, -100, -100}, {1, 2, 0}} {
		for _, net := range []*rnn.Network{tagger(true), tagger(false)} {
			for _, truncate := range []int{0, 2} {
				recipe := train.Recipe{Loss: train.CrossEntropy, Optimizer: train.SGD(0.5, 0), BatchSize: 2, Truncate: truncate}
				got, want := start(t, net, recipe), start(t, net, recipe)
				fit(t, got, train.Data{Input: padded, Classes: classes}, 12)
				fit(t, want, train.Data{Input: cut, Classes: classes}, 12)
				sameWeights(t, got.Network(), want.Network(), tolerance)
			}
		}
	}
}

func TestSequencesOfPaddingAlone(t *testing.T) {
	for _, c := range []struct {
		ids        []int
		validation float64
		want       string
	}{
		{[]int{0, 0, 0, 0}, 0, "every step of the data"},
		{[]int{0, 0, 1, 0}, 0.5, "that are trained on"},
		{[]int{0, 1, 0, 0}, 0.5, "that are held back"},
		{[]int{0, 0, 1, 0}, 0, ""},
	} {
		trainer := start(t, tagger(true), train.Recipe{Loss: train.CrossEntropy, Optimizer: train.Adam(0.1), BatchSize: 1, Validation: c.validation})
		data := train.Data{Input: lstmrt.Input{IDs: c.ids, Batch: 2, Steps: 2}, Classes: make([]int, 4)}
		if c.want != "" {
			fails(t, trainer.Fit(t.Context(), data, train.Plan{Steps: 1}), c.want)
		} else if all := fit(t, trainer, data, 4); !(all[3].Loss < all[0].Loss) || math.IsNaN(must.Get(trainer.Evaluate(t.Context(), data))) {
			t.Errorf("got %v", all)
		}
	}
}
