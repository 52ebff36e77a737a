package saveable

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// FromOpaque converts a cuDNN buffer to portable layers, named as by
// [rnn.Geometry.Zeros]. [ToOpaque] gives the same bits back.
func FromOpaque(layout Layout, name string, opaque []float32) (rnn.Stack, error) {
	if err := layout.Validate(); err != nil {
		return nil, err
	}
	spans, size := layout.Spans()
	if len(opaque) != size {
		return nil, fmt.Errorf("the opaque buffer has %d values, but input size %d, hidden size %d, %d layer(s) and %d direction(s) need %d",
			len(opaque), layout.Input, layout.Hidden, layout.Layers, layout.Directions(), size)
	}
	stack := layout.Zeros(name)
	for i, at := range spans {
		c := &stack[i/layout.Directions()].Cells[i%layout.Directions()]
		inputRows := at.Input.Len
		IFGO.Import(c.Kernel[:inputRows], at.Input.of(opaque), c.Hidden)
		IFGO.Import(c.Kernel[inputRows:], at.Recurrent.of(opaque), c.Hidden)
		Transpose(c.Projection, at.Projection.of(opaque), c.Output)
		c.Bias, c.RecurrentBias = at.Biases(opaque, c.Hidden)
	}
	return stack, nil
}

// Biases returns a cell's two biases in portable form. Each is nil if the buffer lacks it.
func (at CellSpans) Biases(opaque []float32, hidden int) (bias, recurrentBias []float32) {
	return importBias(at.Bias.of(opaque), hidden), importBias(at.RecurrentBias.of(opaque), hidden)
}

func importBias(foreign []float32, hidden int) []float32 {
	if len(foreign) == 0 {
		return nil
	}
	bias := make([]float32, len(foreign))
	IFGO.Import(bias, foreign, hidden)
	return bias
}

// ToOpaque converts portable layers to a cuDNN buffer that computes the same.
// cuDNN has no forget bias, and some layouts only one bias, so these are added to
// a bias that it has. Directions kept separate get zero weights for the other half.
func ToOpaque(layout Layout, stack rnn.Stack) ([]float32, error) {
	if err := checkFit(layout, stack); err != nil {
		return nil, err
	}
	spans, size := layout.Spans()
	opaque := make([]float32, size)
	for i, at := range spans {
		l, direction := stack[i/layout.Directions()], i%layout.Directions()
		c := &l.Cells[direction]
		units := rnn.Gates * c.Hidden
		input := WideKernel(l, direction)[:at.Input.Len]
		IFGO.Export(at.Input.of(opaque), input, c.Hidden)
		IFGO.Export(at.Recurrent.of(opaque), c.Kernel[c.Input*units:], c.Hidden)
		Transpose(at.Projection.of(opaque), c.Projection, c.Hidden)
		if err := exportBiases(at.Bias.of(opaque), at.RecurrentBias.of(opaque), c); err != nil {
			return nil, err
		}
	}
	return opaque, nil
}

// WideKernel returns a direction's kernel for the layer's whole input. If the directions
// are kept separate, that is a copy with zero rows for the other half.
func WideKernel(l *rnn.LSTM, direction int) []float32 {
	c := &l.Cells[direction]
	if !l.Separate {
		return c.Kernel
	}
	units := rnn.Gates * c.Hidden
	wide := make([]float32, (l.InputSize()+c.Output)*units)
	copy(wide[l.InputOffset(direction)*units:], c.Kernel[:c.Input*units])
	copy(wide[l.InputSize()*units:], c.Kernel[c.Input*units:])
	return wide
}

func exportBiases(first, second []float32, c *rnn.Cell) error {
	// Adding zero would turn -0 into 0, so biases that have a place are only moved.
	fits := len(c.Bias) <= len(first) && len(c.RecurrentBias) <= len(second) && c.ForgetBias == 0
	switch {
	case fits:
		exportBias(first, c.Bias, c.Hidden)
		exportBias(second, c.RecurrentBias, c.Hidden)
	case len(first) > 0:
		exportBias(first, c.TotalBias(), c.Hidden)
	case len(second) > 0:
		exportBias(second, c.TotalBias(), c.Hidden)
	case slices.ContainsFunc(c.TotalBias(), func(b float32) bool { return b != 0 }):
		return fmt.Errorf("cell %q has a bias, and the layout has no place for one", c.Name)
	}
	return nil
}

func exportBias(foreign, bias []float32, hidden int) {
	if len(bias) > 0 {
		IFGO.Export(foreign, bias, hidden)
	}
}

// Inexpressible names the feature of a cell that cuDNN's LSTM lacks, or returns "".
func Inexpressible(c *rnn.Cell) string {
	switch {
	case c.HasPeepholes():
		return "peepholes"
	case !c.Activations.Standard():
		return "the activations " + c.Activations.String()
	case cmp.Or(c.CellClip, c.ProjectionClip, c.GateClip) != 0:
		return "clipping"
	case len(c.Projection) > 0 && c.Output >= c.Hidden:
		return "a projection that is no narrower than its hidden size"
	}
	return ""
}

// LayoutOf returns the layout, with both biases, of the longest run of layers at
// the bottom of a valid stack that one buffer can hold.
func LayoutOf(stack rnn.Stack) Layout {
	g := layerGeometry(stack[0])
	for _, l := range stack[1:] {
		next := layerGeometry(l)
		if next.Input, next.Layers = g.Input, g.Layers; next != g {
			break
		}
		g.Layers++
	}
	return Layout{Geometry: g}
}

func layerGeometry(l *rnn.LSTM) rnn.Geometry {
	c := &l.Cells[0]
	return rnn.Geometry{Input: l.InputSize(), Hidden: c.Hidden, Layers: 1, Projection: len(c.Projection) / c.Hidden, Bidirectional: len(l.Cells) == 2}
}

func checkFit(layout Layout, stack rnn.Stack) error {
	if err := stack.Validate(); err != nil {
		return err
	}
	for _, l := range stack {
		for i := range l.Cells {
			if feature := Inexpressible(&l.Cells[i]); feature != "" {
				return fmt.Errorf("cell %q has %s, which a cuDNN buffer cannot express", l.Cells[i].Name, feature)
			}
		}
	}
	if have := LayoutOf(stack); have.Geometry != layout.Geometry || have.Layers != len(stack) {
		return fmt.Errorf("the %d layers, which begin as %+v, do not fit the layout %+v", len(stack), have.Geometry, layout.Geometry)
	}
	return layout.Validate()
}
