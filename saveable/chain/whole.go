package chain

import (
	"fmt"
	"maps"

	"github.com/lstmrt/lstmrt/rnn"
)

// whole plans the model that the file records.
func (f *File) whole(opts Options) (*plan, error) {
	net, err := f.Whole()
	if err == nil {
		err = net.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, f.offers(f.Parts, opts))
	}
	all := Part{Layers: net.LSTMs(), Sources: map[string]Sources{}}
	for _, p := range f.Parts {
		maps.Copy(all.Sources, p.Sources)
		all.Settings = append(all.Settings, p.Settings...)
	}
	return &plan{layers: net.Layers, parts: []Part{all}, used: f.claimed()}, nil
}

// FileOf describes a valid network that is already loaded, so that [File.Assemble] can
// apply --layer and --chain to it and check the other flags against it. Its tensors are
// the network's parameters, and each run of LSTMs of one name is a part.
func FileOf(name, format string, net *rnn.Network) *File {
	values := map[string][]float32{}
	f := &File{
		Name: name, Format: format, Framework: name,
		Whole: func() (*rnn.Network, error) { return net, nil },
		Read:  func(tensor string) ([]float32, error) { return values[tensor], nil },
	}
	var below *rnn.LSTM
	for _, layer := range net.Layers {
		var tensors []string
		for _, s := range rnn.Slots(layer) {
			if len(*s.Values) > 0 {
				tensors, values[s.Name] = append(tensors, s.Name), *s.Values
				f.Tensors = append(f.Tensors, rnn.Tensor{Name: s.Name, Type: "float32", Shape: s.Shape, Role: rnn.Unused})
			}
		}
		switch l := layer.(type) {
		case *rnn.Embedding:
			f.Matrices = append(f.Matrices, Matrix{Name: l.Name, Kind: Embedding, Weight: tensors[0], Rows: l.Vocabulary, Columns: l.Size})
		case *rnn.Dense:
			m := Matrix{Name: l.Name, Kind: Dense, Weight: tensors[0], Rows: l.Input, Columns: l.Output}
			if len(tensors) > 1 {
				m.Bias = tensors[1]
			}
			f.Matrices = append(f.Matrices, m)
		case *rnn.LSTM:
			if below == nil {
				f.Parts = append(f.Parts, Part{Name: l.Name})
			} else if below.Name != l.Name {
				f.Parts = append(f.Parts, Part{Name: l.Name, Follows: below.Name})
			}
			p := &f.Parts[len(f.Parts)-1]
			p.Layers, p.Tensors = append(p.Layers, l), append(p.Tensors, tensors...)
		}
		below, _ = layer.(*rnn.LSTM)
	}
	return f
}
