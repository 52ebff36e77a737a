package bench

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

const maxRandomFlops = 20e9

// Choose yields the named shapes and then some random ones or, if that makes none, the standard shapes.
func Choose(named []Shape, random uint, seed uint64) iter.Seq[Shape] {
	if len(named) == 0 && random == 0 {
		return slices.Values(Shapes)
	}
	return func(yield func(Shape) bool) {
		for _, s := range named {
			if !yield(s) {
				return
			}
		}
		rng := rand.New(rand.NewPCG(seed, 0))
		for range random {
			if !yield(randomShape(rng)) {
				return
			}
		}
	}
}

// randomShape draws each size evenly on a log scale, and makes single sequences and
// single steps as common as they are in services.
func randomShape(rng *rand.Rand) Shape {
	between := func(low, high float64) int { return int(math.Round(low * math.Pow(high/low, rng.Float64()))) }
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	for {
		var s Shape
		s.Input, s.Hidden, s.Layers, s.Batch, s.Steps = between(1, 512), between(8, 1024), between(1, 3), between(1, 256), between(1, 2000)
		if oneIn(4) {
			s.Batch = 1
		}
		if oneIn(8) {
			s.Steps = 1
		}
		s.Bidirectional, s.Ragged = oneIn(4) && s.Steps > 1, oneIn(3) && s.Steps > 1 && s.Batch > 1
		if s.Name = s.spelling(); float64(s.Batch*s.Steps)*float64(s.Zeros("").FlopsPerStep()) <= maxRandomFlops {
			return s
		}
	}
}
