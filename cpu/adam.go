package cpu

import (
	"cmp"
	"math"
)

// An AdamStep holds the settings of one update by [Adam].
type AdamStep struct {
	Step                        int // counted from 1
	Rate, Beta1, Beta2, Epsilon float64
	Decay                       float64 // AdamW's weight decay; 0 for Adam
	Scale                       float64 // multiplies the gradient, as clipping does; 0 means 1
}

// Adam updates weights and their moments as PyTorch does, on the best kernels. The
// slices must be equally long. With g the scaled gradient, it computes
//
//	m = Beta1·m + (1-Beta1)·g        m̂ = m / (1-Beta1^Step)
//	v = Beta2·v + (1-Beta2)·g²       v̂ = v / (1-Beta2^Step)
//	w = w·(1 - Rate·Decay) - Rate·m̂ / (√v̂ + Epsilon)
//
// An element's result does not depend on its place, so goroutines may share an array.
func Adam(weights, gradient, m, v []float32, c AdamStep) {
	bestKernels.adamStep(weights, gradient, m, v, c)
}

var bestKernels = availableKernels()[0]

func (k kernels) adamStep(weights, gradient, m, v []float32, c AdamStep) {
	a := adam{
		scale: float32(cmp.Or(c.Scale, 1)), keep: float32(1 - c.Rate*c.Decay), epsilon: float32(c.Epsilon),
		beta1: float32(c.Beta1), rest1: float32(1 - c.Beta1), beta2: float32(c.Beta2), rest2: float32(1 - c.Beta2),
		rate:   float32(c.Rate / (1 - math.Pow(c.Beta1, float64(c.Step)))),
		unbias: float32(1 / math.Sqrt(1-math.Pow(c.Beta2, float64(c.Step)))),
	}
	for from := 0; from < len(weights); from += callValues {
		to := min(from+callValues, len(weights))
		k.adam(&a, weights[from:to], gradient[from:to], m[from:to], v[from:to])
	}
}

// adam is an [AdamStep] as the kernels take it.
type adam struct{ scale, beta1, rest1, beta2, rest2, keep, rate, unbias, epsilon float32 }

func adamPortable(a *adam, weights, gradient, m, v []float32) {
	for i, w := range weights {
		g := float64(a.scale) * float64(gradient[i])
		first := float64(a.beta1)*float64(m[i]) + float64(a.rest1)*g
		second := float64(a.beta2)*float64(v[i]) + float64(a.rest2)*g*g
		m[i], v[i] = narrow(first), narrow(second)
		weights[i] = narrow(float64(a.keep)*float64(w) - float64(a.rate)*first/(math.Sqrt(second)*float64(a.unbias)+float64(a.epsilon)))
	}
}
