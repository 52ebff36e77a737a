package rnn

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
)

// MaxWeights bounds the size of a [Geometry]. cuDNN counts weights in 32 bits.
const MaxWeights = math.MaxInt32

// MaxLayers bounds the depth of a [Geometry].
const MaxLayers = 4096

// A Geometry describes a uniform stack, as cuDNN and PyTorch do.
type Geometry struct {
	Input, Hidden, Layers int
	Projection            int // the width of h; 0 for no projection
	Bidirectional         bool
}

// Directions is 1 or 2.
func (g Geometry) Directions() int {
	if g.Bidirectional {
		return 2
	}
	return 1
}

// Output is the width of one direction's h.
func (g Geometry) Output() int { return cmp.Or(g.Projection, g.Hidden) }

// LayerInput is the number of features that a layer reads.
func (g Geometry) LayerInput(layer int) int {
	if layer == 0 {
		return g.Input
	}
	return g.Directions() * g.Output()
}

// Validate reports a size that is out of range.
func (g Geometry) Validate() error {
	if min(g.Input, g.Hidden, g.Output()) < 1 || max(g.Input, g.Hidden, g.Output()) > MaxSize {
		return fmt.Errorf("input size %d, hidden size %d and output size %d must each be from 1 to %d", g.Input, g.Hidden, g.Output(), MaxSize)
	}
	if g.Layers < 1 || g.Layers > MaxLayers {
		return fmt.Errorf("the number of layers is %d; it must be from 1 to %d", g.Layers, MaxLayers)
	}
	var weights int64
	for layer := range g.Layers {
		const biases = 2
		perUnit := Gates*(g.LayerInput(layer)+g.Output()+biases) + g.Projection
		if weights += int64(g.Directions()*g.Hidden) * int64(perUnit); weights > MaxWeights {
			return fmt.Errorf("%d layers of %d units on %d inputs exceed the limit of %d weights; use smaller sizes", g.Layers, g.Hidden, g.Input, MaxWeights)
		}
	}
	return nil
}

// Zeros returns a stack of a valid geometry whose kernels, biases and projections
// are zero. Its cells are named NAME/cell_K, with /fw and /bw if it is bidirectional.
func (g Geometry) Zeros(name string) Stack {
	suffixes := []string{""}
	if g.Bidirectional {
		suffixes = []string{"/fw", "/bw"}
	}
	stack := make(Stack, g.Layers)
	for k := range stack {
		stack[k] = &LSTM{Name: name}
		for _, suffix := range suffixes {
			c := Cell{Name: fmt.Sprintf("%s/cell_%d%s", name, k, suffix), Input: g.LayerInput(k), Hidden: g.Hidden, Output: g.Output()}
			c.Kernel = make([]float32, (c.Input+c.Output)*Gates*c.Hidden)
			c.Bias = make([]float32, Gates*c.Hidden)
			if g.Projection > 0 {
				c.Projection = make([]float32, c.Hidden*c.Output)
			}
			stack[k].Cells = append(stack[k].Cells, c)
		}
	}
	return stack
}

// Randomize draws every weight uniformly from ±1/√Hidden, as PyTorch does, and
// returns s. Equal seeds give equal weights on every platform.
func (s Stack) Randomize(seed uint64) Stack {
	s.Network().Randomize(seed)
	return s
}

// Randomize is [Stack.Randomize] for a network. A dense layer's weights are within
// ±1/√Input, and an embedding's within ±√3, which gives them a variance of 1.
func (n *Network) Randomize(seed uint64) *Network {
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, layer := range n.Layers {
		bound := math.Sqrt(3)
		switch l := layer.(type) {
		case *LSTM:
			bound = 1 / math.Sqrt(float64(l.Cells[0].Hidden))
		case *Dense:
			bound = 1 / math.Sqrt(float64(l.Input))
		}
		for _, slot := range Slots(layer) {
			fillUniform(*slot.Values, float32(bound), rng)
		}
	}
	return n
}

// RandomCall is [Stack.NewCall] with X drawn uniformly from ±1.
func (s Stack) RandomCall(batch, steps int, seed uint64) Call {
	call := s.NewCall(batch, steps)
	fillUniform(call.X, 1, rand.New(rand.NewPCG(seed, 1)))
	return call
}

func fillUniform(values []float32, bound float32, rng *rand.Rand) {
	for i := range values {
		values[i] = (2*rng.Float32() - 1) * bound
	}
}
