package keras

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// exportDirection returns an LSTM, or an RNN for a stack of cells, and the function that stores its weights.
func exportDirection(stack rnn.Stack, direction int, name string, backwards bool, settings object) (object, func(*hdf5.Group), error) {
	var cells []exportedCell
	var entries []any
	for depth, l := range stack {
		cell, err := exportCell(&l.Cells[direction])
		if err != nil {
			return nil, nil, fmt.Errorf("the cell %q has %w", l.Cells[direction].Name, err)
		}
		cell.config["name"] = groupName("lstm_cell", depth)
		cells, entries = append(cells, cell), append(entries, entry("LSTMCell", cell.config))
	}
	class, config := "LSTM", cells[0].config
	if len(cells) > 1 {
		class, config = "RNN", object{"cell": entry("StackedRNNCells", object{"cells": entries})}
	}
	maps.Copy(config, settings)
	config["name"], config["go_backwards"] = name, backwards
	return entry(class, config), func(group *hdf5.Group) {
		for depth, cell := range cells {
			owner := group.Group("cell")
			if len(cells) > 1 {
				owner = owner.Group("cells/" + groupName("lstm_cell", depth))
			}
			putVariables(owner, cell.width, cell.matrices, cell.bias)
		}
	}, nil
}

type exportedCell struct {
	config   object
	width    int
	matrices [][]float32
	bias     []float32
}

func exportCell(c *rnn.Cell) (exportedCell, error) {
	a := c.Activations.Resolved()
	switch {
	case len(c.Projection) > 0:
		return exportedCell{}, errors.New("a projection, which Keras's LSTM has not")
	case c.HasPeepholes():
		return exportedCell{}, errors.New("peepholes, which Keras's LSTM has not")
	case c.CellClip != 0 || c.GateClip != 0:
		return exportedCell{}, errors.New("a clip, which Keras's LSTM has not")
	case a.Candidate != a.Output || needsRescaling(a.Output):
		return exportedCell{}, fmt.Errorf("the activations %v, while Keras 3 has one function of its own for both the candidate and the output", a)
	}
	width := rnn.Gates * c.Hidden
	kernel, bias := exportRows(c.Kernel, c.Hidden), exportRows(c.TotalBias(), c.Hidden)
	if needsRescaling(a.Gate) {
		for block, gate := range saveable.IFGO {
			if gate != rnn.CandidateGate {
				rescale(a.Gate, kernel, bias, block*c.Hidden, (block+1)*c.Hidden)
			}
		}
		a.Gate = hardSigmoid3
	}
	if len(c.Bias)+len(c.RecurrentBias) == 0 && !slices.ContainsFunc(bias, func(b float32) bool { return b != 0 }) {
		bias = nil
	}
	return exportedCell{
		config: object{
			"units": c.Hidden, "use_bias": bias != nil,
			"activation": activationName(a.Output), "recurrent_activation": activationName(a.Gate),
		},
		width: width, matrices: [][]float32{kernel[:c.Input*width], kernel[c.Input*width:]}, bias: bias,
	}, nil
}

// exportRows is the inverse of importRows.
func exportRows(portable []float32, hidden int) []float32 {
	keras, width := make([]float32, len(portable)), rnn.Gates*hidden
	for at := 0; at < len(keras); at += width {
		saveable.IFGO.Export(keras[at:][:width], portable[at:][:width], hidden)
	}
	return keras
}

// rescale changes the weights of some columns so that Keras 3's hard sigmoid gives what another one would.
func rescale(a rnn.Activation, kernel, bias []float32, from, to int) {
	scale := float64(a.Alpha) * 6
	for column := from; column < to; column++ {
		bias[column] = float32(float64(bias[column])*scale + (float64(a.Beta)-0.5)*6)
	}
	for row := range slices.Chunk(kernel, len(bias)) {
		for column := from; column < to; column++ {
			row[column] = float32(float64(row[column]) * scale)
		}
	}
}

func needsRescaling(a rnn.Activation) bool { return a.Function == rnn.HardSigmoid && a != hardSigmoid3 }
