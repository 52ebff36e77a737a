package engine

import (
	"context"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/rnn"
)

func activateBack(host *cpu.Backend, a rnn.Activation) backward {
	return func(ctx context.Context, f *flow, y, dy, dx []float32) error {
		for b := range f.Batch {
			x, y, dy, dx := f.valid(f.X, b, f.width), f.valid(y, b, f.width), f.valid(dy, b, f.width), f.valid(dx, b, f.width)
			// The slopes that need an exponential leave that to the kernels, with dx as their room.
			switch a.Function {
			case rnn.Softmax:
				softmaxBack(y, dy, dx, f.width)
			case rnn.LogSoftmax:
				copy(dx, x)
				host.Activate(rnn.Activation{Function: rnn.Softmax}, dx, f.width)
				logSoftmaxBack(dx, dy, dx, f.width)
			case rnn.Softplus, rnn.SiLU:
				copy(dx, x)
				host.Activate(rnn.Activation{Function: rnn.Sigmoid}, dx, f.width)
				fallthrough
			default:
				slopes(a, x, y, dx)
				for i, d := range dy {
					dx[i] *= d
				}
			}
		}
		return ctx.Err()
	}
}

func softmaxBack(p, dy, dx []float32, width int) {
	for first := 0; first < len(p); first += width {
		mean := 0.0
		for i := first; i < first+width; i++ {
			mean += float64(p[i]) * float64(dy[i])
		}
		for i := first; i < first+width; i++ {
			dx[i] = p[i] * (dy[i] - float32(mean))
		}
	}
}

func logSoftmaxBack(p, dy, dx []float32, width int) {
	for first := 0; first < len(p); first += width {
		total := 0.0
		for _, d := range dy[first:][:width] {
			total += float64(d)
		}
		for i := first; i < first+width; i++ {
			dx[i] = dy[i] - p[i]*float32(total)
		}
	}
}

// slopes fills s with the derivative of y = a(x). For softplus and SiLU, s arrives as the
// sigmoid of x. At a rectifier's corner it is the slope on the left, as in PyTorch.
func slopes(a rnn.Activation, x, y, s []float32) {
	each := func(slope func(x, y, s float32) float32) {
		for i := range s {
			s[i] = slope(x[i], y[i], s[i])
		}
	}
	switch a.Function {
	case rnn.Linear:
		each(func(_, _, _ float32) float32 { return 1 })
	case rnn.Sigmoid:
		each(func(_, y, _ float32) float32 { return y * (1 - y) })
	case rnn.Tanh:
		each(func(_, y, _ float32) float32 { return 1 - y*y })
	case rnn.HardSigmoid:
		each(func(_, y, _ float32) float32 { return pick(y > 0 && y < 1, a.Alpha, 0) })
	case rnn.ReLU, rnn.LeakyReLU:
		each(func(x, _, _ float32) float32 { return pick(x > 0, 1, a.Alpha) })
	case rnn.ELU:
		each(func(x, y, _ float32) float32 { return pick(x > 0, 1, y+a.Alpha) })
	case rnn.SELU:
		each(func(x, y, _ float32) float32 { return pick(x > 0, rnn.SELUScale, y+rnn.SELUScale*rnn.SELUAlpha) })
	case rnn.Softsign:
		each(func(x, _, _ float32) float32 { d := 1 + max(x, -x); return 1 / (d * d) })
	case rnn.SiLU:
		each(func(_, y, s float32) float32 { return s + y*(1-s) })
	}
}

func pick(first bool, a, b float32) float32 {
	if first {
		return a
	}
	return b
}
