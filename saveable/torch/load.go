package torch

import (
	"fmt"

	"github.com/lstmrt/lstmrt/internal/cores"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// load fills the outline of a checked module.
func (m *module) load(stack rnn.Stack) error {
	for k, layer := range stack {
		for direction := range layer.Cells {
			if err := m.loadCell(&layer.Cells[direction], k, direction); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *module) loadCell(c *rnn.Cell, layer, direction int) (err error) {
	rows := rnn.Gates * c.Hidden
	if c.Kernel, err = m.file.allocate((c.Input + c.Output) * rows); err != nil {
		return err
	}
	gates := func(dst []float32, parameter string) {
		if err == nil {
			err = m.file.readGates(dst, m.name(parameter, layer, direction), c.Hidden)
		}
	}
	gates(c.Kernel[:c.Input*rows], "weight_ih")
	gates(c.Kernel[c.Input*rows:], "weight_hh")
	if m.has("bias_ih", layer, direction) {
		c.Bias, c.RecurrentBias = make([]float32, rows), make([]float32, rows)
		gates(c.Bias, "bias_ih")
		gates(c.RecurrentBias, "bias_hh")
	}
	if err != nil || !m.has("weight_hr", layer, direction) {
		return err
	}
	stored, err := m.file.read(m.name("weight_hr", layer, direction))
	if err == nil {
		c.Projection = transposed(stored, c.Output)
	}
	return err
}

// allocate bounds what views can make of a small file, by repeating its values.
func (w *weights) allocate(size int) ([]float32, error) {
	if w.budget -= int64(size); w.budget < 0 {
		return nil, errExpansion
	}
	return make([]float32, size), nil
}

// read returns the values of a checked tensor.
func (w *weights) read(name string) ([]float32, error) {
	values, err := w.allocate(w.tensor(name).size())
	if len(values) == 0 {
		return nil, err
	}
	return values, w.with(name, func(read source) error {
		return cores.Share(len(values), len(values), func(from, to int) error { return read(values[from:to], from) })
	})
}

// readGates imports a checked tensor [4*hidden, n].
func (w *weights) readGates(portable []float32, name string, hidden int) error {
	return w.with(name, func(read source) error { return saveable.IFGO.ImportFrom(portable, hidden, read) })
}

// with opens a tensor for a function that reads it.
func (w *weights) with(name string, do func(read source) error) error {
	read, err := w.tensor(name).open()
	if err == nil {
		err = do(read)
	}
	if err != nil {
		return damaged(fmt.Errorf("tensor %q: %w", name, err))
	}
	return nil
}
