package main

import (
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// layerWeights are a layer's weights as both peers take them.
type layerWeights struct {
	input     []float32   // [directions, 4*hidden, input]
	recurrent []float32   // [directions, 4*hidden, hidden]
	bias      [][]float32 // [4*hidden] for each direction
}

func exportWeights(layer *rnn.LSTM, order saveable.GateOrder) layerWeights {
	var w layerWeights
	for _, cell := range layer.Cells {
		export := func(portable []float32) []float32 {
			foreign := make([]float32, len(portable))
			order.Export(foreign, portable, cell.Hidden)
			return foreign
		}
		split := cell.Input * rnn.Gates * cell.Hidden
		w.input = append(w.input, export(cell.Kernel[:split])...)
		w.recurrent = append(w.recurrent, export(cell.Kernel[split:])...)
		w.bias = append(w.bias, export(cell.TotalBias()))
	}
	return w
}

// swapAxes turns [rows, columns, n] into [columns, rows, n].
func swapAxes(values []float32, rows, columns int) []float32 {
	n := len(values) / (rows * columns)
	swapped := make([]float32, 0, len(values))
	for column := range columns {
		for row := range rows {
			swapped = append(swapped, values[(row*columns+column)*n:][:n]...)
		}
	}
	return swapped
}
