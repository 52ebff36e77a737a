package train

import (
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A mask tells from the data alone which steps of a network's output are masked. As in
// Keras, their targets are padding. The zero value masks nothing.
type mask struct {
	ids      []bool       // by token id
	features *rnn.Masking // of the input
	reversed bool
}

func maskOf(net *rnn.Network) (m mask) {
	var embedding *rnn.Embedding // while its rows are what flows
	input, reversed := true, false
	for _, layer := range net.Layers {
		switch l := layer.(type) {
		case *rnn.Reverse:
			reversed = !reversed
			continue
		case *rnn.Last, *rnn.Final:
			return mask{}
		case *rnn.Embedding:
			if embedding, input = l, false; l.MaskZero {
				m.ids = []bool{true}
			}
			continue
		case *rnn.Masking:
			if m = (mask{}); input {
				m.features = l
			} else if embedding != nil {
				for row := range slices.Chunk(embedding.Table, embedding.Size) {
					m.ids = append(m.ids, masks(l, row))
				}
			}
		}
		embedding, input = nil, false
	}
	m.reversed = reversed
	return m
}

func masks(l *rnn.Masking, features []float32) bool {
	return !slices.ContainsFunc(features, func(v float32) bool { return v != l.Value })
}

// masked takes a step of the output, within the sequence's length.
func (d *dataset) masked(sequence, step int) bool {
	m := &d.mask
	if m.reversed {
		step = d.length(sequence) - 1 - step
	}
	at := sequence*d.Steps + step
	if m.features != nil {
		return masks(m.features, d.X[at*d.input:][:d.input])
	}
	return m.ids != nil && d.IDs[at] < len(m.ids) && m.ids[d.IDs[at]]
}

// end is a sequence's length, less the masked steps with which its output ends.
func (d *dataset) end(sequence int) int {
	end := d.length(sequence)
	for end > 0 && d.masked(sequence, end-1) {
		end--
	}
	return end
}

// scores reports whether any of a range of sequences has a target that counts.
func (d *dataset) scores(from, to int) bool {
	for sequence := from; sequence < to; sequence++ {
		if d.end(sequence) > 0 {
			return true
		}
	}
	return false
}
