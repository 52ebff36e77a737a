package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/rnn"
)

// chunk is how many values go through all the passes of an update together, so that they stay in the cache.
const chunk = 8192

var blas gonum.Implementation

// update applies scale times the gradient, which it may overwrite, and reports whether the weights are still finite.
func (p *parameter) update(o *rnn.OptimizerSettings, scale float32) bool {
	step := adamStep(o, p.Updates)
	sound := true
	for at := 0; at < len(p.weights); at += chunk {
		n := min(chunk, len(p.weights)-at)
		w, g := p.weights[at:][:n], p.gradient[at:][:n]
		copy(p.previous[at:], w)
		if scale != 1 {
			blas.Sscal(n, scale, g, 1)
		}
		if o.Algorithm != rnn.AdamW && o.WeightDecay > 0 {
			blas.Saxpy(n, float32(o.WeightDecay), w, 1, g, 1)
		}
		switch {
		case o.Algorithm != rnn.SGD:
			cpu.Adam(w, g, p.First[at:][:n], p.Second[at:][:n], step)
		case o.Momentum > 0:
			velocity := p.First[at:][:n]
			blas.Sscal(n, float32(o.Momentum), velocity, 1)
			blas.Saxpy(n, 1, g, 1, velocity, 1)
			blas.Saxpy(n, float32(-o.Rate), velocity, 1, w, 1)
		default:
			blas.Saxpy(n, float32(-o.Rate), g, 1, w, 1)
		}
		sound = sound && allFinite(w)
	}
	return sound
}

func adamStep(o *rnn.OptimizerSettings, update int64) cpu.AdamStep {
	step := cpu.AdamStep{Step: int(min(update, math.MaxInt32)), Rate: o.Rate, Beta1: o.Beta1, Beta2: o.Beta2, Epsilon: o.Epsilon}
	if o.Algorithm == rnn.AdamW {
		step.Decay = o.WeightDecay
	}
	if o.EarlyEpsilon {
		step.Epsilon /= math.Sqrt(1 - math.Pow(o.Beta2, float64(step.Step)))
	}
	return step
}

var zeros [chunk]float32

// allFinite multiplies by zero, which gives NaN for all other values.
func allFinite(values []float32) bool {
	for part := range slices.Chunk(values, chunk) {
		if blas.Sdot(len(part), part, 1, zeros[:], 1) != 0 {
			return false
		}
	}
	return true
}

// sumOfSquares repeats bit for bit, unlike gonum, whose order of summation depends on the address of the values.
func sumOfSquares(values []float32) float64 {
	var a, b, c, d float64
	for ; len(values) >= 4; values = values[4:] {
		w, x, y, z := float64(values[0]), float64(values[1]), float64(values[2]), float64(values[3])
		a, b, c, d = a+w*w, b+x*x, c+y*y, d+z*z
	}
	for _, v := range values {
		a += float64(v) * float64(v)
	}
	return a + b + c + d
}
