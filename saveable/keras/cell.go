package keras

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// cellWeights are the variables of one recurrent cell, of any kind.
type cellWeights struct {
	kernel, recurrent *variable
	bias              *variable   // or nil
	peepholes         []*variable // of the input, forget and output gates, or none
}

const peepholeCount = 3

// splitCells returns nil unless the variables are cells: each two matrices and then its vectors.
func splitCells(variables []*variable) (cells []cellWeights) {
	for len(variables) > 0 {
		if len(variables) < 2 || !variables[0].isMatrix() || !variables[1].isMatrix() {
			return nil
		}
		w, end := cellWeights{kernel: variables[0], recurrent: variables[1]}, 2
		for end < len(variables) && len(variables[end].Shape) == 1 {
			end++
		}
		if w.peepholes = variables[2:end]; len(w.peepholes)%peepholeCount == 1 {
			w.bias, w.peepholes = w.peepholes[0], w.peepholes[1:]
		}
		if cells, variables = append(cells, w), variables[end:]; !w.isLSTM() {
			return nil
		}
	}
	return cells
}

func (w cellWeights) input() int  { return w.kernel.Shape[0] }
func (w cellWeights) hidden() int { return w.recurrent.Shape[0] }

func (w cellWeights) isLSTM() bool {
	for _, p := range w.peepholes {
		if len(w.peepholes) != peepholeCount || !p.is(w.hidden()) {
			return false
		}
	}
	width := rnn.Gates * w.hidden()
	return w.kernel.is(w.input(), width) && w.recurrent.is(w.hidden(), width) && (w.bias == nil || w.bias.is(width) || w.isCuDNN())
}

// isCuDNN goes by the two biases, as Keras does when it loads such weights into an LSTM.
func (w cellWeights) isCuDNN() bool { return w.bias != nil && w.bias.is(2*rnn.Gates*w.hidden()) }

// newStack returns the layers that the cells make, forward ones first, and the function that loads their weights.
func newStack(name string, cells []cellWeights, directions int) (rnn.Stack, func() error, error) {
	if len(cells) == 0 || len(cells)%directions != 0 {
		return nil, nil, fmt.Errorf("%d cells do not make %d equal directions", len(cells), directions)
	}
	stack := make(rnn.Stack, len(cells)/directions)
	for depth := range stack {
		l := &rnn.LSTM{Name: name, Separate: depth > 0 && directions == 2}
		for d := range directions {
			w := cells[d*len(stack)+depth]
			c := rnn.Cell{Name: name, Input: w.input(), Hidden: w.hidden(), Output: w.hidden()}
			if directions == 2 {
				c.Name += [...]string{"/forward", "/backward"}[d]
			}
			if len(stack) > 1 {
				c.Name += fmt.Sprintf("/cell_%d", depth)
			}
			if l.Cells = append(l.Cells, c); c.Hidden != l.Cells[0].Hidden {
				return nil, nil, fmt.Errorf("its backward_layer has %d units and its forward one %d; they must be equal", c.Hidden, l.Cells[0].Hidden)
			}
		}
		stack[depth] = l
	}
	return stack, func() error {
		for i, w := range cells {
			if err := w.load(&stack[i%len(stack)].Cells[i/len(stack)]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (w cellWeights) load(c *rnn.Cell) (err error) {
	read := func(variables ...*variable) []float32 {
		values, failure := readValues(variables...)
		err = cmp.Or(err, failure)
		return values
	}
	if c.Kernel = read(w.kernel, w.recurrent); w.bias != nil {
		c.Bias = read(w.bias)
	}
	if len(w.peepholes) > 0 {
		c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = read(w.peepholes[0]), read(w.peepholes[1]), read(w.peepholes[2])
	}
	if err != nil {
		return err
	}
	importRows(c.Bias, c.Hidden)
	if !w.isCuDNN() {
		importRows(c.Kernel, c.Hidden)
		return nil
	}
	width := rnn.Gates * c.Hidden
	c.Bias, c.RecurrentBias = c.Bias[:width:width], c.Bias[width:]
	importCuDNN(c.Kernel[:c.Input*width], c.Hidden)
	importCuDNN(c.Kernel[c.Input*width:], c.Hidden)
	return nil
}

// importRows reorders, in place, the gates in each row, which is laid out as a bias is.
func importRows(rows []float32, hidden int) {
	keras := make([]float32, rnn.Gates*hidden)
	for row := range slices.Chunk(rows, len(keras)) {
		copy(keras, row)
		saveable.IFGO.Import(row, keras, hidden)
	}
}

// importCuDNN converts a CuDNNLSTM's kernel in place. Each gate's columns, read
// row by row, are cuDNN's [hidden, rows] matrix.
func importCuDNN(kernel []float32, hidden int) {
	rows, matrices := len(kernel)/(rnn.Gates*hidden), make([]float32, len(kernel))
	for gate := range rnn.Gates {
		for row := range rows {
			copy(matrices[(gate*rows+row)*hidden:][:hidden], kernel[(row*rnn.Gates+gate)*hidden:])
		}
	}
	saveable.IFGO.Import(kernel, matrices, hidden)
}
