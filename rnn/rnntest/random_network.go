package rnntest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Menu lists what [RandomNetwork] may use besides plain one-way LSTMs.
type Menu struct {
	Kinds       []string         // as [rnn.Kind] names them
	Activations []rnn.Activation // for activate layers; none leaves those out
	Variants    []Variant        // of cells

	Bidirectional, Projection, Separate bool
	// ZeroMasked draws that field freely. Otherwise it is as in Keras: set for the
	// bidirectional layers that can see a mask.
	ZeroMasked bool
}

// Activations has one of each function.
var Activations = []rnn.Activation{
	{Function: rnn.Sigmoid}, {Function: rnn.Tanh}, {Function: rnn.ReLU}, {Function: rnn.Linear},
	{Function: rnn.HardSigmoid, Alpha: 0.2, Beta: 0.5}, {Function: rnn.Softmax}, {Function: rnn.LogSoftmax},
	{Function: rnn.LeakyReLU, Alpha: 0.3}, {Function: rnn.ELU, Alpha: 0.8}, {Function: rnn.SELU},
	{Function: rnn.Softplus}, {Function: rnn.Softsign}, {Function: rnn.SiLU},
}

// Everything is the menu of all that a network can hold.
var Everything = Menu{
	Kinds:       []string{"embedding", "masking", "dense", "activate", "last", "final", "repeat", "reverse", "merge"},
	Activations: Activations, Variants: Variants,
	Bidirectional: true, Projection: true, Separate: true, ZeroMasked: true,
}

// Without returns the menu less some kinds.
func (m Menu) Without(kinds ...string) Menu {
	m.Kinds = slices.DeleteFunc(slices.Clone(m.Kinds), func(kind string) bool { return slices.Contains(kinds, kind) })
	return m
}

// RandomNetwork draws a valid network of up to ten small layers, each named by its
// kind and place, as in dense_3. A merge follows only a bidirectional layer or its final.
func RandomNetwork(rng *rand.Rand, menu Menu) *rnn.Network {
	b := builder{Rand: rng, Menu: menu, size: 1 + rng.IntN(20), steps: true}
	b.offer([]string{"embedding", "masking", ""}[rng.IntN(3)])
	early := []string{"lstm", "dense", "activate", "masking", "reverse"}
	late := slices.Concat(early, []string{"lstm", "dense", "activate", "last", "final", "repeat", "merge"})
	for range rng.IntN(3) {
		b.offer(early[rng.IntN(len(early))])
	}
	b.offer("lstm")
	for _, kind := range []string{"lstm", "final", "merge", "repeat"} {
		if rng.IntN(3) == 0 {
			b.offer(kind)
		}
	}
	for tries := rng.IntN(8); tries > 0 && len(b.Layers) < 10; tries-- {
		b.offer(late[rng.IntN(len(late))])
	}
	return b.Randomize(rng.Uint64())
}

type builder struct {
	*rand.Rand
	Menu
	rnn.Network
	size                  int
	steps, masked, halves bool // the output has steps, a mask, and two directions
}

// offer adds a layer if it is on the menu and can come next.
func (b *builder) offer(kind string) {
	if kind != "lstm" && !slices.Contains(b.Kinds, kind) {
		return
	}
	if layer := b.draw(kind, fmt.Sprint(kind, "_", len(b.Layers))); layer != nil {
		lstm, ok := layer.(*rnn.LSTM)
		b.halves = ok && len(lstm.Cells) == 2 || b.halves && kind == "final"
		b.Layers, b.size = append(b.Layers, layer), layer.OutputSize()
		b.steps = b.ReturnsSequences()
		b.masked = b.masked && b.steps
	}
}

