package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A direction is the config of an LSTM or an RNN, alone or as half of a Bidirectional.
type direction struct {
	cells                                      []cellConfig // bottom first
	sequences, backwards, zeroMasked, stateful bool
	unrolled, timeMajor                        bool
	// zeroesFinal marks half of a Bidirectional that may give zeros, not its state, if its last step is masked.
	zeroesFinal bool
}

type cellConfig struct {
	units                   int
	activations             rnn.Activations
	bias, peepholes, frozen bool
}

// mergeModes has Bidirectional's modes. To concatenate takes no layer.
var mergeModes = map[string]rnn.MergeMode{"concat": "", "sum": rnn.Sum, "mul": rnn.Product, "ave": rnn.Average}

// recurrentPart describes a recurrent layer as --layer runs it.
func (m *model) recurrentPart(l *layer) chain.Part {
	p := chain.Part{Name: l.label, Tensors: names(l.variables), Sources: map[string]chain.Sources{}}
	if err := m.fillPart(&p, l); err != nil {
		p.Layers, p.Err = nil, l.wrap(err)
	}
	return p
}

func (m *model) fillPart(p *chain.Part, l *layer) error {
	directions, merge, err := m.version.directions(l)
	if err != nil {
		return err
	}
	var configs []cellConfig
	for _, d := range directions {
		configs = append(configs, d.cells...)
	}
	cells := splitCells(l.variables)
	if m.source == legacyConfigAttr && len(cells) == len(configs) {
		cells = inStackOrder(cells, directions)
	}
	if !slices.EqualFunc(configs, cells, func(c cellConfig, w cellWeights) bool {
		return c.units == w.hidden() && c.bias == (w.bias != nil) && c.peepholes == (len(w.peepholes) > 0)
	}) {
		return misfit(l.variables, fmt.Sprintf("the weights of %d cells, the first of %d units", len(configs), configs[0].units))
	}
	if p.Layers, p.Load, err = newStack(l.label, cells, len(directions)); err != nil {
		return err
	}
	forward := directions[0]
	for depth, lstm := range p.Layers {
		lstm.ZeroMasked = forward.zeroMasked
		for d := range lstm.Cells {
			lstm.Cells[d].Activations = directions[d].cells[depth].activations
			p.Sources[lstm.Cells[d].Name] = chain.Sources{Activations: m.source}
		}
	}
	if forward.backwards {
		p.Before = []rnn.Layer{&rnn.Reverse{Size: p.Layers.InputSize()}}
	}
	switch size := p.Layers.OutputSize(); {
	case forward.sequences:
	case forward.zeroMasked: // zero if the last step is masked, which the state is not
		p.After = []rnn.Layer{&rnn.Last{Size: size}}
	default:
		p.After = []rnn.Layer{&rnn.Final{Size: size}}
	}
	if merge != "" {
		p.After = append(p.After, &rnn.Merge{Size: p.Layers.OutputSize() / 2, Mode: merge})
	}
	p.Settings = m.notes(l, forward)
	return nil
}

// notes lists the settings with which the layer is called or computed otherwise than in Keras.
func (m *model) notes(l *layer, d direction) (settings []rnn.Setting) {
	note := func(applies bool, name, value string) {
		if applies {
			settings = append(settings, rnn.Setting{Layer: l.label, Name: name, Value: value, Source: m.source})
		}
	}
	note(d.stateful, "stateful", "the caller carries the state")
	note(d.timeMajor, "time_major", "arrays are batch-major all the same")
	note(l.dtype() != "" && l.dtype() != "float32", "dtype", l.dtype()+", computed in float32")
	return settings
}

// misplacesZeros reports a fault of Keras: unrolled and backwards, it zeroes the outputs by a mask that it has not reversed.
func (d direction) misplacesZeros() bool {
	return d.unrolled && d.backwards && d.zeroMasked && d.sequences
}

