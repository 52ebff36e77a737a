package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

type inspectCommand struct {
	ModelFile
	JSON bool `help:"Print JSON."`
}

func (*inspectCommand) Help() string {
	return `A sound file is described even if it cannot run as asked, with the reason, the flags that would work and, for a file of weights alone, a --chain that fits their shapes.

Examples:

	lstmrt inspect model.ckpt
	lstmrt inspect model.ckpt --layer encoder --json`
}

type inspection struct {
	Format     string          `json:"format"`
	Refused    string          `json:"refused,omitzero"`         // why it cannot run as asked
	Chain      string          `json:"suggested_chain,omitzero"` // for a refused file: a guess that fits the shapes
	Vocabulary int             `json:"vocabulary,omitzero"`
	Sequences  *bool           `json:"returns_sequences,omitzero"`
	InputSize  int             `json:"input_size,omitzero"`
	OutputSize int             `json:"output_size,omitzero"`
	Size       int             `json:"size,omitzero"` // of all parameters together
	Training   *trainingInfo   `json:"training,omitzero"`
	Layers     []layerInfo     `json:"layers"`
	Parameters []parameterInfo `json:"parameters"`
	Settings   []rnn.Setting   `json:"settings"`
	Tensors    []rnn.Tensor    `json:"tensors"`
}

// A trainingInfo describes the state that training resumes from.
type trainingInfo struct {
	Step    int64      `json:"step"`
	Epoch   int64      `json:"epoch"`
	Moments int        `json:"moments"` // how many parameters have them
	Recipe  rnn.Recipe `json:"recipe"`
}

type layerInfo struct {
	Kind       string   `json:"kind"`
	Name       string   `json:"name,omitzero"`
	State      *int     `json:"state,omitzero"` // the K of an LSTM's h_K and c_K
	InputSize  int      `json:"input_size"`
	HiddenSize int      `json:"hidden_size,omitzero"`
	OutputSize int      `json:"output_size"`
	Directions int      `json:"directions,omitzero"`
	Features   []string `json:"features"`
}

type parameterInfo struct {
	Name  string `json:"name"`
	Shape []int  `json:"shape"`
}

func (i *inspectCommand) Run(c *console) error {
	checkpoint, err := lstmrt.LoadCheckpoint(i.Model, i.Loading.options()...)
	refusal := ""
	if refused, ok := errors.AsType[*rnn.RefusedError](err); ok {
		checkpoint, refusal = refused.Contents, err.Error()
	} else if err != nil {
		return err
	}
	report := inspect(checkpoint, refusal)
	report.Chain = chain.Suggested(err)
	if i.JSON {
		return printJSON(c.out, report)
	}
	return report.print(c.out)
}

func printJSON(w io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(w, printableJSON(string(data)))
	}
	return err
}

// inspect leaves no list nil, which JSON would show as null.
func inspect(checkpoint *rnn.Checkpoint, refusal string) inspection {
	report := inspection{
		Format: checkpoint.Format, Refused: refusal, Layers: []layerInfo{}, Parameters: []parameterInfo{},
		Settings: append([]rnn.Setting{}, checkpoint.Settings...), Tensors: []rnn.Tensor{},
	}
	for _, t := range checkpoint.Tensors {
		t.Shape = append([]int{}, t.Shape...)
		report.Tensors = append(report.Tensors, t)
	}
	net := checkpoint.Network
	if net == nil {
		return report
	}
	if t := checkpoint.Training; t != nil {
		report.Training = &trainingInfo{t.Step, t.Place.Epoch, len(t.Moments), t.Recipe}
	}
	params := net.Params()
	report.InputSize, report.OutputSize, report.Size = net.InputSize(), net.OutputSize(), params.Size()
	report.Vocabulary, report.Sequences = net.Vocabulary(), new(net.ReturnsSequences())
	shapes := params.Shapes()
	for i, name := range params.Names() {
		report.Parameters = append(report.Parameters, parameterInfo{name, shapes[i]})
	}
	lstms := 0
	for _, layer := range net.Layers {
		info := describe(layer)
		if info.Directions > 0 {
			info.State = new(lstms)
			lstms++
		}
		report.Layers = append(report.Layers, info)
	}
	return report
}

