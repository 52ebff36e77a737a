//go:build cuda && cgo && linux

package cudnn

import (
	"fmt"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// verifyLayout asks cuDNN where it keeps each matrix and bias. The layout is not
// documented, so another version or card could differ from what saveable writes.
func verifyLayout(lstm cuda.LSTM, layout saveable.Layout, weights cuda.Memory) error {
	const mismatch = "cuDNN's weight layout is not the known one (%s); use cuDNN 9.10.2, or the cpu backend"
	cells, want := layout.Spans()
	size, err := lstm.WeightSize()
	if err != nil {
		return err
	}
	if size != want {
		return fmt.Errorf(mismatch, fmt.Sprintf("it has %d values, not %d", size, want))
	}
	for cell, spans := range cells {
		for part, want := range blocksOf(spans, layout.Hidden) {
			got, err := lstm.Locate(weights, cell, part)
			if err != nil {
				return err
			}
			if got != want {
				return fmt.Errorf(mismatch, fmt.Sprintf("part %d of cell %d has the offsets and sizes %v, not %v", part, cell, got, want))
			}
		}
	}
	return nil
}

// blocksOf lists the matrix and the bias of each part of a cell, as cuDNN numbers them.
func blocksOf(at saveable.CellSpans, hidden int) [][2]cuda.Block {
	gateBlock := func(s saveable.Span, gate int) cuda.Block {
		n := s.Len / rnn.Gates
		if n == 0 {
			return cuda.Block{}
		}
		return cuda.Block{Offset: s.Offset + gate*n, Rows: hidden, Columns: n / hidden}
	}
	var blocks [][2]cuda.Block
	for _, side := range [][2]saveable.Span{{at.Input, at.Bias}, {at.Recurrent, at.RecurrentBias}} {
		for gate := range rnn.Gates {
			blocks = append(blocks, [2]cuda.Block{gateBlock(side[0], gate), gateBlock(side[1], gate)})
		}
	}
	if at.Projection.Len > 0 {
		blocks = append(blocks, [2]cuda.Block{{Offset: at.Projection.Offset, Rows: at.Projection.Len / hidden, Columns: hidden}})
	}
	return blocks
}
