package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/lstmrt/lstmrt/rnn"
)

// chunk is how many values go through all the passes of an update together, so that they stay in the cache.
const chunk = 2048

var blas gonum.Implementation

// update applies scale times the gradient, which it overwrites, and reports whether the weights are still finite.
func (p *parameter) update(o *rnn.OptimizerSettings, scale float32) bool {
	rate, epsilon := o.Rate, o.Epsilon
	if o.Algorithm != rnn.SGD {
		// The corrections for bias, moved out of the loop.
		root := math.Sqrt(1 - math.Pow(o.Beta2, float64(p.Updates)))
		if rate *= root / (1 - math.Pow(o.Beta1, float64(p.Updates))); !o.EarlyEpsilon {
			epsilon *= root
		}
	}
	sound := true
	for at := 0; at < len(p.weights); at += chunk {
		n := min(chunk, len(p.weights)-at)
		w, g := p.weights[at:][:n], p.gradient[at:][:n]
		copy(p.previous[at:], w)
		if scale != 1 {
			blas.Sscal(n, scale, g, 1)
		}
		if o.Algorithm == rnn.AdamW {
			blas.Sscal(n, float32(1-o.Rate*o.WeightDecay), w, 1)
		} else {
			blas.Saxpy(n, float32(o.WeightDecay), w, 1, g, 1)
		}
		switch {
		case o.Algorithm != rnn.SGD:
			m, v := p.First[at:][:n], p.Second[at:][:n]
			for i, g := range g {
				m[i] += float32(1-o.Beta1) * (g - m[i])
				v[i] += float32(1-o.Beta2) * (g*g - v[i])
				w[i] -= float32(rate) * m[i] / (float32(math.Sqrt(float64(v[i]))) + float32(epsilon))
			}
		case o.Momentum > 0:
			velocity := p.First[at:][:n]
			blas.Sscal(n, float32(o.Momentum), velocity, 1)
			blas.Saxpy(n, 1, g, 1, velocity, 1)
			blas.Saxpy(n, float32(-rate), velocity, 1, w, 1)
		default:
			blas.Saxpy(n, float32(-rate), g, 1, w, 1)
		}
		sound = sound && allFinite(w)
	}
	return sound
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

// sumOfSquares does not use gonum, whose order of summation depends on the address of the values.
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