func (v version) directions(l *layer) (directions []direction, merge rnn.MergeMode, err error) {
	if !l.is("Bidirectional") {
		d, err := v.direction(l)
		return []direction{d}, "", err
	}
	c := l.settings()
	c.off("num_constants")
	if c.has("merge_mode") {
		mode, known := c.take("merge_mode"), false
		if merge, known = mergeModes[as[string](mode)]; !known {
			c.reject("merge_mode", mode)
		}
	}
	read := func(entry any) direction {
		inner := newLayer(entry)
		d, err := v.direction(inner)
		c.fail(inner.wrap(err))
		d.zeroesFinal = d.zeroMasked && !d.sequences && v.mayBeTF113()
		d.zeroMasked = d.sequences && v.zeroesMasked() // whatever the config says
		return d
	}
	forward := read(c.take("layer"))
	backward := forward
	if entry := c.take("backward_layer"); entry != nil {
		backward = read(entry)
		if backward.backwards == forward.backwards || len(backward.cells) != len(forward.cells) ||
			backward.sequences != forward.sequences || backward.timeMajor != forward.timeMajor {
			c.fail(errors.New("its backward_layer must go the other way than its forward one, with as many cells and the same return_sequences and time_major"))
		}
	} else {
		backward.backwards = !forward.backwards
	}
	if forward.timeMajor && forward.sequences && v.isEarlyTF() {
		c.fail(errors.New("with time_major, early versions of tf.keras reverse its batch instead of its steps"))
	}
	return []direction{forward, backward}, merge, c.done()
}

func (v version) direction(l *layer) (direction, error) {
	if !l.is("LSTM", "CuDNNLSTM", "RNN") {
		return direction{}, errUnsupported
	}
	c := l.settings()
	d := direction{
		sequences: c.flag("return_sequences", false), backwards: c.flag("go_backwards", false),
		zeroMasked: c.flag("zero_output_for_mask", false), stateful: c.flag("stateful", false),
		unrolled: c.flag("unroll", false), timeMajor: c.flag("time_major", false),
	}
	c.ignore("return_state", "use_cudnn", "input_dim", "input_length")
	c.off("num_constants")
	if l.is("RNN") {
		d.cells = v.cells(c, newLayer(c.take("cell")))
	} else {
		d.cells = []cellConfig{v.cell(c, l.is("CuDNNLSTM"))}
	}
	return d, c.done()
}

// cells reads an RNN's cell, which may be a stack of them.
func (v version) cells(outer *config, cell *layer) (cells []cellConfig) {
	stack := []*layer{cell}
	if cell.is("StackedRNNCells") {
		c := cell.settings()
		c.ignore("reverse_state_order")
		stack = nil
		for _, entry := range as[[]any](c.take("cells")) {
			stack = append(stack, newLayer(entry))
		}
		outer.fail(cell.wrap(c.done()))
	}
	for _, l := range stack {
		// A .keras file would not keep the order of cells of several classes.
		peepholes := l.is("PeepholeLSTMCell") || l.class == "Addons>PeepholeLSTMCell"
		if !l.is("LSTMCell") && !peepholes || l.class != stack[0].class {
			outer.fail(fmt.Errorf("its %s cell is not supported; the cells must be all LSTMCell or all PeepholeLSTMCell", l.kind()))
		}
		c := l.settings()
		cells = append(cells, v.cell(c, false))
		cells[len(cells)-1].peepholes, cells[len(cells)-1].frozen = peepholes, l.isFrozen()
		outer.fail(l.wrap(c.done()))
	}
	if len(cells) == 0 {
		outer.fail(errors.New("it has no cells"))
	}
	return cells
}

func (v version) cell(c *config, cuDNN bool) cellConfig {
	c.ignore("unit_forget_bias", "dropout", "recurrent_dropout", "seed", "implementation", "enable_caching_device")
	cell := cellConfig{units: c.size("units"), bias: c.flag("use_bias", true)}
	if cuDNN {
		return cell
	}
	if !c.has("activation") || !c.has("recurrent_activation") {
		c.fail(errors.New("it lacks activation or recurrent_activation, whose default depends on the version of Keras"))
	}
	inner := v.activation(c, "activation")
	a := rnn.Activations{Gate: v.activation(c, "recurrent_activation"), Candidate: inner, Output: inner}
	for _, f := range []rnn.Activation{a.Gate, inner} {
		if _, err := rnn.ParseActivation(f.String()); err != nil {
			c.fail(fmt.Errorf("a cell cannot apply the activation %s", cmp.Or(f.Function, "given")))
		}
	}
	if !a.Standard() {
		cell.activations = a
	}
	return cell
}
