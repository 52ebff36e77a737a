package h5

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// optionsFor gives the flags that rebuild a network whose cells all have the same settings.
func optionsFor(net *rnn.Network) chain.Options {
	cell := net.LSTMs()[0].Cells[0]
	opts := chain.Options{Chain: chain.Steps(net, nil), ForgetBias: &cell.ForgetBias}
	if !cell.Activations.Standard() {
		opts.Activations = cell.Activations.String()
	}
	return opts
}

// readable returns the network under names from which it can be rebuilt: its own, if they will do.
func readable(net *rnn.Network) (*rnn.Network, error) {
	if readsBack(net) {
		return net, nil
	}
	if renamed := numbered(net); readsBack(renamed) {
		return renamed, nil
	}
	for _, l := range net.LSTMs() {
		if l.Separate {
			return nil, fmt.Errorf("its names cannot show that the LSTM %q keeps its directions separate", l.Name)
		}
	}
	return nil, errors.New("no --chain rebuilds this network")
}

// readsBack reports whether the parameters and the flags give the same network again.
func readsBack(net *rnn.Network) bool {
	values := map[string][]float32{}
	v := tf.Variables{Read: func(name string) ([]float32, error) { return values[name], nil }}
	names := datasetNames(net.Params())
	for _, layer := range net.Layers {
		for _, s := range rnn.Slots(layer) {
			if len(*s.Values) > 0 {
				name := names[len(v.Tensors)]
				v.Tensors, values[name] = append(v.Tensors, rnn.Tensor{Name: name, Type: "float32", Shape: s.Shape}), *s.Values
			}
		}
	}
	again, err := v.Assemble(optionsFor(net))
	// Slices that share memory are equal without a look at their values, which may be NaN.
	return err == nil && reflect.DeepEqual(numbered(again.Network), numbered(net))
}

// numbered returns a network that computes the same with the same arrays, in a form that has no
// freedom: layers are named by kind and place, and settings that have no effect are cleared.
func numbered(net *rnn.Network) *rnn.Network {
	out, masked := &rnn.Network{}, false
	for i, layer := range net.Layers {
		name := fmt.Sprint(rnn.Kind(layer), "_", i)
		switch l := layer.(type) {
		case *rnn.Embedding:
			layer, masked = &rnn.Embedding{Name: name, Vocabulary: l.Vocabulary, Size: l.Size, Table: l.Table, MaskZero: l.MaskZero}, l.MaskZero
		case *rnn.Dense:
			layer = &rnn.Dense{Name: name, Input: l.Input, Output: l.Output, Kernel: l.Kernel, Bias: l.Bias}
		case *rnn.LSTM:
			lstm := &rnn.LSTM{Name: name, Separate: l.Separate, ZeroMasked: l.ZeroMasked && masked}
			for direction, c := range l.Cells {
				c.Name, c.Activations = name+"/cell_0", c.Activations.Resolved()
				if len(l.Cells) == 2 {
					c.Name += []string{"/fw", "/bw"}[direction]
				}
				lstm.Cells = append(lstm.Cells, c)
			}
			layer = lstm
		case *rnn.Masking:
			masked = true
		case *rnn.Last, *rnn.Final:
			masked = false
		}
		for _, s := range rnn.Slots(layer) {
			if len(*s.Values) == 0 {
				*s.Values = nil
			}
		}
		out.Layers = append(out.Layers, layer)
	}
	return out
}
