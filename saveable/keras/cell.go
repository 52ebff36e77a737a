package keras

import (
	"cmp"
	"fmt"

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
	read := func(v *variable) []float32 {
		values, failure := v.read()
		err = cmp.Or(err, failure)
		return values
	}
	kernel, recurrent, width := read(w.kernel), read(w.recurrent), rnn.Gates*c.Hidden
	var bias []float32
	if w.bias != nil {
		bias = read(w.bias)
	}
	if len(w.peepholes) > 0 {
		c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = read(w.peepholes[0]), read(w.peepholes[1]), read(w.peepholes[2])
	}
	if err != nil {
		return err
	}
	convert := importRows
	if w.isCuDNN() {
		convert = importCuDNN
		c.RecurrentBias = make([]float32, width)
		importRows(c.RecurrentBias, bias[width:], c.Hidden)
	}
	c.Kernel = make([]float32, len(kernel)+len(recurrent))
	convert(c.Kernel[:len(kernel)], kernel, c.Hidden)
	convert(c.Kernel[len(kernel):], recurrent, c.Hidden)
	if bias != nil {
		c.Bias = make([]float32, width)
		importRows(c.Bias, bias[:width], c.Hidden)
	}
	return nil
}

// importRows reorders the gates in each row, which is laid out as a bias is.
func importRows(portable, keras []float32, hidden int) {
	width := rnn.Gates * hidden
	for at := 0; at < len(keras); at += width {
		saveable.IFGO.Import(portable[at:][:width], keras[at:][:width], hidden)
	}
}

// importCuDNN converts a CuDNNLSTM's kernel, in which each gate's columns, read
// row by row, are cuDNN's [hidden, rows] matrix. It overwrites the kernel.
func importCuDNN(portable, kernel []float32, hidden int) {
	rows := len(kernel) / (rnn.Gates * hidden)
	for gate := range rnn.Gates {
		for row := range rows {
			copy(portable[(gate*rows+row)*hidden:][:hidden], kernel[(row*rnn.Gates+gate)*hidden:])
		}
	}
	copy(kernel, portable)
	saveable.IFGO.Import(portable, kernel, hidden)
}
