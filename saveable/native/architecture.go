package native

import (
	"fmt"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
)

// These types fix the stored form, whatever becomes of those in rnn. A field that
// is added must be omitted at its old meaning, so that older releases still open
// the files that do not use it.

// A storedLayer has the fields of all kinds, and each kind uses a few.
type storedLayer struct {
	Kind   string   `json:"kind"`
	Name   string   `json:"name,omitzero"`
	Size   int      `json:"size,omitzero"`
	Input  int      `json:"input,omitzero"`
	Output int      `json:"output,omitzero"`
	Arrays []string `json:"arrays,omitzero"` // each is the tensor Name + "/" + array

	Vocabulary int              `json:"vocabulary,omitzero"`
	MaskZero   bool             `json:"mask_zero,omitzero"`
	Value      float32          `json:"value,omitzero"`
	Activation storedActivation `json:"activation,omitzero"`
	Steps      int              `json:"steps,omitzero"`
	Mode       rnn.MergeMode    `json:"mode,omitzero"`

	Separate   bool         `json:"separate,omitzero"`
	ZeroMasked bool         `json:"zero_masked,omitzero"`
	Cells      []storedCell `json:"cells,omitzero"`
}

type storedCell struct {
	Name   string   `json:"name"`
	Input  int      `json:"input"`
	Hidden int      `json:"hidden"`
	Output int      `json:"output"`
	Arrays []string `json:"arrays"`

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

// storeLayer is the inverse of [storedLayer.layer].
func storeLayer(layer rnn.Layer) storedLayer {
	switch l := layer.(type) {
	case *rnn.Embedding:
		return storedLayer{Kind: "embedding", Name: l.Name, Vocabulary: l.Vocabulary, Size: l.Size, MaskZero: l.MaskZero, Arrays: filled(l.Name, rnn.Slots(l))}
	case *rnn.Masking:
		return storedLayer{Kind: "masking", Size: l.Size, Value: l.Value}
	case *rnn.LSTM:
		s := storedLayer{Kind: "lstm", Name: l.Name, Separate: l.Separate, ZeroMasked: l.ZeroMasked}
		for i := range l.Cells {
			s.Cells = append(s.Cells, storeCell(&l.Cells[i]))
		}
		return s
	case *rnn.Dense:
		return storedLayer{Kind: "dense", Name: l.Name, Input: l.Input, Output: l.Output, Arrays: filled(l.Name, rnn.Slots(l))}
	case *rnn.Activate:
		return storedLayer{Kind: "activate", Size: l.Size, Activation: storedActivation(l.Activation)}
	case *rnn.Last:
		return storedLayer{Kind: "last", Size: l.Size}
	case *rnn.Final:
		return storedLayer{Kind: "final", Size: l.Size}
	case *rnn.Repeat:
		return storedLayer{Kind: "repeat", Size: l.Size, Steps: l.Steps}
	case *rnn.Reverse:
		return storedLayer{Kind: "reverse", Size: l.Size}
	case *rnn.Merge:
		return storedLayer{Kind: "merge", Size: l.Size, Mode: l.Mode}
	}
	return storedLayer{}
}

// layer returns the layer without its weights.
func (s *storedLayer) layer() (rnn.Layer, error) {
	switch s.Kind {
	case "embedding":
		return &rnn.Embedding{Name: s.Name, Vocabulary: s.Vocabulary, Size: s.Size, MaskZero: s.MaskZero}, nil
	case "masking":
		return &rnn.Masking{Size: s.Size, Value: s.Value}, nil
	case "lstm":
		l := &rnn.LSTM{Name: s.Name, Separate: s.Separate, ZeroMasked: s.ZeroMasked}
		for i := range s.Cells {
			l.Cells = append(l.Cells, s.Cells[i].cell())
		}
		return l, nil
	case "dense":
		return &rnn.Dense{Name: s.Name, Input: s.Input, Output: s.Output}, nil
	case "activate":
		return &rnn.Activate{Size: s.Size, Activation: rnn.Activation(s.Activation)}, nil
	case "last":
		return &rnn.Last{Size: s.Size}, nil
	case "final":
		return &rnn.Final{Size: s.Size}, nil
	case "repeat":
		return &rnn.Repeat{Size: s.Size, Steps: s.Steps}, nil
	case "reverse":
		return &rnn.Reverse{Size: s.Size}, nil
	case "merge":
		return &rnn.Merge{Size: s.Size, Mode: s.Mode}, nil
	}
	return nil, fmt.Errorf("this release has no layer of kind %q; use a newer release of lstmrt", s.Kind)
}

func storeCell(c *rnn.Cell) storedCell {
	return storedCell{
		Name: c.Name, Input: c.Input, Hidden: c.Hidden, Output: c.Output, Arrays: filled(c.Name, c.Slots()),
		ForgetBias: c.ForgetBias, CellClip: c.CellClip, ProjectionClip: c.ProjectionClip, GateClip: c.GateClip,
		GateActivation:      storedActivation(c.Activations.Gate),
		CandidateActivation: storedActivation(c.Activations.Candidate),
		OutputActivation:    storedActivation(c.Activations.Output),
	}
}

func (s *storedCell) cell() rnn.Cell {
	return rnn.Cell{
		Name: s.Name, Input: s.Input, Hidden: s.Hidden, Output: s.Output,
		ForgetBias: s.ForgetBias, CellClip: s.CellClip, ProjectionClip: s.ProjectionClip, GateClip: s.GateClip,
		Activations: rnn.Activations{
			Gate:      rnn.Activation(s.GateActivation),
			Candidate: rnn.Activation(s.CandidateActivation),
			Output:    rnn.Activation(s.OutputActivation),
		},
	}
}

// filled lists the arrays that a layer or a cell has.
func filled(owner string, slots []rnn.Slot) (arrays []string) {
	for _, slot := range slots {
		if len(*slot.Values) > 0 {
			arrays = append(arrays, strings.TrimPrefix(slot.Name, owner+"/"))
		}
	}
	return arrays
}
