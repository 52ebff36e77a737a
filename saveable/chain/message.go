package chain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lstmrt/lstmrt/internal/wording"
)

func describe(parts []Part) string {
	var items []string
	for _, p := range parts {
		items = append(items, fmt.Sprintf("%s %q", cmp.Or(p.Other, "an LSTM"), p.Name))
	}
	return wording.List(items, ", ")
}

// contents names the file's parts, its matrices and its other weights.
func (f *File) contents() string {
	var groups, others []string
	for _, t := range f.otherWeights() {
		others = append(others, fmt.Sprintf("%q %v", t.Name, t.Shape))
	}
	if len(f.Parts) > 0 {
		groups = append(groups, describe(f.Parts))
	}
	if len(f.Matrices) > 0 {
		groups = append(groups, describeMatrices(f.Matrices))
	}
	if len(others) > 0 {
		groups = append(groups, "the weights "+wording.List(others, ", "))
	}
	return cmp.Or(strings.Join(groups, " and "), "no weights")
}

// proposal offers the chain that fits the shapes, if it has more than one step.
func (f *File) proposal(opts Options) (steps, text string) {
	s := f.suggest()
	if len(splitSteps(s.steps)) < 2 {
		return "", ""
	}
	text = "\nThis chain fits the shapes. They do not show activations, or whether only one step is kept, " +
		"so check it against the model's code, and add steps such as last, final, relu and softmax:\n  --chain " +
		wording.Quote(s.steps) + missingFlags(s.parts, opts)
	if len(s.leftOut) > 0 {
		text += "\nIt leaves out " + wording.List(s.leftOut, ", ") + ", so it may not be the whole model."
	}
	return s.steps, text
}

// offers ends a refusal with a line for each LSTM among the parts: the flags
// that run it, or why none can.
func (f *File) offers(parts []Part, opts Options) string {
	var lines, reasons []string
	var runnable []Part
	for _, p := range lstms(parts) {
		if p.Err != nil {
			reasons = append(reasons, p.Err.Error())
			continue
		}
		if err := p.detourFrom(parts...); err != nil {
			reasons = append(reasons, err.Error())
		}
		runnable = append(runnable, p)
	}
	proposed, proposal := f.proposal(opts)
	if run := longestRun(runnable); len(run) > 1 {
		var steps []string
		for _, p := range run {
			steps = append(steps, "lstm:"+p.Name)
		}
		if joinSteps(steps) == proposed {
			proposal = ""
		}
		lines = append(lines, "--chain "+wording.Quote(joinSteps(steps))+missingFlags(run, opts))
	}
	only := len(lstms(f.Parts)) == 1
	for _, p := range runnable {
		flags := wording.Flag("layer", p.Name)
		switch {
		case f.Whole == nil && only && p.Name == lstms(f.Parts)[0].Name:
			flags = "--chain lstm"
		case p.Name == "":
			flags = "--chain lstm:"
		}
		lines = append(lines, flags+missingFlags([]Part{p}, opts))
	}
	text := ""
	if len(reasons) > 0 {
		text = "\n" + wording.List(reasons, "\n")
	}
	if len(lines) == 0 {
		return text
	}
	text += proposal + "\nThese flags run an LSTM and leave the other weights out"
	if missingFlags(runnable, opts) != "" {
		text += fmt.Sprintf(", with %s's default for what the file does not record", f.Framework)
	}
	return text + ":\n  " + wording.List(lines, "\n  ")
}
