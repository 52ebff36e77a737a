package rnntest

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// An Input is a batch for a whole network. It converts to an lstmrt.Input.
type Input struct {
	X            []float32 // [Batch, Steps, input size]
	IDs          []int     // [Batch, Steps], in place of X before an embedding
	Batch, Steps int
	Lengths      []int     // from 1 to Steps; empty if all are Steps
	State        rnn.State // zeros where empty
}

// A Result is what a network computes.
type Result struct {
	Y      []float32 // zero past each length
	Shape  []int     // [batch, steps, size] or [batch, size]
	State  rnn.State
	Masked [][]bool // by sequence and step of the output; empty for one with no mask
}

// RunNetwork follows the definitions of the layers literally, one sequence at a time
// and in float64. The network and the input must be valid.
func RunNetwork(net *rnn.Network, in Input) Result {
	result := Result{State: net.LSTMs().NewState(in.Batch)}
	for b := range in.Batch {
		s := runSequence(net, &in, b)
		for k, final := range s.finals {
			store(result.State[k], final, b, in.Batch)
		}
		result.Masked = append(result.Masked, s.masked)
		y := make([]float32, s.padded*net.OutputSize())
		narrow(y, slices.Concat(s.steps...))
		result.Y, result.Shape = append(result.Y, y...), []int{in.Batch, s.padded, net.OutputSize()}
	}
	if !net.ReturnsSequences() {
		result.Shape = slices.Delete(result.Shape, 1, 2)
	}
	return result
}

// Objective is sum(y*dy) + sum(state*dState) of [RunNetwork]'s results before they are
// rounded, for [Slopes]. What lies past a length is left out. dState must be whole.
func Objective(net *rnn.Network, in Input, dy []float32, dState rnn.State) (sum float64) {
	for b := range in.Batch {
		s := runSequence(net, &in, b)
		sum += dot(slices.Concat(s.steps...), Sequence(dy, b, in.Batch))
		for k, final := range s.finals {
			for direction, state := range final {
				row := direction*in.Batch + b
				sum += dot(state.h, dState[k].H[row*len(state.h):]) + dot(state.c, dState[k].C[row*len(state.c):])
			}
		}
	}
	return sum
}

func runSequence(net *rnn.Network, in *Input, b int) *sequence {
	s := &sequence{in: in, b: b, padded: in.Steps}
	s.steps = stepsOf(rnn.Call{X: in.X, Steps: in.Steps, Lengths: in.Lengths}, b, net.InputSize())
	for _, layer := range net.Layers {
		s.apply(layer)
	}
	return s
}

// A sequence is row b of a batch on its way through a network. A vector is one step.
type sequence struct {
	in     *Input
	b      int
	finals [][]cellState // of the LSTMs that it has passed, by direction
	steps  [][]float64
	masked []bool
	padded int // its steps, with those past its length
}

func (s *sequence) apply(layer rnn.Layer) {
	switch l := layer.(type) {
	case *rnn.Embedding:
		for t := range s.steps {
			id := s.in.IDs[s.b*s.in.Steps+t]
			s.steps[t], s.masked = widen(l.Table, id, l.Size), append(s.masked, l.MaskZero && id == 0)
		}
	case *rnn.Masking:
		s.masked = make([]bool, len(s.steps))
		for t, x := range s.steps {
			if s.masked[t] = !slices.ContainsFunc(x, func(v float64) bool { return float32(v) != l.Value }); s.masked[t] {
				s.steps[t] = make([]float64, l.Size)
			}
		}
	case *rnn.LSTM:
		var final []cellState
		s.steps, final = runLayer(l, s.steps, s.masked, s.in.State.Layer(len(s.finals)), s.b, s.in.Batch)
		s.finals = append(s.finals, final)
	case *rnn.Last:
		s.repeat(s.steps[len(s.steps)-1], 1)
	case *rnn.Final:
		var h []float64
		for _, state := range s.finals[len(s.finals)-1] {
			h = append(h, state.h...)
		}
		s.repeat(h, 1)
	case *rnn.Repeat:
		s.repeat(s.steps[0], l.Steps)
	case *rnn.Reverse:
		slices.Reverse(s.steps)
		slices.Reverse(s.masked)
	default:
		for t, x := range s.steps {
			s.steps[t] = applyToStep(layer, x)
		}
	}
}

func (s *sequence) repeat(x []float64, steps int) {
	s.steps, s.masked, s.padded = slices.Repeat([][]float64{x}, steps), nil, steps
}

func applyToStep(layer rnn.Layer, x []float64) []float64 {
	y := make([]float64, layer.OutputSize())
	switch l := layer.(type) {
	case *rnn.Dense:
		for i, v := range multiply(x, l.Kernel) {
			y[i] = v + at(l.Bias, i)
		}
	case *rnn.Merge:
		for i, a := range x[:l.Size] {
			b := x[l.Size+i]
			y[i] = map[rnn.MergeMode]float64{rnn.Sum: a + b, rnn.Product: a * b, rnn.Average: (a + b) / 2}[l.Mode]
		}
	case *rnn.Activate:
		return Activate(l.Activation, x)
	}
	return y
}

// Activate returns the activation of one step's features.
func Activate(a rnn.Activation, x []float64) []float64 {
	y, top, total := make([]float64, len(x)), slices.Max(x), 0.0
	for _, v := range x {
		total += math.Exp(v - top)
	}
	for i, v := range x {
		switch a.Function {
		case rnn.Softmax:
			y[i] = math.Exp(v-top) / total
		case rnn.LogSoftmax:
			y[i] = v - top - math.Log(total)
		default:
			y[i] = activate(a, v)
		}
	}
	return y
}
