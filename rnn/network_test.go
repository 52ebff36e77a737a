package rnn_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func chain(layers ...rnn.Layer) *rnn.Network { return &rnn.Network{Layers: layers} }

// lstm has 2 features in and, in each direction, 2 out.
func lstm(edits ...func(*rnn.LSTM)) *rnn.LSTM {
	l := rnn.Geometry{Input: 2, Hidden: 2, Layers: 1}.Zeros("lstm")[0]
	for _, edit := range edits {
		edit(l)
	}
	return l
}

func cell(edit func(*rnn.Cell)) *rnn.Network {
	return chain(lstm(func(l *rnn.LSTM) { edit(&l.Cells[0]) }))
}

func dense(input, output int) *rnn.Dense {
	return &rnn.Dense{Name: "head", Input: input, Output: output, Kernel: make([]float32, input*output), Bias: make([]float32, output)}
}

func embedding(size int) *rnn.Embedding {
	return &rnn.Embedding{Name: "words", Vocabulary: 3, Size: size, Table: make([]float32, 3*size)}
}

func TestValidateNamesTheFault(t *testing.T) {
	nan, last := float32(math.NaN()), &rnn.Last{Size: 2}
	activate := func(a rnn.Activation) *rnn.Network { return chain(lstm(), &rnn.Activate{Size: 2, Activation: a}) }
	for want, net := range map[string]*rnn.Network{
		"no layers":      nil,
		"layer 1 is nil": chain(lstm(), (*rnn.Dense)(nil)),
		"no LSTM":        chain(dense(2, 2)),
		"layer 1 takes 3 features, but layer 0 gives 2": chain(lstm(), dense(3, 1)),
		`two parameters are named "lstm/cell_0/kernel"`: chain(lstm(), lstm()),

		"has 0 cells": chain(&rnn.LSTM{}),
		"equal sizes": chain(lstm(func(l *rnn.LSTM) {
			l.Cells = append(l.Cells, rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("b")[0].Cells[0])
		})),
		"be bidirectional":   chain(lstm(func(l *rnn.LSTM) { l.Separate = true })),
		"hidden 0":           cell(func(c *rnn.Cell) { c.Hidden = 0 }),
		`kernel" has 0`:      cell(func(c *rnn.Cell) { c.Kernel = nil }),
		`bias" has 7`:        cell(func(c *rnn.Cell) { c.Bias = c.Bias[1:] }),
		"differs from":       cell(func(c *rnn.Cell) { c.Input, c.Output = 3, 1 }),
		"all or none":        cell(func(c *rnn.Cell) { c.InputPeephole = make([]float32, 2) }),
		"forget bias is NaN": cell(func(c *rnn.Cell) { c.ForgetBias = nan }),
		"clip is -1":         cell(func(c *rnn.Cell) { c.CellClip = -1 }),
		"a projection clip":  cell(func(c *rnn.Cell) { c.ProjectionClip = 1 }),
		"a cell cannot":      cell(func(c *rnn.Cell) { c.Activations.Gate.Function = rnn.Softmax }),

		"must be the first":              chain(dense(1, 1), embedding(2), lstm()),
		"has 0 ids":                      chain(&rnn.Embedding{Size: 2}, lstm()),
		`embeddings" has 0`:              chain(&rnn.Embedding{Vocabulary: 1, Size: 2}, lstm()),
		"output size 0":                  chain(lstm(), dense(2, 0)),
		"mask value is NaN":              chain(&rnn.Masking{Size: 2, Value: nan}, lstm()),
		`activation "gelu"`:              activate(rnn.Activation{Function: "gelu"}),
		"cannot have alpha 1":            activate(rnn.Activation{Function: rnn.ReLU, Alpha: 1}),
		"cannot have alpha NaN":          activate(rnn.Activation{Function: rnn.ELU, Alpha: nan}),
		"follow one directly":            chain(lstm(), dense(2, 2), &rnn.Final{Size: 2}),
		"layer 2: it needs a":            chain(lstm(), last, last),
		"needs a single vector":          chain(lstm(), &rnn.Repeat{Size: 2, Steps: 2}),
		"repeats 0 times":                chain(lstm(), last, &rnn.Repeat{Size: 2}),
		"layer 3: 16777216 repeats of 9": chain(lstm(), last, &rnn.Repeat{Size: 2, Steps: rnn.MaxSize}, dense(2, 9)),
		`merge mode "max"`:               chain(lstm(), &rnn.Merge{Size: 1, Mode: "max"}),
	} {
		must.Mention(t, net.Validate(), want)
	}
}

func TestWhatANetworkTakesAndGives(t *testing.T) {
	type summary struct {
		input, output, widest, vocabulary int
		sequences                         bool
	}
	for want, net := range map[summary]*rnn.Network{
		{2, 2, 2, 0, true}:  chain(lstm()),
		{1, 5, 5, 3, false}: chain(embedding(2), lstm(), &rnn.Final{Size: 2}, dense(2, 5)),
		{7, 1, 7, 0, true}:  chain(dense(7, 2), lstm(), &rnn.Last{Size: 2}, &rnn.Repeat{Size: 2, Steps: 3}, &rnn.Merge{Size: 1, Mode: rnn.Sum}),
	} {
		got := summary{net.InputSize(), net.OutputSize(), net.Widest(), net.Vocabulary(), net.ReturnsSequences()}
		if err := net.Validate(); err != nil || got != want {
			t.Errorf("got %+v, want %+v; error %v", got, want, err)
		}
	}
}

