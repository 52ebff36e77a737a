package rnn

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
)

// A State holds h and c for each LSTM layer of a network. It is host memory, so
// it can move between backends, processes and machines. As an initial state, an
// empty State, H or C stands for zeros.
type State []LayerState

// A LayerState is the state of one layer, forward direction first.
type LayerState struct {
	H []float32 // [directions, batch, Output]
	C []float32 // [directions, batch, Hidden]
}

// StateShapes returns the shapes of the layer's h and c.
func (l *LSTM) StateShapes(batch int) (h, c [3]int) {
	return [3]int{len(l.Cells), batch, l.Cells[0].Output}, [3]int{len(l.Cells), batch, l.Cells[0].Hidden}
}

// NewState returns a state of zeros for a batch.
func (s Stack) NewState(batch int) State { return s.ResizeState(nil, batch) }

// ResizeState gives state the sizes for a batch, reusing its memory where that
// is large enough. The values are then arbitrary.
func (s Stack) ResizeState(state State, batch int) State {
	state = spare.Resize(state, len(s))
	for k, l := range s {
		h, c := l.StateShapes(batch)
		state[k] = LayerState{spare.Resize(state[k].H, elements(h)), spare.Resize(state[k].C, elements(c))}
	}
	return state
}

// CheckState reports whether state can be the initial state of a batch.
func (s Stack) CheckState(state State, batch int) error {
	if len(state) != 0 && len(state) != len(s) {
		return fmt.Errorf("the state has %d layers, but the model has %d LSTM layers", len(state), len(s))
	}
	for k, given := range state {
		h, c := s[k].StateShapes(batch)
		if err := checkStateArray("h", k, len(given.H), h); err != nil {
			return err
		}
		if err := checkStateArray("c", k, len(given.C), c); err != nil {
			return err
		}
	}
	return nil
}

func checkStateArray(name string, layer, have int, shape [3]int) error {
	if have != 0 && have != elements(shape) {
		return fmt.Errorf("%s_%d has %d values, but its shape [directions batch size] = %v needs %d", name, layer, have, shape, elements(shape))
	}
	return nil
}

// Layer returns the state of layer k, which is empty if s is.
func (s State) Layer(k int) LayerState {
	if len(s) == 0 {
		return LayerState{}
	}
	return s[k]
}

// CopyFrom fills s from a state of the same sizes, with zeros where that is empty.
func (s State) CopyFrom(src State) {
	for k, to := range s {
		from := src.Layer(k)
		clear(to.H[copy(to.H, from.H):])
		clear(to.C[copy(to.C, from.C):])
	}
}

// Clone returns a copy that shares no memory with s.
func (s State) Clone() State {
	c := slices.Clone(s)
	for k := range c {
		c[k] = LayerState{slices.Clone(c[k].H), slices.Clone(c[k].C)}
	}
	return c
}

func elements(shape [3]int) int { return shape[0] * shape[1] * shape[2] }
