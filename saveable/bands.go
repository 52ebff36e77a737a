package saveable

import (
	"github.com/lstmrt/lstmrt/internal/cores"
	"github.com/lstmrt/lstmrt/rnn"
)

// ImportFrom is [GateOrder.Import] for a foreign matrix that is not in memory: read fills dst
// with its values from start on. Several goroutines may call it at once.
func (o GateOrder) ImportFrom(portable []float32, hidden int, read func(dst []float32, start int) error) error {
	return cores.Share(len(portable), hidden, func(from, to int) error { return o.importUnits(portable, hidden, from, to, read) })
}

// importUnits takes a band of units at a time, which stays in the cache while it is transposed.
func (o GateOrder) importUnits(portable []float32, hidden, from, to int, read func(dst []float32, start int) error) error {
	const band = 32
	n := len(portable) / (rnn.Gates * hidden)
	size := rnn.Gates * min(band, to-from) * n
	stored, imported := make([]float32, size), make([]float32, size)
	for first := from; first < to; first += band {
		units := min(band, to-first)
		for block := range rnn.Gates {
			if err := read(stored[block*units*n:][:units*n], (block*hidden+first)*n); err != nil {
				return err
			}
		}
		o.Import(imported, stored[:rnn.Gates*units*n], units)
		for run := range rnn.Gates * n {
			copy(portable[run*hidden+first:], imported[run*units:][:units])
		}
	}
	return nil
}
