package rnn

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The gates, in the order of their column blocks in a [Cell]'s kernel and biases.
const (
	InputGate = iota
	CandidateGate
	ForgetGate
	OutputGate
	Gates // how many there are
)

// MaxSize bounds a cell's input, hidden and output size.
const MaxSize = 1 << 24

// An LSTM is one recurrent layer. Its output at each step is the h of its
// cells, concatenated.
type LSTM struct {
	// Name is what the file called the stack that this layer belongs to: a
	// TensorFlow scope or a PyTorch prefix. Layers of one stack share it.
	Name string
	// Cells holds the forward direction and, if the layer is bidirectional, the
	// backward one, which starts at each sequence's last valid step and stores
	// its outputs at their input positions. Both have the same sizes.
	Cells []Cell
	// Separate makes each direction read only its own half of the bidirectional
	// layer below: two whole stacks that meet at the top.
	Separate bool
	// ZeroMasked makes the output zero at masked steps. Otherwise each direction
	// repeats its previous output there, which is its h: before its first step that
	// is the initial h, so that a sequence gives the same output in chunks.
	// Backends never see a mask.
	ZeroMasked bool
}

// A Cell is one direction of an [LSTM] in portable form. With σ, g and act its
// Activations, one step is
//
//	zi, zg, zf, zo = [x h]·Kernel + Bias + RecurrentBias
//	c = σ(zf + ForgetBias + pf*c)*c + σ(zi + pi*c)*g(zg)    then CellClip
//	h = σ(zo + po*c) * act(c)                               then Projection, ProjectionClip
//
// Every slice but Kernel may be empty, which leaves its term out.
type Cell struct {
	// Name prefixes the names of the cell's parameters, as in Name + "/kernel".
	Name string
	// Input is the width of x, Hidden that of c, and Output that of h.
	// Output equals Hidden unless there is a Projection.
	Input, Hidden, Output int

	Kernel        []float32 // [Input+Output, 4*Hidden], input rows first, gates i g f o
	Bias          []float32 // [4*Hidden]
	RecurrentBias []float32 // [4*Hidden], the second bias of cuDNN and PyTorch
	Projection    []float32 // [Hidden, Output]

	// The peepholes pi, pf and po, each [Hidden]: all three or none.
	InputPeephole, ForgetPeephole, OutputPeephole []float32

	ForgetBias float32
	// Each clip bounds its value to [-clip, clip]; 0 turns it off. GateClip, which
	// is ONNX's, bounds the arguments of σ and g above, but not that of act.
	CellClip, ProjectionClip, GateClip float32
	Activations                        Activations
}

// InputSize is the number of features that the layer reads at each step.
func (l *LSTM) InputSize() int {
	if l.Separate {
		return len(l.Cells) * l.Cells[0].Input
	}
	return l.Cells[0].Input
}

// OutputSize is the number of features that the layer writes at each step.
func (l *LSTM) OutputSize() int { return len(l.Cells) * l.Cells[0].Output }

// InputOffset is the first of the layer's input features that a direction reads.
func (l *LSTM) InputOffset(direction int) int {
	if l.Separate {
		return direction * l.Cells[0].Input
	}
	return 0
}

// HasPeepholes reports whether the gates see the cell state.
func (c *Cell) HasPeepholes() bool { return len(c.InputPeephole) > 0 }

// TotalBias returns both biases and the forget bias as one new [4*Hidden] vector.
func (c *Cell) TotalBias() []float32 { return c.SumBiases(make([]float32, Gates*c.Hidden)) }

// SumBiases writes [Cell.TotalBias] to total, which must have its length, and returns total.
func (c *Cell) SumBiases(total []float32) []float32 {
	clear(total[copy(total, c.Bias):])
	for i, b := range c.RecurrentBias {
		total[i] += b
	}
	for i := range c.Hidden {
		total[ForgetGate*c.Hidden+i] += c.ForgetBias
	}
	return total
}

// A Slot is a place for one of a cell's arrays, filled or not.
type Slot struct {
	Name   string // the parameter's full name
	Shape  []int
	Values *[]float32
}

// Slots lists every array that the cell can have, named as TensorFlow names them.
func (c *Cell) Slots() []Slot {
	slot := func(suffix string, values *[]float32, shape ...int) Slot {
		return Slot{c.Name + "/" + suffix, shape, values}
	}
	return []Slot{
		slot("kernel", &c.Kernel, c.Input+c.Output, Gates*c.Hidden),
		slot("bias", &c.Bias, Gates*c.Hidden),
		slot("recurrent_bias", &c.RecurrentBias, Gates*c.Hidden),
		slot("w_f_diag", &c.ForgetPeephole, c.Hidden),
		slot("w_i_diag", &c.InputPeephole, c.Hidden),
		slot("w_o_diag", &c.OutputPeephole, c.Hidden),
		slot("projection/kernel", &c.Projection, c.Hidden, c.Output),
	}
}

func (l *LSTM) copy() Layer {
	c := *l
	c.Cells = slices.Clone(l.Cells)
	return &c
}

func (l *LSTM) validate() error {
	if len(l.Cells) != 1 && len(l.Cells) != 2 {
		return fmt.Errorf("LSTM %q has %d cells; it needs one for each direction, so 1 or 2", l.Name, len(l.Cells))
	}
	first := &l.Cells[0]
	for i := range l.Cells {
		c := &l.Cells[i]
		if err := errors.Join(c.validateArrays(), c.validateSettings()); err != nil {
			return fmt.Errorf("cell %q: %w", c.Name, err)
		}
		if c.Input != first.Input || c.Hidden != first.Hidden || c.Output != first.Output {
			return fmt.Errorf("the directions must have equal sizes, but %q has input %d, hidden %d and output %d, and %q has %d, %d and %d",
				first.Name, first.Input, first.Hidden, first.Output, c.Name, c.Input, c.Hidden, c.Output)
		}
	}
	return nil
}

func (c *Cell) validateArrays() error {
	if min(c.Input, c.Hidden, c.Output) < 1 || max(c.Input, c.Hidden, c.Output) > MaxSize {
		return fmt.Errorf("input %d, hidden %d and output %d must each be from 1 to %d", c.Input, c.Hidden, c.Output, MaxSize)
	}
	if err := checkSlots(c.Slots()); err != nil {
		return err
	}
	if len(c.Projection) == 0 && c.Output != c.Hidden {
		return fmt.Errorf("output size %d differs from hidden size %d, which needs a projection", c.Output, c.Hidden)
	}
	if len(c.InputPeephole) != len(c.ForgetPeephole) || len(c.InputPeephole) != len(c.OutputPeephole) {
		return errors.New("only some of the three peepholes are given; give all or none")
	}
	return nil
}

func (c *Cell) validateSettings() error {
	if !finite(c.ForgetBias) {
		return fmt.Errorf("the forget bias is %v; it must be finite", c.ForgetBias)
	}
	for _, clip := range []float32{c.CellClip, c.ProjectionClip, c.GateClip} {
		if !finite(clip) || clip < 0 {
			return fmt.Errorf("a clip is %v; it must be positive and finite, or 0 for none", clip)
		}
	}
	if c.ProjectionClip != 0 && len(c.Projection) == 0 {
		return errors.New("a projection clip needs a projection")
	}
	return c.Activations.validate()
}

func finite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }
