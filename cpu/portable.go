package cpu

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/lstmrt/lstmrt/rnn"
)

// A panelRow is room for the sums of one row and one panel. It cannot be on the
// stack, since whatever gonum is given escapes.
type panelRow [gates * portableLanes]float32

// runPortable does a job with gonum and plain Go. It is also the assembly's
// definition. It calls Sgemv because Sgemm starts goroutines and allocates.
func runPortable(j *job, lanes int) {
	for step := range j.steps {
		for panel := range j.panels {
			from, to := j.span(j.firstPanel+panel, 1, lanes)
			z := j.room[:to-from]
			for row := range j.rows {
				copy(z, j.start.line(step, row)[from:to])
				for _, t := range []*term{&j.x, &j.h} {
					if t.depth > 0 {
						gonum.Implementation{}.Sgemv(blas.Trans, t.depth, len(z), 1,
							t.weights[from*t.depth:], padded(len(z), lanes), t.view.row(step, row), 1, 1, z, 1)
					}
				}
				if j.cell == nil {
					copy(j.sums.line(step, row)[from:to], z)
				} else {
					j.cell.finish(z, from, j.c.row(step, row)[from/gates:to/gates], j.out.row(step, row)[from/gates:to/gates])
				}
			}
		}
	}
}

// finish turns the sums of a panel, which starts at the given column, into c and h.
func (g *gating) finish(z []float32, column int, c, h []float32) {
	for u := range c {
		state := float64(c[u])
		gate := func(which int, f *activation) float64 {
			i := which*len(c) + u
			v := float64(z[i])
			if g.peepholes != nil && which != rnn.CandidateGate {
				v += float64(g.peepholes[column+i]) * state
			}
			return f.apply(clamp(v, -g.gateClip, g.gateClip))
		}
		fresh := gate(rnn.InputGate, &g.gate) * gate(rnn.CandidateGate, &g.candidate)
		state = clamp(gate(rnn.ForgetGate, &g.gate)*state+fresh, -g.cellClip, g.cellClip)
		c[u], h[u] = narrow(state), narrow(gate(rnn.OutputGate, &g.gate)*g.output.apply(state))
	}
}

func (a *activation) apply(x float64) float64 {
	switch {
	case a.sigmoid:
		return 1 / (1 + math.Exp(-x))
	case a.tanh:
		return math.Tanh(x)
	default:
		return clamp(float64(a.alpha)*x+float64(a.beta), a.low, a.high)
	}
}

// clamp keeps a NaN.
func clamp[F float32 | float64](x F, low, high float32) F {
	if x < F(low) {
		return F(low)
	}
	if x > F(high) {
		return F(high)
	}
	return x
}

// narrow rounds to float32. Go cannot switch denormals off, and they are slow, so
// a state becomes zero well before its products with the weights would be denormal.
func narrow(x float64) float32 {
	if math.Abs(x) < 1e-30 {
		return 0
	}
	return float32(x)
}