func (b *builder) draw(kind, name string) rnn.Layer {
	onLSTM := len(b.Layers) > 0 && rnn.Kind(b.Layers[len(b.Layers)-1]) == "lstm"
	switch {
	case kind == "embedding":
		vocabulary := 2 + b.IntN(30)
		b.masked = slices.Contains(b.Kinds, "masking") && b.IntN(2) == 0
		return &rnn.Embedding{Name: name, Vocabulary: vocabulary, Size: b.size, Table: make([]float32, vocabulary*b.size), MaskZero: b.masked}
	case kind == "dense":
		size := 1 + b.IntN(40)
		l := &rnn.Dense{Name: name, Input: b.size, Output: size, Kernel: make([]float32, b.size*size)}
		if b.IntN(4) > 0 {
			l.Bias = make([]float32, size)
		}
		return l
	case kind == "activate" && len(b.Activations) > 0:
		return &rnn.Activate{Size: b.size, Activation: b.Activations[b.IntN(len(b.Activations))]}
	case kind == "merge" && b.halves:
		return &rnn.Merge{Size: b.size / 2, Mode: []rnn.MergeMode{rnn.Sum, rnn.Product, rnn.Average}[b.IntN(3)]}
	case kind == "repeat" && !b.steps:
		return &rnn.Repeat{Size: b.size, Steps: 1 + b.IntN(6)}
	case !b.steps:
		return nil
	case kind == "lstm":
		return b.lstm(name)
	case kind == "masking":
		b.masked = true
		return &rnn.Masking{Size: b.size, Value: float32(-b.IntN(2))}
	case kind == "reverse":
		return &rnn.Reverse{Size: b.size}
	case kind == "last":
		return &rnn.Last{Size: b.size}
	case kind == "final" && onLSTM:
		return &rnn.Final{Size: b.size}
	}
	return nil
}

func (b *builder) lstm(name string) *rnn.LSTM {
	g := rnn.Geometry{Input: b.size, Hidden: 1 + b.IntN(24), Layers: 1, Bidirectional: b.Bidirectional && b.IntN(2) == 0}
	if b.Projection && b.IntN(4) == 0 {
		g.Projection = b.IntN(g.Hidden)
	}
	separate := b.Separate && b.halves && g.Bidirectional && b.IntN(3) == 0
	if separate {
		g.Input /= 2
	}
	l := g.Zeros(name)[0]
	l.Separate, l.ZeroMasked = separate, b.masked && g.Bidirectional
	if b.ZeroMasked {
		l.ZeroMasked = b.IntN(2) == 0
	}
	vary(b.Rand, l, b.Variants)
	return l
}

// RandomInput draws full-length sequences with no initial state. If the network starts
// with an embedding or a masking, about one step in three is id 0 or the mask value.
func RandomInput(rng *rand.Rand, net *rnn.Network, batch, steps int) Input {
	in := Input{Batch: batch, Steps: steps}
	for range batch * steps {
		blank := rng.IntN(3) == 0
		if vocabulary := net.Vocabulary(); vocabulary > 0 {
			if in.IDs = append(in.IDs, 0); !blank {
				in.IDs[len(in.IDs)-1] = rng.IntN(vocabulary)
			}
			continue
		}
		x := make([]float32, net.InputSize())
		Fill(rng, x)
		if masking, ok := net.Layers[0].(*rnn.Masking); ok {
			// One feature with the mask value must not mask the step.
			if x[0] = masking.Value; blank {
				x = slices.Repeat(x[:1], len(x))
			} else if len(x) == 1 {
				Fill(rng, x)
			}
		}
		in.X = append(in.X, x...)
	}
	return in
}

// RaggedInput is [RandomInput] with an initial state and unsorted lengths, past which
// lie NaN or ids that are out of range.
func RaggedInput(rng *rand.Rand, net *rnn.Network, batch, steps int) Input {
	in := RandomInput(rng, net, batch, steps)
	in.State = RandomState(rng, net.LSTMs(), batch)
	for b := range batch {
		length := 1 + rng.IntN(steps)
		in.Lengths = append(in.Lengths, length)
		for t := b*steps + length; t < (b+1)*steps; t++ {
			if in.IDs != nil {
				in.IDs[t] = []int{-1, net.Vocabulary()}[t%2]
			} else {
				poison(Sequence(in.X, t, batch*steps))
			}
		}
	}
	return in
}
