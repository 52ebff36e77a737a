package native

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
)

// These types fix the stored form, whatever becomes of those in rnn. A field that
// is added must be omitted at its old meaning, so that older releases still open
// the files that do not use it.

type architecture struct {
	Layers []json.RawMessage `json:"layers"`
}

const lstmKind = "lstm"

type storedLSTM struct {
	Kind     string       `json:"kind"`
	Name     string       `json:"name"`
	Separate bool         `json:"separate,omitzero"`
	Cells    []storedCell `json:"cells"`
}

type storedCell struct {
	Name   string   `json:"name"`
	Input  int      `json:"input"`
	Hidden int      `json:"hidden"`
	Output int      `json:"output"`
	Arrays []string `json:"arrays"` // each is the tensor Name + "/" + array

	ForgetBias     float32 `json:"forget_bias,omitzero"`
	CellClip       float32 `json:"cell_clip,omitzero"`
	ProjectionClip float32 `json:"projection_clip,omitzero"`
	GateClip       float32 `json:"gate_clip,omitzero"`

	GateActivation      storedActivation `json:"gate_activation,omitzero"`
	CandidateActivation storedActivation `json:"candidate_activation,omitzero"`
	OutputActivation    storedActivation `json:"output_activation,omitzero"`
}

type storedActivation struct {
	Function rnn.Function `json:"function"`
	Alpha    float32      `json:"alpha,omitzero"`
	Beta     float32      `json:"beta,omitzero"`
}

func encodeNetwork(net *rnn.Network) (string, []array.Named, error) {
	var a architecture
	var tensors []array.Named
	for i, layer := range net.Layers {
		l, ok := layer.(*rnn.LSTM)
		if !ok {
			return "", nil, fmt.Errorf("layer %d is a %T, which a .lstm file cannot hold", i, layer)
		}
		if l.ZeroMasked {
			return "", nil, fmt.Errorf("layer %d zeroes its masked steps, which a .lstm file cannot hold", i)
		}
		stored := storedLSTM{Kind: lstmKind, Name: l.Name, Separate: l.Separate}
		for _, c := range l.Cells {
			if !utf8.ValidString(l.Name) || !utf8.ValidString(c.Name) {
				return "", nil, fmt.Errorf("layer %q, cell %q: names in a .lstm file must be UTF-8; rename it", l.Name, c.Name)
			}
			cell, arrays := encodeCell(&c)
			stored.Cells, tensors = append(stored.Cells, cell), append(tensors, arrays...)
		}
		text, err := json.Marshal(stored)
		if err != nil {
			return "", nil, err
		}
		a.Layers = append(a.Layers, text)
	}
	text, err := json.Marshal(a)
	return string(text), tensors, err
}

func encodeCell(c *rnn.Cell) (storedCell, []array.Named) {
	stored := storedCell{
		Name: c.Name, Input: c.Input, Hidden: c.Hidden, Output: c.Output,
		ForgetBias: c.ForgetBias, CellClip: c.CellClip, ProjectionClip: c.ProjectionClip, GateClip: c.GateClip,
		GateActivation:      storedActivation(c.Activations.Gate),
		CandidateActivation: storedActivation(c.Activations.Candidate),
		OutputActivation:    storedActivation(c.Activations.Output),
	}
	var tensors []array.Named
	for _, slot := range c.Slots() {
		if len(*slot.Values) > 0 {
			stored.Arrays = append(stored.Arrays, strings.TrimPrefix(slot.Name, c.Name+"/"))
			tensors = append(tensors, array.Named{Name: slot.Name, Array: array.Array{Shape: slot.Shape, Floats: *slot.Values}})
		}
	}
	return stored, tensors
}

func decodeNetwork(file *tensorfile.File) (*rnn.Network, error) {
	var a architecture
	if err := decodeStrictly([]byte(file.Metadata[architectureKey]), &a); err != nil {
		return nil, err
	}
	d := decoder{file: file, taken: map[string]bool{}}
	net := new(rnn.Network)
	for i, text := range a.Layers {
		layer, err := d.layer(text)
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i, err)
		}
		net.Layers = append(net.Layers, layer)
	}
	if err := net.Validate(); err != nil {
		return nil, err
	}
	return net, nil
}

// decodeStrictly refuses a field that it does not know, since that may change the result.
func decodeStrictly(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("this release cannot read the architecture (%w); use a newer release of lstmrt", err)
	}
	return nil
}

type decoder struct {
	file  *tensorfile.File
	taken map[string]bool // so that a small file cannot name one tensor until memory runs out
}

func (d decoder) layer(text []byte) (rnn.Layer, error) {
	var head struct{ Kind string }
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, err
	}
	if head.Kind != lstmKind {
		return nil, fmt.Errorf("this release has no layer of kind %q; use a newer release of lstmrt", head.Kind)
	}
	var stored storedLSTM
	if err := decodeStrictly(text, &stored); err != nil {
		return nil, err
	}
	layer := &rnn.LSTM{Name: stored.Name, Separate: stored.Separate}
	for _, cell := range stored.Cells {
		c, err := d.cell(cell)
		if err != nil {
			return nil, fmt.Errorf("cell %q: %w", cell.Name, err)
		}
		layer.Cells = append(layer.Cells, c)
	}
	return layer, nil
}

func (d decoder) cell(stored storedCell) (rnn.Cell, error) {
	c := rnn.Cell{
		Name: stored.Name, Input: stored.Input, Hidden: stored.Hidden, Output: stored.Output,
		ForgetBias: stored.ForgetBias, CellClip: stored.CellClip, ProjectionClip: stored.ProjectionClip, GateClip: stored.GateClip,
		Activations: rnn.Activations{
			Gate:      rnn.Activation(stored.GateActivation),
			Candidate: rnn.Activation(stored.CandidateActivation),
			Output:    rnn.Activation(stored.OutputActivation),
		},
	}
	slots := c.Slots()
	for _, suffix := range stored.Arrays {
		name := c.Name + "/" + suffix
		i := slices.IndexFunc(slots, func(s rnn.Slot) bool { return s.Name == name })
		if i < 0 {
			return c, fmt.Errorf("this release has no array %q in a cell; use a newer release of lstmrt", suffix)
		}
		if d.taken[name] {
			return c, fmt.Errorf("tensor %q is used twice", name)
		}
		if err := d.file.Check(name, slots[i].Shape...); err != nil {
			return c, err
		}
		*slots[i].Values, d.taken[name] = d.file.Floats(name), true
	}
	return c, nil
}
