package cpu

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/lstmrt/lstmrt/rnn"
)

// runPortable does a job with gonum and plain Go. It is also the assembly's
// definition. It calls Sgemv because Sgemm starts goroutines and allocates.
func runPortable(j *job, lanes int) {
	for step := range j.steps {
		for panel := range j.panels {
			from, to := j.span(j.firstPanel+panel, 1, lanes)
			z := j.room.sums[:to-from]
			for row := range j.rows {
				copy(z, j.start.line(step, row)[from:to])
				for _, t := range []*term{&j.x, &j.h} {
					if t.depth == 0 {
						continue
					}
					x, weights, stride := t.view.row(step, row)[:t.depth], t.weights[from*t.words():], padded(len(z), lanes)
					if r := t.rounding; r != nil {
						words := r.in(j.room.rounded.line(0, row))
						r.roundRow(words, x)
						r.addProduct(z, words, whole(weights, stride))
					} else {
						gonum.Implementation{}.Sgemv(blas.Trans, t.depth, len(z), 1, weights, stride, x, 1, 1, z, 1)
					}
				}
				if j.cell == nil {
					copy(j.sums.line(step, row)[from:to], z)
					continue
				}
				var slopes matrix
				if j.slopes != nil {
					slopes = whole(j.slopes.row(step, row)[:j.cell.slopeBlocks()*j.columns/gates], j.columns/gates).columns(from/gates, lanes)
				}
				j.cell.finish(z, from, j.c.row(step, row)[from/gates:to/gates], j.out.row(step, row)[from/gates:to/gates], &slopes)
			}
		}
	}
}

// finish turns the sums of a panel, which starts at the given column, into c and h.
// The slopes have a row for each block, or none.
func (g *gating) finish(z []float32, column int, c, h []float32, slopes *matrix) {
	for u := range c {
		var peepholes, slope [gates]float64
		gate := func(which int, f *activation, state float64) float64 {
			i := which*len(c) + u
			v := float64(z[i])
			if g.peepholes != nil && which != rnn.CandidateGate {
				peepholes[which] = float64(g.peepholes[column+i])
				v += peepholes[which] * state
			}
			y := f.apply(clamp(v, -g.gateClip, g.gateClip))
			if slopes.height > 0 {
				slope[which] = f.slope(y) * within(v, -g.gateClip, g.gateClip)
			}
			return y
		}
		old := float64(c[u])
		input, candidate, forget := gate(rnn.InputGate, &g.gate, old), gate(rnn.CandidateGate, &g.candidate, old), gate(rnn.ForgetGate, &g.gate, old)
		state := clamp(forget*old+input*candidate, -g.cellClip, g.cellClip)
		output, squashed := gate(rnn.OutputGate, &g.gate, state), g.output.apply(state)
		c[u], h[u] = narrow(state), narrow(output*squashed)
		if slopes.height == 0 {
			continue
		}
		free := within(state, -g.cellClip, g.cellClip)
		byInput, byForget, byOutput := free*slope[rnn.InputGate]*candidate, free*slope[rnn.ForgetGate]*old, slope[rnn.OutputGate]*squashed
		blocks := [...]float64{
			rnn.InputGate: byInput, rnn.CandidateGate: free * slope[rnn.CandidateGate] * input, rnn.ForgetGate: byForget, rnn.OutputGate: byOutput,
			carryBlock:  free*forget + byInput*peepholes[rnn.InputGate] + byForget*peepholes[rnn.ForgetGate],
			outputBlock: output*g.output.slope(squashed) + byOutput*peepholes[rnn.OutputGate],
			stateBlock:  state,
		}
		for block, v := range blocks[:slopes.height] {
			slopes.row(block)[u] = narrow(v)
		}
	}
}

// unwindPortable does an unwinding in plain Go.
func unwindPortable(j *unwinding) {
	for row := range j.rows {
		slopes, dh, dy, dc := j.slopes.row(0, row), j.dh.line(0, row), j.dy.row(0, row), j.dc.row(0, row)
		for u := range j.units {
			times := func(block int, d float64) float32 { return narrow(float64(slopes[block*j.units+u]) * d) }
			byH := float64(dh[u]) + float64(dy[u])
			byC := float64(dc[u]) + float64(times(outputBlock, byH))
			for gate := range rnn.OutputGate {
				slopes[gate*j.units+u] = times(gate, byC)
			}
			slopes[rnn.OutputGate*j.units+u], dc[u] = times(rnn.OutputGate, byH), times(carryBlock, byC)
		}
	}
}

// slope is the derivative at the point where the activation's value is y.
func (a *activation) slope(y float64) float64 {
	switch {
	case a.sigmoid:
		return y * (1 - y)
	case a.tanh:
		return 1 - y*y
	default:
		return float64(a.alpha) * within(y, a.low, a.high)
	}
}

// within is the derivative of clamp: 1 strictly between the bounds, and otherwise 0.
func within(x float64, low, high float32) float64 {
	if float64(low) < x && x < float64(high) {
		return 1
	}
	return 0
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