func TestACloneSharesNothing(t *testing.T) {
	for seed := range uint64(50) {
		draw := func() *rnn.Network { return rnntest.RandomNetwork(rand.New(rand.NewPCG(seed, 0)), rnntest.Everything) }
		net := draw()
		clone := net.Clone()
		if !reflect.DeepEqual(clone, net) {
			t.Fatal("the clone differs, with seed", seed)
		}
		clone.LSTMs()[0].Cells[0].ForgetBias++
		for _, layer := range clone.Randomize(0).Layers {
			reflect.ValueOf(layer).Elem().SetZero()
		}
		if !reflect.DeepEqual(net, draw()) {
			t.Fatal("a change to the clone reached the network, with seed", seed)
		}
	}
}

func TestParams(t *testing.T) {
	net := chain(embedding(2), lstm(), dense(2, 1))
	p := net.Params()
	names := []string{"words/embeddings", "lstm/cell_0/kernel", "lstm/cell_0/bias", "head/kernel", "head/bias"}
	if p.Len() != 5 || p.Size() != 6+32+8+2+1 || !slices.Equal(p.Names(), names) || !reflect.DeepEqual(p.Shapes(), [][]int{{3, 2}, {4, 8}, {8}, {2, 1}, {1}}) {
		t.Fatal(p.Len(), p.Size(), p.Names(), p.Shapes())
	}
	random := net.Clone().Randomize(1)
	flat, values := random.Params().Flat(), random.Params().Values()
	if !slices.Equal(flat, slices.Concat(values...)) || slices.Contains(flat, 0) {
		t.Error(flat, values)
	}
	must.Mention(t, p.SetFlat(flat[1:]), "got 48 values")
	must.Mention(t, p.SetValues(values[1:]), "got 4 arrays")
	must.Mention(t, p.SetValues(append(values[:4:4], nil)), `0 values for "head/bias"`)
	p.Values()[0][0], p.Flat()[0] = 1, 1
	if !slices.Equal(p.Flat(), make([]float32, p.Size())) {
		t.Error("a refused setter, or a getter's result, changed the network")
	}
	other := net.Clone()
	if p.SetFlat(flat) != nil || other.Params().SetValues(values) != nil {
		t.Fatal("good values were refused")
	}
	flat[0], values[0][0] = 9, 9
	if !reflect.DeepEqual(net, random) || !reflect.DeepEqual(other, random) {
		t.Error("the setters did not copy the values in")
	}
}

func TestState(t *testing.T) {
	stack := rnn.Geometry{Input: 1, Hidden: 5, Projection: 2, Layers: 2, Bidirectional: true}.Zeros("lstm")
	state := stack.NewState(3)
	if len(state) != 2 || len(state[1].H) != 2*3*2 || len(state[1].C) != 2*3*5 {
		t.Fatal(state)
	}
	for _, good := range []rnn.State{state, nil, {{}, {C: state[1].C}}} {
		if err := stack.CheckState(good, 3); err != nil {
			t.Error(err)
		}
	}
	must.Mention(t, stack.CheckState(state[:1], 3), "has 1 layers")
	must.Mention(t, stack.CheckState(state, 2), "h_0 has 12 values")
	must.Mention(t, stack.CheckState(rnn.State{{}, {C: state[1].H}}, 3), "c_1 has 12 values")
	if state.Clone()[0].H[0] = 1; state[0].H[0] != 0 {
		t.Error("a clone shares memory")
	}
	first := &state[0].C[0]
	if smaller := stack.ResizeState(state, 1); len(smaller[0].C) != 10 || &smaller[0].C[0] != first {
		t.Error("a smaller state did not reuse the memory")
	}
}

func TestGeometry(t *testing.T) {
	g := rnn.Geometry{Input: 3, Hidden: 16, Projection: 2, Layers: 2, Bidirectional: true}
	net := g.Zeros("lstm").Randomize(1).Network()
	// nn.LSTM(3, 16, 2, proj_size=2, bidirectional=True), less its second biases.
	const size = 2*(64*(3+2+1)+32) + 2*(64*(4+2+1)+32)
	if g.Validate() != nil || net.Validate() != nil || net.Params().Size() != size || net.OutputSize() != 4 {
		t.Errorf("%d weights and %d outputs", net.Params().Size(), net.OutputSize())
	}
	flat := net.Params().Flat()
	if low, high := slices.Min(flat), slices.Max(flat); low < -0.25 || low > -0.24 || high < 0.24 || high > 0.25 {
		t.Errorf("the weights lie from %v to %v", low, high)
	}
	if !reflect.DeepEqual(net, g.Zeros("lstm").Network().Randomize(1)) || reflect.DeepEqual(net, net.Clone().Randomize(2)) {
		t.Error("the seed does not decide the weights")
	}
	for want, g := range map[string]rnn.Geometry{
		"input size 0": {Hidden: 1, Layers: 1}, "output size -1": {Input: 1, Hidden: 1, Projection: -1, Layers: 1},
		"layers is 0": {Input: 1, Hidden: 1}, "exceed the limit": {Input: rnn.MaxSize, Hidden: 1 << 10, Layers: 1},
	} {
		must.Mention(t, g.Validate(), want)
	}
}

func TestActivationNames(t *testing.T) {
	for _, name := range []string{"sigmoid", "tanh", "relu", "linear", "keras2-hard-sigmoid", "keras3-hard-sigmoid"} {
		if a, err := rnn.ParseActivation(name); err != nil || a.String() != name {
			t.Errorf("%s became %v; error %v", name, a, err)
		}
	}
	_, err := rnn.ParseActivation("hard-sigmoid")
	must.Mention(t, err, "keras2-hard-sigmoid, keras3-hard-sigmoid")
}
