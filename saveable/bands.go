package saveable

import "github.com/lstmrt/lstmrt/rnn"

// ImportUnits is [GateOrder.Import] for the units in [from, to) of a foreign matrix that is
// not in memory: read fills dst with its values from start on. It takes a band of units at
// a time, which stays in the cache while it is transposed.
func (o GateOrder) ImportUnits(portable []float32, hidden, from, to int, read func(dst []float32, start int) error) error {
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
