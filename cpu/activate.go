package cpu

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// callValues is the most for one call of an elementwise kernel, which nothing can preempt.
const callValues = 1 << 18

// Activate applies a valid activation in place, to whole rows of the given width.
func (b *Backend) Activate(a rnn.Activation, values []float32, width int) {
	if a.Function == rnn.Softmax || a.Function == rnn.LogSoftmax {
		for row := range slices.Chunk(values, width) {
			b.kernels.softmax(row, a.Function == rnn.LogSoftmax)
		}
		return
	}
	for part := range slices.Chunk(values, callValues) {
		b.kernels.applyToEach(a, part)
	}
}

func (k kernels) softmax(row []float32, logs bool) {
	total := k.exponentiate(row, logs)
	line := activation{alpha: 1 / total, low: -infinity, high: infinity}
	if logs {
		line.alpha, line.beta = 1, -float32(math.Log(float64(total)))
	}
	k.activate(&line, row)
}

func (k kernels) applyToEach(a rnn.Activation, values []float32) {
	switch a.Function {
	case rnn.Linear:
	case rnn.LeakyReLU, rnn.ELU:
		k.rectify(&rectifier{above: 1, below: a.Alpha, exponential: a.Function == rnn.ELU}, values)
	case rnn.SELU:
		k.rectify(&rectifier{above: rnn.SELUScale, below: rnn.SELUScale * rnn.SELUAlpha, exponential: true}, values)
	case rnn.SiLU:
		var room [256]float32
		for part := range slices.Chunk(values, len(room)) {
			k.activate(&activation{sigmoid: true}, room[:copy(room[:], part)])
			for i := range part {
				part[i] *= room[i]
			}
		}
	case rnn.Softplus:
		for i, x := range values {
			values[i] = max(x, 0) + narrow(math.Log1p(math.Exp(-math.Abs(float64(x)))))
		}
	case rnn.Softsign:
		for i, x := range values {
			values[i] = x / (1 + max(x, -x))
		}
	default:
		k.activate(new(packActivation(a)), values)
	}
}

// A rectifier is above·x above zero, and below·x or below·(exp(x)-1) below it.
type rectifier struct {
	above, below float32
	exponential  bool
}

func activatePortable(a *activation, values []float32) {
	for i, x := range values {
		values[i] = narrow(a.apply(float64(x)))
	}
}

func rectifyPortable(r *rectifier, values []float32) {
	for i, x := range values {
		negative := min(x, 0)
		if r.exponential {
			negative = float32(math.Expm1(float64(negative)))
		}
		values[i] = r.above*max(x, 0) + r.below*negative
	}
}

// exponentiatePortable subtracts a row's largest value from each, and returns the sum of
// their exponentials, which therefore cannot overflow. It leaves the exponentials in
// the row or, for logs, the differences.
func exponentiatePortable(row []float32, logs bool) float32 {
	top, total := slices.Max(row), 0.0
	for i := range row {
		row[i] -= top
		e := math.Exp(float64(row[i]))
		if total += e; !logs {
			row[i] = narrow(e)
		}
	}
	return float32(total)
}
