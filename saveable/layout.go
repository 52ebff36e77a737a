package saveable

import (
	"fmt"

	"github.com/lstmrt/lstmrt/rnn"
)

// Biases says which bias vectors an opaque buffer holds.
type Biases int

// cuDNN's bias modes. TensorFlow and PyTorch use the first.
const (
	BothBiases Biases = iota
	InputBias
	RecurrentBias
	NoBias
)

// A Layout is the shape of a cuDNN weight buffer for an LSTM with linear input.
// The buffer holds the matrices of every cell, by layer and then direction,
// followed by the biases in the same order, with no padding.
type Layout struct {
	rnn.Geometry
	Biases Biases
}

// A Span is a range of elements in an opaque buffer. It is empty for an absent part.
type Span struct{ Offset, Len int }

func (s Span) of(buffer []float32) []float32 { return buffer[s.Offset:][:s.Len] }

// CellSpans locates the parts of one cell. All but the projection are four equal
// blocks, in the order [IFGO].
type CellSpans struct {
	Input         Span // [4*hidden, input]
	Recurrent     Span // [4*hidden, output]
	Projection    Span // [output, hidden]
	Bias          Span // [4*hidden]
	RecurrentBias Span // [4*hidden]
}

// Validate reports a layout that cuDNN does not have.
func (l Layout) Validate() error {
	if err := l.Geometry.Validate(); err != nil {
		return err
	}
	if l.Projection >= l.Hidden {
		return fmt.Errorf("cuDNN needs a projection narrower than the %d hidden units, not of %d", l.Hidden, l.Projection)
	}
	if l.Biases < BothBiases || l.Biases > NoBias {
		return fmt.Errorf("unknown bias mode %d", l.Biases)
	}
	return nil
}

// Spans locates every cell of a valid layout, at index layer*directions + direction,
// and gives the number of elements in the buffer.
func (l Layout) Spans() (cells []CellSpans, size int) {
	next := func(n int) Span {
		size += n
		return Span{size - n, n}
	}
	units := rnn.Gates * l.Hidden
	cells = make([]CellSpans, l.Layers*l.Directions())
	for i := range cells {
		cells[i].Input = next(units * l.LayerInput(i/l.Directions()))
		cells[i].Recurrent = next(units * l.Output())
		cells[i].Projection = next(l.Projection * l.Hidden)
	}
	for i := range cells {
		if l.Biases == BothBiases || l.Biases == InputBias {
			cells[i].Bias = next(units)
		}
		if l.Biases == BothBiases || l.Biases == RecurrentBias {
			cells[i].RecurrentBias = next(units)
		}
	}
	return cells, size
}

// Size is the number of elements in the buffer of a valid layout.
func (l Layout) Size() int {
	_, size := l.Spans()
	return size
}