func describe(layer rnn.Layer) layerInfo {
	info := layerInfo{Kind: rnn.Kind(layer), InputSize: layer.InputSize(), OutputSize: layer.OutputSize(), Features: []string{}}
	add := func(feature ...any) { info.Features = append(info.Features, fmt.Sprint(feature...)) }
	switch l := layer.(type) {
	case *rnn.LSTM:
		info.Name, info.HiddenSize, info.Directions, info.Features = l.Name, l.Cells[0].Hidden, len(l.Cells), features(l)
	case *rnn.Embedding:
		info.Name = l.Name
		if add(count(l.Vocabulary, "id")); l.MaskZero {
			add("masks id 0")
		}
	case *rnn.Dense:
		if info.Name = l.Name; len(l.Bias) == 0 {
			add("no bias")
		}
	case *rnn.Masking:
		add("value ", l.Value)
	case *rnn.Activate:
		add(l.Activation)
	case *rnn.Repeat:
		add(count(l.Steps, "step"))
	case *rnn.Merge:
		add(l.Mode)
	}
	return info
}

// features lists how a layer departs from the plain one, besides its settings.
func features(l *rnn.LSTM) []string {
	found := []string{}
	add := func(feature string, has func(rnn.Cell) bool) {
		if slices.ContainsFunc(l.Cells, has) {
			found = append(found, feature)
		}
	}
	add("separate directions", func(rnn.Cell) bool { return l.Separate })
	add("zero at masked steps", func(rnn.Cell) bool { return l.ZeroMasked })
	add("projection", func(c rnn.Cell) bool { return len(c.Projection) > 0 })
	add("peepholes", func(c rnn.Cell) bool { return c.HasPeepholes() })
	add("gate clip", func(c rnn.Cell) bool { return c.GateClip != 0 })
	add("two biases", func(c rnn.Cell) bool { return len(c.Bias) > 0 && len(c.RecurrentBias) > 0 })
	add("no bias", func(c rnn.Cell) bool { return len(c.Bias)+len(c.RecurrentBias) == 0 })
	return found
}

func (r inspection) print(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Format: %s\n", r.Format)
	if r.Refused == "" {
		in, per := count(r.InputSize, "feature"), "at each step"
		if r.Vocabulary > 0 {
			in = "one of " + count(r.Vocabulary, "token id")
		}
		if !*r.Sequences {
			per = "for each sequence"
		}
		fmt.Fprintf(&text, "Network: %s in at each step, %d out %s; %s in %s\n", in, r.OutputSize, per, count(r.Size, "weight"), count(len(r.Parameters), "array"))
	}
	if t := r.Training; t != nil {
		fmt.Fprintf(&text, "Training: resumes after step %d, with optimizer moments for %s\n  %s\n", t.Step, count(t.Moments, "array"), printable(spellRecipe(&t.Recipe)))
	}
	printTable(&text, "LAYER\tKIND\tNAME\tINPUT\tHIDDEN\tOUTPUT\tDIRECTIONS\tSTATE\tFEATURES", r.Layers, func(k int, l layerInfo) []any {
		state := "-"
		if l.State != nil {
			state = fmt.Sprintf("h_%d c_%[1]d", *l.State)
		}
		return []any{k, l.Kind, orDash(l.Name), l.InputSize, orDash(l.HiddenSize), l.OutputSize, orDash(l.Directions), state, orDash(strings.Join(l.Features, ", "))}
	})
	printTable(&text, "CELL\tSETTING\tVALUE\tFROM", r.Settings, func(_ int, s rnn.Setting) []any {
		return []any{s.Layer, s.Name, s.Value, s.Source}
	})
	printTable(&text, "TENSOR\tTYPE\tSHAPE\tROLE", r.Tensors, func(_ int, t rnn.Tensor) []any {
		return []any{t.Name, t.Type, t.Shape, t.Role}
	})
	if r.Refused != "" {
		fmt.Fprintf(&text, "\nIt cannot run as asked: %s\n", printableLines(r.Refused))
	}
	if flag := "--chain " + wording.Quote(r.Chain); r.Chain != "" && !strings.Contains(r.Refused, flag) {
		fmt.Fprintf(&text, "This chain fits the shapes, which show no activation or last step; check it against the model's code:\n  %s\n", flag)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func orDash[T comparable](value T) any {
	var zero T
	if value == zero {
		return "-"
	}
	return value
}

func printTable[T any](text *strings.Builder, header string, items []T, row func(int, T) []any) {
	if len(items) == 0 {
		return
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", header)
	for i, item := range items {
		var cells []string
		for _, value := range row(i, item) {
			cells = append(cells, printable(fmt.Sprint(value)))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
}
