package torch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/pickle"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A module is the tensors of one recurrent module in a state dict.
type module struct {
	file    *weights
	prefix  string
	tensors []string
	isCell  bool // its names have no _lK
}

// cellSuffix ends the cell's name in a network that came from an nn.LSTMCell.
const cellSuffix = "/nn.LSTMCell"

// recurrentName splits a recurrent module's tensor into its prefix and the rest. It also
// matches the forms that pruning, weight normalization and quantization leave.
var recurrentName = regexp.MustCompile(`(?s)^(?:(.*?)\.)??((?:parametrizations\.)?(?:weight_(?:ih|hh|hr)|bias_(?:ih|hh))(?:[_.].*)?|` +
	`(?:_all_weight_values|_packed_weight_(?:ih|hh)|layers\.\d+\.layer_[fb]w\.cell)\..*)$`)

// modules groups the tensors of recurrent modules by prefix.
func (w *weights) modules() []*module {
	var all []*module
	byPrefix := map[string]*module{}
	for _, t := range w.listed {
		match := recurrentName.FindStringSubmatch(t.name)
		if match == nil {
			continue
		}
		m := byPrefix[match[1]]
		if m == nil {
			m = &module{file: w, prefix: match[1]}
			byPrefix[m.prefix], all = m, append(all, m)
		}
		m.tensors = append(m.tensors, t.name)
		m.isCell = m.isCell || !strings.Contains(match[2], "_l")
	}
	for _, m := range all {
		slices.Sort(m.tensors)
	}
	return all
}

// name is the key of one of a cell's parameters.
func (m *module) name(parameter string, layer, direction int) string {
	if !m.isCell {
		parameter += "_l" + strconv.Itoa(layer) + [...]string{"", "_reverse"}[direction]
	}
	return join(m.prefix, parameter)
}

func (m *module) has(parameter string, layer, direction int) bool {
	return m.file.tensor(m.name(parameter, layer, direction)) != nil
}

// matrix returns the shape of one of the first cell's matrices, or zeros if it has no such matrix.
func (m *module) matrix(parameter string) (rows, columns int) {
	if t := m.file.tensor(m.name(parameter, 0, 0)); t != nil && len(t.shape) == 2 {
		return t.shape[0], t.shape[1]
	}
	return 0, 0
}

func (m *module) part() chain.Part {
	part := chain.Part{Name: m.prefix, Tensors: m.tensors, Other: m.other()}
	if part.Other != "" {
		return part
	}
	g := m.geometry()
	if err := cmp.Or(m.checkNames(g), m.checkNeighbours(), m.checkClass(), m.checkShapes(g)); err != nil {
		part.Err = fmt.Errorf("the module %q is no plain nn.LSTM or nn.LSTMCell: %w", m.prefix, err)
		return part
	}
	part.Layers = m.outline(g)
	part.Load = func() error { return m.load(part.Layers) }
	return part
}

// outline returns the module's layers, with no memory for their weights.
func (m *module) outline(g rnn.Geometry) rnn.Stack {
	name := cmp.Or(m.prefix, "lstm")
	stack := rnn.Geometry{Layers: g.Layers, Bidirectional: g.Bidirectional}.Zeros(name)
	for k, layer := range stack {
		layer.Name = m.prefix
		for i, c := range layer.Cells {
			layer.Cells[i] = rnn.Cell{Name: c.Name, Input: g.LayerInput(k), Hidden: g.Hidden, Output: g.Output()}
		}
	}
	if m.isCell {
		stack[0].Cells[0].Name = name + cellSuffix
	}
	return stack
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
		return foreignTensor(m.tensors[i])
	}
	return nil
}

// alterations recognises the tensors that PyTorch's utilities put in place of a parameter.
var alterations = []struct {
	name         *regexp.Regexp
	what, remedy string
}{
	{regexp.MustCompile(`(^|\.)parametrizations\.`), "a parametrization, such as weight_norm", "call torch.nn.utils.parametrize.remove_parametrizations before saving"},
	{regexp.MustCompile(`_all_weight_values|_packed_|\.layer_[fb]w\.|fake_quant`), "quantization", "save the model before it is quantized"},
	{regexp.MustCompile(`_(orig|u)$`), "pruning or spectral_norm", "call torch.nn.utils.prune.remove or remove_spectral_norm before saving"},
	{regexp.MustCompile(`_mask$`), "pruning", "call torch.nn.utils.prune.remove before saving"},
	{regexp.MustCompile(`_[gv]$`), "weight_norm", "call torch.nn.utils.remove_weight_norm before saving"},
	{regexp.MustCompile(`_raw$`), "weight dropping", "store each _raw tensor under the LSTM's own name for it"},
}

// foreignTensor is the error for a tensor that the standard module does not have.
func foreignTensor(name string) error {
	for _, a := range alterations {
		if a.name.MatchString(name) {
			return fmt.Errorf("tensor %q comes from %s; %s", name, a.what, a.remedy)
		}
	}
	return fmt.Errorf("tensor %q has no place in it, and only the standard module is supported", name)
}

// checkNeighbours notices a wrapper that drops weights, which may leave the LSTM a copy with
// dropout applied, and a cell of the user's own, such as one with layer normalization.
func (m *module) checkNeighbours() error {
	if raw := m.file.tensor(join(parent(m.prefix), "weight_hh_l0_raw")); raw != nil && strings.HasSuffix("."+m.prefix, ".module") {
		return foreignTensor(raw.name)
	}
	if !m.isCell {
		return nil
	}
	for _, t := range m.file.withPrefix(m.prefix + ".") {
		if _, own := slices.BinarySearch(m.tensors, t.name); !own {
			return foreignTensor(t.name)
		}
	}
	return nil
}

// checkClass uses what a module that was saved whole records. Subclasses of nn.LSTM have its mode.
func (m *module) checkClass() error {
	owner := m.file.tensor(m.tensors[0]).owner
	if owner == nil || owner.class == (pickle.Global{Module: "torch.nn.modules.rnn", Name: "LSTMCell"}) {
		return nil
	}
	if mode, _ := owner.attributes["mode"].(string); mode == "LSTM" {
		return nil
	}
	return fmt.Errorf("its class is %q, whose code is not in the file; if that computes the standard cell, %s",
		join(owner.class.Module, owner.class.Name), saveStateDict)
}

func (m *module) checkShapes(g rnn.Geometry) error {
	for _, name := range m.tensors {
		if err := m.file.tensor(name).check(); err != nil {
			return err
		}
	}
	if g.Input == 0 || g.Hidden == 0 {
		return fmt.Errorf("tensor %q is missing, or is no matrix of shape [4*hidden, input]", m.name("weight_ih", 0, 0))
	}
	for _, t := range m.expected(g) {
		if err := m.file.check(t.Name, t.Shape...); err != nil {
			return err
		}
	}
	return g.Validate()
}
