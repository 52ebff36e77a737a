// Package saveable converts between the portable form of an LSTM and the layouts
// of other libraries, above all cuDNN's opaque weight buffer. It is pure Go, and
// only moves values, so it serves gradients and optimizer moments as well as weights.
//
// Its subdirectories hold one package for each file format.
package saveable

import "github.com/lstmrt/lstmrt/rnn"

// A GateOrder lists the gates in the order that a library stores their blocks.
type GateOrder [rnn.Gates]int

// IFGO is the gate order of cuDNN, PyTorch and Keras.
var IFGO = GateOrder{rnn.InputGate, rnn.ForgetGate, rnn.CandidateGate, rnn.OutputGate}

// Import copies a foreign matrix [4*hidden, n], whose row blocks are in this
// order, into n rows of a portable kernel, [n, 4*hidden]. A bias is the case n = 1.
func (o GateOrder) Import(portable, foreign []float32, hidden int) {
	n := len(foreign) / (rnn.Gates * hidden)
	for block, gate := range o {
		transpose(portable[gate*hidden:], rnn.Gates*hidden, foreign[block*hidden*n:], n, hidden, n)
	}
}

// Export is the inverse of [GateOrder.Import].
func (o GateOrder) Export(foreign, portable []float32, hidden int) {
	n := len(portable) / (rnn.Gates * hidden)
	for block, gate := range o {
		transpose(foreign[block*hidden*n:], n, portable[gate*hidden:], rnn.Gates*hidden, n, hidden)
	}
}

// Transpose writes the transpose of src, which has the given number of rows, to dst.
func Transpose(dst, src []float32, rows int) {
	cols := len(src) / rows
	transpose(dst, rows, src, cols, rows, cols)
}

// transpose goes through src in bands, so that each cache line of dst is filled at once.
func transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows == 1 && dstStride == 1 || cols == 1 && srcStride == 1 { // a vector, such as a bias or a row of Keras's
		copy(dst[:rows*cols], src)
		return
	}
	const band = 16
	for top := 0; top < rows; top += band {
		height := min(band, rows-top)
		for c := range cols {
			line := dst[c*dstStride+top:][:height]
			for r := range line {
				line[r] = src[(top+r)*srcStride+c]
			}
		}
	}
}
