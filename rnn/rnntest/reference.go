// Package rnntest holds a plain float64 reference, random networks, and the suite that every backend passes.
package rnntest

import (
	"context"
	"math"

	"github.com/lstmrt/lstmrt/rnn"
)

// Reference is a backend that follows the equations of [rnn.Cell] literally, in
// float64, and rounds only its results.
type Reference struct{}

// Compile never fails.
func (Reference) Compile(stack rnn.Stack) (rnn.Program, error) {
	return referenceProgram{stack.Clone()}, nil
}

type referenceProgram struct{ stack rnn.Stack }

func (referenceProgram) Close() error { return nil }

func (p referenceProgram) Run(ctx context.Context, call rnn.Call) error {
	clear(call.Y)
	in, out := p.stack.InputSize(), p.stack.OutputSize()
	for b := range call.Batch {
		if err := ctx.Err(); err != nil {
			return err
		}
		sequence := stepsOf(call, b, in)
		for k, layer := range p.stack {
			var final []cellState
			sequence, final = runLayer(layer, sequence, nil, call.Initial.Layer(k), b, call.Batch)
			store(call.Final[k], final, b, call.Batch)
		}
		for t, y := range sequence {
			narrow(call.Y[(b*call.Steps+t)*out:], y)
		}
	}
	return nil
}

func stepsOf(call rnn.Call, b, width int) [][]float64 {
	sequence := make([][]float64, call.Length(b))
	for t := range sequence {
		sequence[t] = widen(call.X, b*call.Steps+t, width)
	}
	return sequence
}

// A cellState is one sequence's state in one direction.
type cellState struct{ h, c []float64 }

func store(to rnn.LayerState, directions []cellState, b, batch int) {
	for direction, s := range directions {
		narrow(to.H[(direction*batch+b)*len(s.h):], s.h)
		narrow(to.C[(direction*batch+b)*len(s.c):], s.c)
	}
}

// runLayer runs sequence b of a batch through one layer. The mask may be nil.
func runLayer(layer *rnn.LSTM, xs [][]float64, masked []bool, initial rnn.LayerState, b, batch int) (ys [][]float64, final []cellState) {
	ys = make([][]float64, len(xs))
	for direction := range layer.Cells {
		cell, row := &layer.Cells[direction], direction*batch+b
		h, c := widen(initial.H, row, cell.Output), widen(initial.C, row, cell.Hidden)
		for t := range xs {
			if direction == 1 {
				t = len(xs) - 1 - t
			}
			if masked == nil || !masked[t] {
				h = step(cell, xs[t][layer.InputOffset(direction):][:cell.Input], h, c)
			} else if layer.ZeroMasked {
				ys[t] = append(ys[t], make([]float64, len(h))...)
				continue
			}
			ys[t] = append(ys[t], h...)
		}
		final = append(final, cellState{h, c})
	}
	return ys, final
}

// step updates c and returns the new h.
func step(cell *rnn.Cell, x, h, c []float64) []float64 {
	z := multiply(append(x[:len(x):len(x)], h...), cell.Kernel)
	f := cell.Activations.Resolved()
	next := make([]float64, cell.Hidden)
	for u := range next {
		gate := func(which int, activation rnn.Activation, extra float64) float64 {
			i := which*cell.Hidden + u
			return activate(activation, clip(z[i]+at(cell.Bias, i)+at(cell.RecurrentBias, i)+extra, cell.GateClip))
		}
		peephole := func(weights []float32) float64 {
			if len(weights) == 0 {
				return 0
			}
			return float64(weights[u]) * c[u]
		}
		forget := gate(rnn.ForgetGate, f.Gate, float64(cell.ForgetBias)+peephole(cell.ForgetPeephole))
		input := gate(rnn.InputGate, f.Gate, peephole(cell.InputPeephole))
		c[u] = clip(forget*c[u]+input*gate(rnn.CandidateGate, f.Candidate, 0), cell.CellClip)
		next[u] = gate(rnn.OutputGate, f.Gate, peephole(cell.OutputPeephole)) * activate(f.Output, c[u])
	}
	if len(cell.Projection) > 0 {
		next = multiply(next, cell.Projection)
		for u := range next {
			next[u] = clip(next[u], cell.ProjectionClip)
		}
	}
	return next
}

func multiply(row []float64, matrix []float32) []float64 {
	product := make([]float64, len(matrix)/len(row))
	for i, v := range row {
		for j, w := range matrix[i*len(product):][:len(product)] {
			product[j] += v * float64(w)
		}
	}
	return product
}

func activate(a rnn.Activation, v float64) float64 {
	switch a.Function {
	case rnn.Sigmoid:
		return 1 / (1 + math.Exp(-v))
	case rnn.Tanh:
		return math.Tanh(v)
	case rnn.ReLU:
		return max(v, 0)
	case rnn.HardSigmoid:
		return min(max(float64(a.Alpha)*v+float64(a.Beta), 0), 1)
	case rnn.LeakyReLU:
		return max(v, 0) + float64(a.Alpha)*min(v, 0)
	case rnn.ELU:
		return max(v, 0) + float64(a.Alpha)*math.Expm1(min(v, 0))
	case rnn.SELU:
		return 1.0507009873554805 * (max(v, 0) + 1.6732632423543772*math.Expm1(min(v, 0)))
	case rnn.Softplus:
		return max(v, 0) + math.Log1p(math.Exp(-math.Abs(v)))
	case rnn.Softsign:
		return v / (1 + math.Abs(v))
	case rnn.SiLU:
		return v / (1 + math.Exp(-v))
	default:
		return v
	}
}

func clip(v float64, bound float32) float64 {
	if bound == 0 {
		return v
	}
	return min(max(v, -float64(bound)), float64(bound))
}

// at reads an optional array, whose elements are zero when it is absent.
func at(values []float32, i int) float64 {
	if len(values) == 0 {
		return 0
	}
	return float64(values[i])
}

func widen(matrix []float32, row, width int) []float64 {
	wide := make([]float64, width)
	for i := range wide {
		wide[i] = at(matrix, row*width+i)
	}
	return wide
}

func narrow(dst []float32, src []float64) {
	for i, v := range src {
		dst[i] = float32(v)
	}
}
