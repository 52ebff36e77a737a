package rnntest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Variant is one departure from the plain cell.
type Variant struct {
	Name  string
	Apply func(c *rnn.Cell) // may add arrays, all zero
}

// Variants lists every option of a cell, but for the projection, which changes its sizes.
var Variants = []Variant{
	{"plain", func(*rnn.Cell) {}},
	{"no bias", func(c *rnn.Cell) { c.Bias = nil }},
	{"two biases", func(c *rnn.Cell) { c.RecurrentBias = make([]float32, rnn.Gates*c.Hidden) }},
	{"forget bias", func(c *rnn.Cell) { c.ForgetBias = 0.75 }},
	{"peepholes", func(c *rnn.Cell) {
		c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = make([]float32, c.Hidden), make([]float32, c.Hidden), make([]float32, c.Hidden)
	}},
	{"cell clip", func(c *rnn.Cell) { c.CellClip = 0.15 }},
	{"gate clip", func(c *rnn.Cell) { c.GateClip = 0.2 }},
	{"projection clip", func(c *rnn.Cell) {
		if len(c.Projection) > 0 {
			c.ProjectionClip = 0.05
		}
	}},
	{"relu", func(c *rnn.Cell) {
		c.Activations.Candidate, c.Activations.Output = rnn.Activation{Function: rnn.ReLU}, rnn.Activation{Function: rnn.ReLU}
	}},
	{"hard sigmoid", func(c *rnn.Cell) {
		c.Activations.Gate = rnn.Activation{Function: rnn.HardSigmoid, Alpha: 0.9, Beta: 0.4}
	}},
	{"three activations", func(c *rnn.Cell) {
		c.Activations = rnn.Activations{
			Gate:      rnn.Activation{Function: rnn.Tanh},
			Candidate: rnn.Activation{Function: rnn.Sigmoid},
			Output:    rnn.Activation{Function: rnn.Linear},
		}
	}},
}

// RandomStack draws one to three layers of differing sizes, some bidirectional,
// separate or projected. Each cell takes each of the variants one time in four.
func RandomStack(rng *rand.Rand, oneWay bool, variants []Variant) rnn.Stack {
	var stack rnn.Stack
	g := rnn.Geometry{Input: 1 + rng.IntN(40), Layers: 1}
	for k := range 1 + rng.IntN(3) {
		belowIsBidirectional, belowOutput := g.Bidirectional, g.Output()
		if k == 0 || rng.IntN(2) == 0 {
			g.Hidden, g.Projection, g.Bidirectional = 1+rng.IntN(70), 0, !oneWay && rng.IntN(2) == 0
			if rng.IntN(4) == 0 {
				g.Projection = rng.IntN(g.Hidden)
			}
		}
		separate := belowIsBidirectional && g.Bidirectional && rng.IntN(3) == 0
		if separate {
			g.Input = belowOutput
		}
		layer := g.Zeros(fmt.Sprint("layer", k))[0]
		layer.Separate = separate
		vary(rng, layer, variants)
		stack, g.Input = append(stack, layer), layer.OutputSize()
	}
	return stack.Randomize(rng.Uint64())
}

func vary(rng *rand.Rand, layer *rnn.LSTM, variants []Variant) {
	for i := range layer.Cells {
		for _, v := range variants {
			if rng.IntN(4) == 0 {
				v.Apply(&layer.Cells[i])
			}
		}
	}
}

// RandomState draws a state from ±1.
func RandomState(rng *rand.Rand, stack rnn.Stack, batch int) rnn.State {
	state := stack.NewState(batch)
	for _, layer := range state {
		Fill(rng, layer.H)
		Fill(rng, layer.C)
	}
	return state
}

// RaggedCall draws a call with an initial state and unsorted lengths from 0 up,
// whose padding is NaN.
func RaggedCall(rng *rand.Rand, stack rnn.Stack, batch, steps int) rnn.Call {
	call := stack.RandomCall(batch, steps, rng.Uint64())
	call.Initial = RandomState(rng, stack, batch)
	for b := range batch {
		call.Lengths = append(call.Lengths, rng.IntN(steps+1))
		poison(Sequence(call.X, b, batch)[call.Lengths[b]*stack.InputSize():])
	}
	return call
}

// Fill draws values from ±1.
func Fill(rng *rand.Rand, values []float32) {
	for i := range values {
		values[i] = 2*rng.Float32() - 1
	}
}

// Sequence returns row b of an array whose first axis has the size batch.
func Sequence(values []float32, b, batch int) []float32 {
	n := len(values) / batch
	return values[b*n:][:n]
}

func poison(values []float32) {
	for i := range values {
		values[i] = float32(math.NaN())
	}
}
