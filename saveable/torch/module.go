package torch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A module is the tensors of one recurrent module in a state dict.
type module struct {
	file    *tensorfile.File
	prefix  string
	tensors []string
	isCell  bool // its names have no _lK
}

// name is the key of one of a cell's parameters.
func (m *module) name(parameter string, layer, direction int) string {
	if !m.isCell {
		parameter += "_l" + strconv.Itoa(layer) + [...]string{"", "_reverse"}[direction]
	}
	if m.prefix == "" {
		return parameter
	}
	return m.prefix + "." + parameter
}

func (m *module) has(parameter string, layer, direction int) bool {
	_, ok := m.file.Tensor(m.name(parameter, layer, direction))
	return ok
}

// matrix returns the shape of one of the first cell's matrices, or zeros if it has no such matrix.
func (m *module) matrix(parameter string) (rows, columns int) {
	if t, _ := m.file.Tensor(m.name(parameter, 0, 0)); len(t.Shape) == 2 {
		return t.Shape[0], t.Shape[1]
	}
	return 0, 0
}

func (m *module) part() chain.Part {
	part := chain.Part{Name: m.prefix, Tensors: m.tensors, Other: m.other()}
	if part.Other != "" {
		return part
	}
	g := m.geometry()
	if err := cmp.Or(m.checkNames(g), m.checkChildren(), m.checkShapes(g)); err != nil {
		part.Err = fmt.Errorf("%q is no plain nn.LSTM or nn.LSTMCell: %w", m.prefix, err)
		return part
	}
	part.Layers = g.Zeros(cmp.Or(m.prefix, "lstm"))
	part.Load = func() error {
		for k, layer := range part.Layers {
			layer.Name = m.prefix
			for direction := range layer.Cells {
				m.load(&layer.Cells[direction], k, direction)
			}
		}
		return nil
	}
	return part
}

// other names the modules that share the LSTM's tensor names, but have fewer gates.
func (m *module) other() string {
	rows, hidden := m.matrix("weight_hh")
	switch {
	case rows == 0 || m.has("weight_hr", 0, 0):
		return ""
	case rows == 3*hidden:
		return "a GRU"
	case rows == hidden:
		return "a plain RNN"
	}
	return ""
}

// geometry is what the first cell's tensors say, and is not yet checked against the rest.
func (m *module) geometry() rnn.Geometry {
	rows, input := m.matrix("weight_ih")
	projection, _ := m.matrix("weight_hr")
	g := rnn.Geometry{Input: input, Hidden: rows / rnn.Gates, Projection: projection, Layers: 1}
	if !m.isCell {
		g.Bidirectional = m.has("weight_ih", 0, 1)
		for m.has("weight_ih", g.Layers, 0) {
			g.Layers++
		}
	}
	return g
}

// expected lists the tensors that PyTorch gives a module of this geometry.
func (m *module) expected(g rnn.Geometry) []rnn.Tensor {
	var tensors []rnn.Tensor
	rows, biased := rnn.Gates*g.Hidden, m.has("bias_ih", 0, 0) || m.has("bias_hh", 0, 0)
	for k := range g.Layers {
		for direction := range g.Directions() {
			add := func(parameter string, shape ...int) {
				tensors = append(tensors, rnn.Tensor{Name: m.name(parameter, k, direction), Shape: shape})
			}
			add("weight_ih", rows, g.LayerInput(k))
			add("weight_hh", rows, g.Output())
			if biased {
				add("bias_ih", rows)
				add("bias_hh", rows)
			}
			if g.Projection > 0 {
				add("weight_hr", g.Projection, g.Hidden)
			}
		}
	}
	return tensors
}

func (m *module) checkNames(g rnn.Geometry) error {
	known := map[string]bool{}
	for _, t := range m.expected(g) {
		known[t.Name] = true
	}
	if i := slices.IndexFunc(m.tensors, func(name string) bool { return !known[name] }); i >= 0 {
		return fmt.Errorf("tensor %q has no place in it; save the whole state dict, with any pruning, weight dropping or weight normalization removed", m.tensors[i])
	}
	return nil
}

// checkChildren notices a cell of the user's own, such as one with layer
// normalization, by the further weights that lie below its prefix.
func (m *module) checkChildren() error {
	if !m.isCell {
		return nil
	}
	for _, t := range m.file.Below(m.prefix + ".") {
		if _, own := slices.BinarySearch(m.tensors, t.Name); !own && role(t) != rnn.Optimizer {
			return fmt.Errorf("it also holds %q, and only the standard cell is supported", t.Name)
		}
	}
	return nil
}

func (m *module) checkShapes(g rnn.Geometry) error {
	if g.Input == 0 || g.Hidden == 0 {
		return fmt.Errorf("tensor %q is missing, or is no matrix of shape [4*hidden, input]", m.name("weight_ih", 0, 0))
	}
	for _, t := range m.expected(g) {
		if err := m.file.Check(t.Name, t.Shape...); err != nil {
			return err
		}
	}
	return g.Validate()
}

func (m *module) load(c *rnn.Cell, layer, direction int) {
	read := func(parameter string) []float32 { return m.file.Floats(m.name(parameter, layer, direction)) }
	saveable.IFGO.Import(c.Kernel, read("weight_ih"), c.Hidden)
	saveable.IFGO.Import(c.Kernel[c.Input*rnn.Gates*c.Hidden:], read("weight_hh"), c.Hidden)
	if bias := read("bias_ih"); bias != nil {
		c.RecurrentBias = make([]float32, len(bias))
		saveable.IFGO.Import(c.Bias, bias, c.Hidden)
		saveable.IFGO.Import(c.RecurrentBias, read("bias_hh"), c.Hidden)
	} else {
		c.Bias = nil
	}
	if c.Projection != nil {
		saveable.Transpose(c.Projection, read("weight_hr"), c.Output)
	}
}
