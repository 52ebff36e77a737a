package tf

import (
	"slices"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// joinBuffer gives loaded canonical layers what only their cuDNN buffer has: the two biases
// apart, which is how they are trained. A buffer that disagrees with them is left out.
func (r *reader) joinBuffer(layers rnn.Stack, t *bundle.Tensor) error {
	layout := saveable.LayoutOf(layers)
	if layout.Layers != len(layers) || !t.IsFloat() || !t.IsWhole() || layout.Validate() != nil || layout.Size() != t.Len {
		return r.store.Verify(t)
	}
	buffer, err := r.store.Read(t)
	if err != nil {
		return err
	}
	// Moments exist in the opaque form alone.
	if _, moments := r.store.(*slotStore); moments {
		return loadBuffer(layers, layout, buffer)
	}
	spans, _ := layout.Spans()
	var cells []*rnn.Cell
	var split []rnn.Cell
	for i, at := range spans {
		canonical := &layers[i/layout.Directions()].Cells[i%layout.Directions()]
		c := rnn.Cell{Hidden: layout.Hidden}
		c.Bias, c.RecurrentBias = at.Biases(buffer, layout.Hidden)
		cells, split = append(cells, canonical), append(split, c)
	}
	const rounding = 1e-6 // of a sum that was taken in float64
	if slices.EqualFunc(cells, split, func(canonical *rnn.Cell, c rnn.Cell) bool {
		return rnn.Distance(canonical.Bias, c.TotalBias()) <= rounding
	}) {
		for i, c := range cells {
			c.Bias, c.RecurrentBias = split[i].Bias, split[i].RecurrentBias
		}
	}
	return nil
}

// loadBuffer fills layers, which keep their names, from a cuDNN buffer.
func loadBuffer(layers rnn.Stack, layout saveable.Layout, buffer []float32) error {
	loaded, err := saveable.FromOpaque(layout, "", buffer)
	for k, l := range loaded {
		for i, c := range l.Cells {
			c.Name = layers[k].Cells[i].Name
			layers[k].Cells[i] = c
		}
	}
	return err
}
