// Package rnn says what a model is: a [Network] of layers as plain data, its
// [Params] and [State], and the [Backend] interface that runs it.
//
// All numbers are float32, row-major and batch-major.
package rnn

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// MaxRepeated bounds the values that a layer gives for one sequence after a [Repeat],
// since no size of the input limits them.
const MaxRepeated = 1 << 27

// A Network is a chain of layers, each feeding the next.
type Network struct {
	Layers []Layer
}

// A Layer is one link of a [Network]. The kinds are [*Embedding], [*Masking], [*LSTM],
// [*Dense], [*Activate], [*Last], [*Final], [*Repeat], [*Reverse] and [*Merge].
type Layer interface {
	// InputSize is the number of features that the layer reads at each step.
	InputSize() int
	// OutputSize is the number of features that it writes at each step.
	OutputSize() int

	copy() Layer // shares the arrays
}

// Validate reports the first size or setting that is inconsistent. The other
// methods, and all backends, expect a network that passes.
func (n *Network) Validate() error {
	if err := n.validateChain(); err != nil {
		return err
	}
	if len(n.LSTMs()) == 0 {
		return errors.New("the network has no LSTM layer")
	}
	var below Layer
	steps, repeats := true, 1
	for i, layer := range n.Layers {
		if err := checkPlace(layer, below, steps); err != nil {
			return fmt.Errorf("layer %d: %w", i, err)
		}
		below, steps = layer, givesSteps(layer, steps)
		if l, ok := layer.(*Repeat); ok {
			repeats = l.Steps
		} else if !steps {
			repeats = 1
		}
		if layer.OutputSize() > MaxRepeated/repeats {
			return fmt.Errorf("layer %d: %d repeats of %d features exceed the limit of %d values; repeat fewer times", i, repeats, layer.OutputSize(), MaxRepeated)
		}
	}
	return n.Params().checkNames()
}

// checkPlace checks that a layer can follow the one below, whose output may have steps.
func checkPlace(layer, below Layer, steps bool) error {
	switch l := layer.(type) {
	case *Dense, *Activate, *Merge:
		return nil
	case *Repeat:
		if steps {
			return errors.New("a repeat needs a single vector; put last or final before it")
		}
		return nil
	case *Embedding:
		if below != nil {
			return errors.New("an embedding takes token ids, so it must be the first layer")
		}
	case *Final:
		if _, ok := below.(*LSTM); !ok {
			return errors.New("final takes the state of an LSTM, so it must follow one directly")
		}
	case *LSTM:
		if l.Separate && (!bidirectional(l) || !bidirectional(below)) {
			return errors.New("it keeps its directions separate, so it and the layer below must be bidirectional LSTMs")
		}
	}
	if !steps {
		return errors.New("it needs a sequence, but an earlier last or final left a single vector; move that, or repeat the vector")
	}
	return nil
}

func givesSteps(layer Layer, takesSteps bool) bool {
	switch layer.(type) {
	case *Last, *Final:
		return false
	case *Repeat:
		return true
	}
	return takesSteps
}

// ReturnsSequences reports whether the output is [batch, steps, size] rather than [batch, size].
func (n *Network) ReturnsSequences() bool {
	steps := true
	for _, layer := range n.Layers {
		steps = givesSteps(layer, steps)
	}
	return steps
}

// OutputSteps is the number of steps in the output for an input of so many. A single vector counts as one.
func (n *Network) OutputSteps(steps int) int {
	for _, layer := range n.Layers {
		if l, ok := layer.(*Repeat); ok {
			steps = l.Steps
		} else if !givesSteps(layer, true) {
			steps = 1
		}
	}
	return steps
}

// Vocabulary is the number of token ids that the network takes, or 0 if it takes features.
func (n *Network) Vocabulary() int {
	if l, ok := n.Layers[0].(*Embedding); ok {
		return l.Vocabulary
	}
	return 0
}

func (n *Network) validateChain() error {
	if n == nil || len(n.Layers) == 0 {
		return errors.New("the network has no layers")
	}
	for i, layer := range n.Layers {
		if layer == nil || reflect.ValueOf(layer).IsNil() {
			return fmt.Errorf("layer %d is nil", i)
		}
		if err := validateLayer(layer); err != nil {
			return fmt.Errorf("layer %d: %w", i, err)
		}
		if i > 0 && n.Layers[i-1].OutputSize() != layer.InputSize() {
			return fmt.Errorf("layer %d takes %d features, but layer %d gives %d", i, layer.InputSize(), i-1, n.Layers[i-1].OutputSize())
		}
	}
	return nil
}

func bidirectional(layer Layer) bool {
	l, ok := layer.(*LSTM)
	return ok && len(l.Cells) == 2
}

// InputSize is the number of features in each step of the input.
func (n *Network) InputSize() int { return n.Layers[0].InputSize() }

// OutputSize is the number of features in each step of the output.
func (n *Network) OutputSize() int { return n.Layers[len(n.Layers)-1].OutputSize() }

// Widest is the most features that any layer reads or writes at each step.
func (n *Network) Widest() int {
	widest := n.InputSize()
	for _, layer := range n.Layers {
		widest = max(widest, layer.OutputSize())
	}
	return widest
}

// LSTMs lists the recurrent layers, in the order that [State] follows.
func (n *Network) LSTMs() Stack {
	var stack Stack
	for _, layer := range n.Layers {
		if l, ok := layer.(*LSTM); ok {
			stack = append(stack, l)
		}
	}
	return stack
}

// Clone returns a copy that shares no memory with n.
func (n *Network) Clone() *Network {
	c := &Network{Layers: make([]Layer, len(n.Layers))}
	for i, layer := range n.Layers {
		c.Layers[i] = layer.copy()
	}
	for _, s := range c.Params().slots {
		*s.Values = slices.Clone(*s.Values)
	}
	return c
}

// A Stack is a run of LSTM layers, each feeding the next: the unit that a [Backend] compiles.
type Stack []*LSTM

// Validate reports the first size or setting that is inconsistent. A stack may be
// any slice of a network, so its first layer may keep its directions separate.
func (s Stack) Validate() error { return s.Network().validateChain() }

// Clone returns a copy that shares no memory with s.
func (s Stack) Clone() Stack { return s.Network().Clone().LSTMs() }

// Network returns a network of these layers, sharing their memory.
func (s Stack) Network() *Network {
	n := &Network{Layers: make([]Layer, len(s))}
	for i, l := range s {
		n.Layers[i] = l
	}
	return n
}

// InputSize is the number of features in each step of the input.
func (s Stack) InputSize() int { return s[0].InputSize() }

// OutputSize is the number of features in each step of the output.
func (s Stack) OutputSize() int { return s[len(s)-1].OutputSize() }

// FlopsPerStep counts the matrix arithmetic for one step of one sequence.
func (s Stack) FlopsPerStep() int64 {
	var weights int64
	for _, l := range s {
		for i := range l.Cells {
			weights += int64(len(l.Cells[i].Kernel) + len(l.Cells[i].Projection))
		}
	}
	return 2 * weights
}
