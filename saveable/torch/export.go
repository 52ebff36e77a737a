package torch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// An export is a network as PyTorch's modules hold it.
type export struct {
	net   *rnn.Network
	steps []step
}

// A step is one module, or one layer without weights.
type step struct {
	name  string    // the module's prefix in the state dict
	layer rnn.Layer // the first, of an nn.LSTM
	stack rnn.Stack // all of an nn.LSTM's
}

func newExport(net *rnn.Network) (*export, error) {
	if err := net.Validate(); err != nil {
		return nil, err
	}
	e := &export{net: net}
	for _, layer := range net.Layers {
		l, ok := layer.(*rnn.LSTM)
		if !ok {
			e.steps = append(e.steps, step{layer: layer})
			continue
		}
		for i := range l.Cells {
			if feature := saveable.Inexpressible(&l.Cells[i]); feature != "" {
				return nil, fmt.Errorf("cell %q has %s, which PyTorch's nn.LSTM cannot express; save the model as .lstm", l.Cells[i].Name, feature)
			}
		}
		if last := len(e.steps) - 1; last >= 0 && e.steps[last].canHold(l) {
			e.steps[last].stack = append(e.steps[last].stack, l)
		} else {
			e.steps = append(e.steps, step{layer: l, stack: rnn.Stack{l}})
		}
	}
	e.nameModules()
	return e, nil
}

// canHold reports whether l can be the next layer of the same nn.LSTM.
func (s step) canHold(l *rnn.LSTM) bool {
	first, ok := s.layer.(*rnn.LSTM)
	return ok && !s.isCell() && first.Name == l.Name && len(first.Cells) == len(l.Cells) && first.ZeroMasked == l.ZeroMasked &&
		first.Cells[0].Hidden == l.Cells[0].Hidden && first.Cells[0].Output == l.Cells[0].Output
}

func (s step) geometry() rnn.Geometry {
	first := s.stack[0]
	g := rnn.Geometry{Input: first.InputSize(), Hidden: first.Cells[0].Hidden, Layers: len(s.stack), Bidirectional: len(first.Cells) == 2}
	if len(first.Cells[0].Projection) > 0 {
		g.Projection = first.Cells[0].Output
	}
	return g
}

func (s step) isCell() bool {
	g := s.geometry()
	return strings.HasSuffix(s.stack[0].Cells[0].Name, cellSuffix) && !g.Bidirectional && g.Projection == 0
}

func (s step) hasBias() bool {
	return slices.ContainsFunc(s.stack, func(l *rnn.LSTM) bool {
		return slices.ContainsFunc(l.Cells, func(c rnn.Cell) bool { return len(c.Bias)+len(c.RecurrentBias) > 0 || c.ForgetBias != 0 })
	})
}

// nameModules keeps each layer's name if PyTorch could have given it. Only the first
// nn.LSTM can go without one, by being the model itself.
func (e *export) nameModules() {
	taken := map[string]bool{}
	for i, s := range e.steps {
		own := nameOf(s.layer)
		if own == nil {
			continue
		}
		base := moduleName(*own)
		if base == "" && (s.stack == nil || taken[""] || *own != "") {
			base = "layer"
		}
		name := base
		for n := 1; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		e.steps[i].name, taken[name] = name, true
	}
}

// reserved matches what nn.Module and nn.LSTM use for themselves.
var reserved = regexp.MustCompile(`^((weight|bias)_(ih|hh|hr)(_.*)?|apply|bfloat16|buffers|children|compile|cpu|cuda|double|eval|float|` +
	`forward|half|modules|parameters|state_dict|to|train|training|type)$`)

// moduleName makes a dotted path of modules out of any framework's name.
func moduleName(name string) string {
	var path []string
	for part := range strings.SplitSeq(strings.ToValidUTF8(name, "_"), ".") {
		part = strings.Join(strings.FieldsFunc(part, func(r rune) bool { return r == '/' || r == ':' || !unicode.IsPrint(r) }), "_")
		if part = strings.TrimSpace(part); reserved.MatchString(part) {
			part = "layer_" + part
		}
		if part != "" {
			path = append(path, part)
		}
	}
	return strings.Join(path, ".")
}

// stateDict returns the tensors in the order that PyTorch lists them.
func (e *export) stateDict() []array.Named {
	var tensors []array.Named
	for _, s := range e.steps {
		switch l := s.layer.(type) {
		case *rnn.Embedding:
			tensors = append(tensors, named(join(s.name, "weight"), l.Table, l.Vocabulary, l.Size))
		case *rnn.Dense:
			tensors = append(tensors, named(join(s.name, "weight"), transposed(l.Kernel, l.Input), l.Output, l.Input))
			if len(l.Bias) > 0 {
				tensors = append(tensors, named(join(s.name, "bias"), l.Bias, l.Output))
			}
		case *rnn.LSTM:
			for k, layer := range s.stack {
				for direction := range layer.Cells {
					tensors = append(tensors, s.cellTensors(k, direction)...)
				}
			}
		}
	}
	return tensors
}

func (s step) cellTensors(k, direction int) []array.Named {
	m, layer := module{prefix: s.name, isCell: s.isCell()}, s.stack[k]
	c := &layer.Cells[direction]
	rows := rnn.Gates * c.Hidden
	gates := func(parameter string, portable []float32, shape ...int) array.Named {
		values := make([]float32, cmp.Or(len(portable), rows))
		if len(portable) > 0 {
			saveable.IFGO.Export(values, portable, c.Hidden)
		}
		return named(m.name(parameter, k, direction), values, shape...)
	}
	input := c.Kernel[:c.Input*rows]
	if layer.Separate { // nn.LSTM reads both directions below, so the other one gets zeros
		input = make([]float32, layer.InputSize()*rows)
		copy(input[layer.InputOffset(direction)*rows:], c.Kernel[:c.Input*rows])
	}
	tensors := []array.Named{gates("weight_ih", input, rows, layer.InputSize()), gates("weight_hh", c.Kernel[c.Input*rows:], rows, c.Output)}
	if s.hasBias() {
		bias := c.Bias
		if c.ForgetBias != 0 {
			bias = (&rnn.Cell{Hidden: c.Hidden, Bias: c.Bias, ForgetBias: c.ForgetBias}).TotalBias()
		}
		tensors = append(tensors, gates("bias_ih", bias, rows), gates("bias_hh", c.RecurrentBias, rows))
	}
	if len(c.Projection) > 0 {
		tensors = append(tensors, named(m.name("weight_hr", k, direction), transposed(c.Projection, c.Hidden), c.Output, c.Hidden))
	}
	return tensors
}

func named(name string, values []float32, shape ...int) array.Named {
	return array.Named{Name: name, Array: array.Array{Shape: shape, Floats: values}}
}

func transposed(values []float32, rows int) []float32 {
	result := make([]float32, len(values))
	saveable.Transpose(result, values, rows)
	return result
}
