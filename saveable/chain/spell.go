package chain

import (
	"cmp"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
)

// Flags spells a valid network as "--chain STEPS", ready to paste into a shell. name gives
// what the file calls an embedding, an LSTM or a dense layer; if it is nil, each keeps
// its own name. Adjacent LSTMs of one name are one step.
func Flags(net *rnn.Network, name func(rnn.Layer) string) string {
	return "--chain " + wording.Quote(Steps(net, name))
}

// Steps is the bare value of the flag that [Flags] spells.
func Steps(net *rnn.Network, name func(rnn.Layer) string) string {
	if name == nil {
		name = ownName
	}
	var steps []string
	masked := false
	for i, layer := range net.Layers {
		switch l := layer.(type) {
		case *rnn.Embedding:
			if steps = append(steps, "embedding:"+name(l)); l.MaskZero {
				steps, masked = append(steps, "mask-zero"), true
			}
		case *rnn.Dense:
			steps = append(steps, "dense:"+name(l))
		case *rnn.LSTM:
			if above, ok := net.Layers[min(i+1, len(net.Layers)-1)].(*rnn.LSTM); ok && above != l && name(above) == name(l) {
				continue
			}
			if steps = append(steps, "lstm:"+name(l)); masked && l.ZeroMasked != (len(l.Cells) == 2) {
				steps = append(steps, map[bool]string{true: "masked:zero", false: "masked:hold"}[l.ZeroMasked])
			}
		case *rnn.Masking:
			steps, masked = append(steps, fmt.Sprint("masking:", l.Value)), true
		case *rnn.Last:
			steps, masked = append(steps, "last"), false
		case *rnn.Final:
			steps, masked = append(steps, "final"), false
		case *rnn.Repeat:
			steps = append(steps, fmt.Sprint("repeat:", l.Steps))
		case *rnn.Reverse:
			steps = append(steps, "reverse")
		case *rnn.Merge:
			steps = append(steps, "merge:"+string(l.Mode))
		case *rnn.Activate:
			steps = append(steps, activationStep(l.Activation))
		}
	}
	return joinSteps(steps)
}

func ownName(layer rnn.Layer) string {
	switch l := layer.(type) {
	case *rnn.Embedding:
		return l.Name
	case *rnn.Dense:
		return l.Name
	case *rnn.LSTM:
		return l.Name
	}
	return ""
}

func activationStep(a rnn.Activation) string {
	_, unnamed := rnn.ParseActivation(a.String())
	switch {
	case a.Function == rnn.LeakyReLU || a.Function == rnn.ELU:
		return fmt.Sprintf("%s:%v", a.Function, a.Alpha)
	case a.Function == rnn.HardSigmoid && unnamed != nil:
		return fmt.Sprintf("%s:%v:%v", a.Function, a.Alpha, a.Beta)
	}
	return a.String()
}

// CellFlags spells the settings of a valid network's cells, for a file that records
// none: --forget-bias, and --activations unless they are the standard ones. The error
// names a setting that flags cannot give.
func CellFlags(net *rnn.Network) (string, error) {
	stack := net.LSTMs()
	first := &stack[0].Cells[0]
	for c := range cells(Part{Layers: stack}) {
		if cmp.Or(c.CellClip, c.ProjectionClip, c.GateClip) != 0 {
			return "", fmt.Errorf("cell %q has clipping, which no flag gives", c.Name)
		}
		if _, err := parseActivations(c.Activations.String()); err != nil {
			return "", fmt.Errorf("cell %q has the activations %v, which no flag gives", c.Name, c.Activations)
		}
		for _, flag := range cellFlags {
			if flag.get(c) != flag.get(first) {
				return "", fmt.Errorf("cell %q needs --%s %s and cell %q needs %s, but the flag applies to all cells",
					first.Name, flag.name, flag.get(first), c.Name, flag.get(c))
			}
		}
	}
	flags := wording.Flag("forget-bias", fmt.Sprint(cmp.Or(first.ForgetBias, 0)))
	if !first.Activations.Standard() {
		flags += " --activations " + first.Activations.String()
	}
	return flags, nil
}
