package torch

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"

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
	return values, w.share(name, len(values), func(read source, from, to int) error { return read(values[from:to], from) })
}

// readGates imports a checked tensor [4*hidden, n].
func (w *weights) readGates(portable []float32, name string, hidden int) error {
	return w.share(name, hidden, func(read source, from, to int) error {
		return saveable.IFGO.ImportUnits(portable, hidden, from, to, read)
	})
}

// share opens a tensor and, if it is large, divides the range from 0 to n among the cores.
func (w *weights) share(name string, n int, do func(read source, from, to int) error) error {
	const valuesPerCore = 1 << 18
	t := w.tensor(name)
	read, err := t.open()
	if err == nil {
		errs := make([]error, min(1+t.size()/valuesPerCore, runtime.GOMAXPROCS(0)))
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() { errs[i] = do(read, i*n/len(errs), (i+1)*n/len(errs)) })
		}
		group.Wait()
		err = cmp.Or(errs...)
	}
	if err != nil {
		return damaged(fmt.Errorf("tensor %q: %w", name, err))
	}
	return nil
}
