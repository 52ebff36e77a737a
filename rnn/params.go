package rnn

import (
	"fmt"
	"slices"
)

// Params is a view of a network's weights as an ordered collection of named
// arrays. Getters return copies. Setters write into the network, after checking
// everything; a model already compiled from it keeps its own weights.
type Params struct {
	slots []Slot
}

// Params returns the network's parameters: by layer, then direction, then in the order of [Cell.Slots].
func (n *Network) Params() Params {
	var p Params
	for _, layer := range n.Layers {
		for _, s := range Slots(layer) {
			if len(*s.Values) > 0 {
				p.slots = append(p.slots, s)
			}
		}
	}
	return p
}

// Len is the number of arrays.
func (p Params) Len() int { return len(p.slots) }

// Size is the number of elements in all the arrays together.
func (p Params) Size() int {
	size := 0
	for _, s := range p.slots {
		size += len(*s.Values)
	}
	return size
}

// Names returns each array's name.
func (p Params) Names() []string {
	return collect(p, func(s Slot) string { return s.Name })
}

// Shapes returns each array's shape.
func (p Params) Shapes() [][]int {
	return collect(p, func(s Slot) []int { return slices.Clone(s.Shape) })
}

// Values returns each array's elements, row-major.
func (p Params) Values() [][]float32 {
	return collect(p, func(s Slot) []float32 { return slices.Clone(*s.Values) })
}

// Flat returns all elements as one vector, array after array.
func (p Params) Flat() []float32 {
	return slices.Concat(collect(p, func(s Slot) []float32 { return *s.Values })...)
}

// SetValues is the inverse of [Params.Values].
func (p Params) SetValues(values [][]float32) error {
	if len(values) != p.Len() {
		return fmt.Errorf("got %d arrays, but the network has %d", len(values), p.Len())
	}
	for i, s := range p.slots {
		if len(values[i]) != len(*s.Values) {
			return fmt.Errorf("got %d values for %q, but its shape %v needs %d", len(values[i]), s.Name, s.Shape, len(*s.Values))
		}
	}
	for i, s := range p.slots {
		copy(*s.Values, values[i])
	}
	return nil
}

// SetFlat is the inverse of [Params.Flat].
func (p Params) SetFlat(flat []float32) error {
	if len(flat) != p.Size() {
		return fmt.Errorf("got %d values, but the network has %d", len(flat), p.Size())
	}
	for _, s := range p.slots {
		flat = flat[copy(*s.Values, flat):]
	}
	return nil
}

func (p Params) checkNames() error {
	seen := make(map[string]bool, p.Len())
	for _, s := range p.slots {
		if seen[s.Name] {
			return fmt.Errorf("two parameters are named %q; give each layer and cell a name of its own", s.Name)
		}
		seen[s.Name] = true
	}
	return nil
}

func collect[T any](p Params, get func(Slot) T) []T {
	out := make([]T, len(p.slots))
	for i, s := range p.slots {
		out[i] = get(s)
	}
	return out
}
