// Package exchange maps a model's input and output to the named arrays of files
// and messages: x, lengths, h_K, c_K and y.
package exchange

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/rnn"
)

// The names of the arrays, besides those of the state.
const (
	X       = "x"
	Lengths = "lengths"
	Y       = "y"
)

func stateNames(layer int) (h, c string) {
	return "h_" + strconv.Itoa(layer), "c_" + strconv.Itoa(layer)
}

// Input checks every array's name and shape against the model. Its State is nil if
// the arrays hold no part of one.
func Input(m *lstmrt.Model, arrays map[string]array.Array) (lstmrt.Input, error) {
	if err := checkNames(m, arrays); err != nil {
		return lstmrt.Input{}, err
	}
	x, ok := arrays[X]
	if !ok {
		return lstmrt.Input{}, errors.New("there is no array named x")
	}
	if err := checkShape(m, x.Shape); err != nil {
		return lstmrt.Input{}, err
	}
	in := lstmrt.Input{Batch: x.Shape[0], Steps: x.Shape[1]}
	var err error
	if in.Lengths, err = lengths(arrays, in.Batch); err != nil {
		return in, err
	}
	if m.Vocabulary() == 0 {
		in.X = x.Float32s()
	} else if in.IDs, err = ids(x, in.Lengths); err != nil {
		return in, err
	}
	if len(arrays) > 1 { // which spares a server's single steps the naming of the state
		in.State, err = state(m, arrays, in.Batch)
	}
	return in, err
}

// checkShape lets ids have a last axis of 1, as Keras does.
func checkShape(m *lstmrt.Model, shape []int) error {
	switch tokens := m.Vocabulary() > 0; {
	case !slices.Contains(shape, 0) && (len(shape) == 3 && shape[2] == m.InputSize() || len(shape) == 2 && tokens):
		return nil
	case tokens:
		return fmt.Errorf("x has shape %v, but the model takes token ids [batch steps]: two axes, none empty", shape)
	}
	return fmt.Errorf("x has shape %v, but the model takes [batch steps %d]: three axes, none empty, with %[2]d features in the last", shape, m.InputSize())
}

// ids converts x, whatever lies past the lengths.
func ids(x array.Array, lengths []int) ([]int, error) {
	// From here on a float32 may be another id, rounded.
	const exactFloats = 1 << 24
	batch, steps := x.Shape[0], x.Shape[1]
	values := make([]int, batch*steps)
	for i := range values {
		switch b, t := i/steps, i%steps; {
		case lengths != nil && t >= lengths[b]:
		case x.Ints != nil:
			values[i] = int(min(max(x.Ints[i], math.MinInt), math.MaxInt))
		default:
			v := float64(x.Floats[i])
			if v != math.Trunc(v) || math.Abs(v) >= exactFloats {
				return nil, fmt.Errorf("the model takes token ids, but x at step %d of sequence %d is %v; store x as integers", t, b, x.Floats[i])
			}
			values[i] = int(v)
		}
	}
	return values, nil
}

func checkNames(m *lstmrt.Model, arrays map[string]array.Array) error {
	unknown := maps.Clone(arrays)
	delete(unknown, X)
	delete(unknown, Lengths)
	if len(unknown) == 0 {
		return nil
	}
	layers, _ := m.StateShapes(1)
	for k := range layers {
		h, c := stateNames(k)
		delete(unknown, h)
		delete(unknown, c)
	}
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("the model has no input named %.40q; it takes x, and optionally lengths, and h_K and c_K for K from 0 to %d",
		slices.Min(slices.Collect(maps.Keys(unknown))), len(layers)-1)
}

func lengths(arrays map[string]array.Array, batch int) ([]int, error) {
	a, ok := arrays[Lengths]
	if !ok {
		return nil, nil
	}
	if !slices.Equal(a.Shape, []int{batch}) {
		return nil, fmt.Errorf("lengths has shape %v, but a batch of %d needs [%[2]d]", a.Shape, batch)
	}
	values, err := a.Integers()
	if err != nil {
		return nil, fmt.Errorf("lengths: %w", err)
	}
	return values, nil
}

func state(m *lstmrt.Model, arrays map[string]array.Array, batch int) (rnn.State, error) {
	var errs []error
	given := false
	take := func(name string, shape []int) []float32 {
		a, ok := arrays[name]
		if ok && !slices.Equal(a.Shape, shape) {
			errs = append(errs, fmt.Errorf("%s has shape %v, but the model needs [directions batch size] = %v", name, a.Shape, shape))
		}
		given = given || ok
		return a.Float32s()
	}
	hShapes, cShapes := m.StateShapes(batch)
	s := make(rnn.State, len(hShapes))
	for k := range s {
		h, c := stateNames(k)
		s[k] = rnn.LayerState{H: take(h, hShapes[k]), C: take(c, cShapes[k])}
	}
	if !given {
		return nil, nil
	}
	return s, errors.Join(errs...)
}

// Output lists y, then the final state.
func Output(m *lstmrt.Model, out *lstmrt.Output) []array.Named {
	return append([]array.Named{Floats(Y, out.Shape, out.Y)}, State(m, out.State, out.Shape[0])...)
}

// State lists h_K and c_K for each layer.
func State(m *lstmrt.Model, s rnn.State, batch int) []array.Named {
	var arrays []array.Named
	hShapes, cShapes := m.StateShapes(batch)
	for k, layer := range s {
		h, c := stateNames(k)
		arrays = append(arrays, Floats(h, hShapes[k], layer.H), Floats(c, cShapes[k], layer.C))
	}
	return arrays
}

// Floats names an array of floats.
func Floats(name string, shape []int, values []float32) array.Named {
	return array.Named{Name: name, Array: array.Array{Shape: shape, Floats: values}}
}
