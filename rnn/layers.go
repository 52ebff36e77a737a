package rnn

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// An Embedding turns token ids into features. It can only be the first layer.
type Embedding struct {
	Name             string
	Vocabulary, Size int
	Table            []float32 // [Vocabulary, Size], the parameter Name + "/embeddings"
	MaskZero         bool      // masks the steps whose id is 0, as [Masking] does, but keeps their features
}

// A Masking layer masks the steps whose features all equal Value, in place of any
// earlier mask, and sets their features to zero. An [LSTM] passes over a masked
// step with its state unchanged. The mask lasts until a [Last] or a [Final].
type Masking struct {
	Size  int
	Value float32
}

// A Dense layer computes x·Kernel + Bias, at every step if there are steps.
type Dense struct {
	Name          string
	Input, Output int
	Kernel        []float32 // [Input, Output], the parameter Name + "/kernel"
	Bias          []float32 // [Output] or empty, the parameter Name + "/bias"
}

// An Activate layer applies an [Activation], at every step if there are steps.
type Activate struct {
	Size       int
	Activation Activation
}

// A Last layer keeps each sequence's last step within its length, masked or not.
type Last struct{ Size int }

// A Final layer gives the final h of the [LSTM] right below it, directions
// concatenated. It differs from [Last] in a backward direction.
type Final struct{ Size int }

// A Repeat layer turns the vector from a [Last] or a [Final] into a sequence of
// Steps equal steps, whatever the lengths of the input were.
type Repeat struct{ Size, Steps int }

// A Reverse layer reverses each sequence within its length, and its mask with it.
type Reverse struct{ Size int }

// A Merge layer combines the two halves of its input, such as two directions, into Size features.
type Merge struct {
	Size int
	Mode MergeMode
}

// A MergeMode is a way to combine two values.
type MergeMode string

// The modes of a [Merge].
const (
	Sum     MergeMode = "sum"
	Product MergeMode = "product"
	Average MergeMode = "average"
)

// InputSize is 1: each step is one id.
func (l *Embedding) InputSize() int { return 1 }

// OutputSize implements [Layer].
func (l *Embedding) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Masking) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Masking) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Dense) InputSize() int { return l.Input }

// OutputSize implements [Layer].
func (l *Dense) OutputSize() int { return l.Output }

// InputSize implements [Layer].
func (l *Activate) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Activate) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Last) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Last) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Final) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Final) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Repeat) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Repeat) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Reverse) InputSize() int { return l.Size }

// OutputSize implements [Layer].
func (l *Reverse) OutputSize() int { return l.Size }

// InputSize implements [Layer].
func (l *Merge) InputSize() int { return 2 * l.Size }

// OutputSize implements [Layer].
func (l *Merge) OutputSize() int { return l.Size }

// Kind names a layer's type in lower case, such as "lstm" or "dense".
func Kind(layer Layer) string { return strings.ToLower(reflect.TypeOf(layer).Elem().Name()) }

// Slots lists every array that a layer can have.
func Slots(layer Layer) []Slot {
	switch l := layer.(type) {
	case *LSTM:
		var slots []Slot
		for i := range l.Cells {
			slots = append(slots, l.Cells[i].Slots()...)
		}
		return slots
	case *Embedding:
		return []Slot{{l.Name + "/embeddings", []int{l.Vocabulary, l.Size}, &l.Table}}
	case *Dense:
		return []Slot{{l.Name + "/kernel", []int{l.Input, l.Output}, &l.Kernel}, {l.Name + "/bias", []int{l.Output}, &l.Bias}}
	}
	return nil
}

func (l *Embedding) copy() Layer { return new(*l) }
func (l *Masking) copy() Layer   { return new(*l) }
func (l *Dense) copy() Layer     { return new(*l) }
func (l *Activate) copy() Layer  { return new(*l) }
func (l *Last) copy() Layer      { return new(*l) }
func (l *Final) copy() Layer     { return new(*l) }
func (l *Repeat) copy() Layer    { return new(*l) }
func (l *Reverse) copy() Layer   { return new(*l) }
func (l *Merge) copy() Layer     { return new(*l) }

// validateLayer checks a layer on its own.
func validateLayer(layer Layer) error {
	if l, ok := layer.(*LSTM); ok {
		return l.validate()
	}
	if size := layer.OutputSize(); min(layer.InputSize(), size) < 1 || max(layer.InputSize(), size) > 2*MaxSize {
		return fmt.Errorf("its input size %d and output size %d must each be from 1 to %d", layer.InputSize(), size, 2*MaxSize)
	}
	switch l := layer.(type) {
	case *Masking:
		if !finite(l.Value) {
			return fmt.Errorf("the mask value is %v; it must be finite", l.Value)
		}
	case *Activate:
		return l.Activation.validate()
	case *Repeat:
		if l.Steps < 1 || l.Steps > MaxSize {
			return fmt.Errorf("it repeats %d times; that must be from 1 to %d", l.Steps, MaxSize)
		}
	case *Merge:
		if !slices.Contains([]MergeMode{Sum, Product, Average}, l.Mode) {
			return fmt.Errorf("unknown merge mode %q; use sum, product or average", l.Mode)
		}
	case *Embedding:
		if l.Vocabulary < 1 || l.Vocabulary > MaxWeights {
			return fmt.Errorf("its vocabulary has %d ids; it must have from 1 to %d", l.Vocabulary, MaxWeights)
		}
	}
	return checkSlots(Slots(layer))
}

// checkSlots checks that the first slot is filled, and that all that are have their shape's size.
func checkSlots(slots []Slot) error {
	for i, s := range slots {
		want := int64(1)
		for _, d := range s.Shape {
			want *= int64(d)
		}
		if have := int64(len(*s.Values)); have != want && (have > 0 || i == 0) {
			return fmt.Errorf("%q has %d values, but its shape %v needs %d", s.Name, have, s.Shape, want)
		}
	}
	return nil
}
