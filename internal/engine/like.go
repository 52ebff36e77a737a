package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// CheckLike reports whether a network, valid or not, differs from the compiled one
// in anything but its names and the values of its weights. It does not allocate.
func (t *Tape) CheckLike(net *rnn.Network) error {
	if net == nil {
		return errors.New("the network is nil")
	}
	if len(net.Layers) != len(t.Weights.Layers) {
		return fmt.Errorf("the network has %d layers, but the first had %d; only the weights can change", len(net.Layers), len(t.Weights.Layers))
	}
	for i, first := range t.Weights.Layers {
		if !alike(first, net.Layers[i]) {
			return fmt.Errorf("layer %d differs in its kind, sizes or settings from the %s layer of the first network; only the weights can change", i, rnn.Kind(first))
		}
	}
	return nil
}

func alike(first, other rnn.Layer) bool {
	if reflect.TypeOf(first) != reflect.TypeOf(other) || reflect.ValueOf(other).IsNil() {
		return false
	}
	var same bool
	switch a := first.(type) {
	case *rnn.LSTM:
		b := other.(*rnn.LSTM)
		same = a.Separate == b.Separate && a.ZeroMasked == b.ZeroMasked && slices.EqualFunc(a.Cells, b.Cells, cellsAlike)
	case *rnn.Dense:
		b := other.(*rnn.Dense)
		same = a.Input == b.Input && a.Output == b.Output
	case *rnn.Embedding:
		b := other.(*rnn.Embedding)
		same = a.Vocabulary == b.Vocabulary && a.Size == b.Size && a.MaskZero == b.MaskZero
	default:
		return reflect.ValueOf(first).Elem().Equal(reflect.ValueOf(other).Elem())
	}
	if !same {
		return false
	}
	a, b := arraysOf(first), arraysOf(other)
	return slices.EqualFunc(a[:], b[:], func(a, b []float32) bool { return len(a) == len(b) })
}

func cellsAlike(a, b rnn.Cell) bool {
	return a.Input == b.Input && a.Hidden == b.Hidden && a.Output == b.Output && a.ForgetBias == b.ForgetBias &&
		a.CellClip == b.CellClip && a.ProjectionClip == b.ProjectionClip && a.GateClip == b.GateClip &&
		a.Activations.Resolved() == b.Activations.Resolved()
}

// cellArrays is the length of [rnn.Cell.Slots].
const cellArrays = 7

// arraysOf gives the values of [rnn.Slots] without allocating, followed by empty ones.
func arraysOf(layer rnn.Layer) (arrays [2 * cellArrays][]float32) {
	switch l := layer.(type) {
	case *rnn.LSTM:
		for d := range l.Cells {
			c := &l.Cells[d]
			copy(arrays[d*cellArrays:], [][]float32{c.Kernel, c.Bias, c.RecurrentBias, c.ForgetPeephole, c.InputPeephole, c.OutputPeephole, c.Projection})
		}
	case *rnn.Dense:
		arrays[0], arrays[1] = l.Kernel, l.Bias
	case *rnn.Embedding:
		arrays[0] = l.Table
	}
	return arrays
}
