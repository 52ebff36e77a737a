package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

type inspectCommand struct {
	ModelFile
	JSON bool `help:"Print JSON."`
}

func (*inspectCommand) Help() string {
	return `A sound file is described even if it cannot run as asked, with the reason and the flags that would work.

Examples:

	lstmrt inspect model.ckpt
	lstmrt inspect model.ckpt --layer encoder --json`
}

type inspection struct {
	Format     string          `json:"format"`
	Refused    string          `json:"refused,omitzero"` // why it cannot run as asked
	InputSize  int             `json:"input_size,omitzero"`
	OutputSize int             `json:"output_size,omitzero"`
	Size       int             `json:"size,omitzero"` // of all parameters together
	Layers     []layerInfo     `json:"layers"`
	Parameters []parameterInfo `json:"parameters"`
	Settings   []rnn.Setting   `json:"settings"`
	Tensors    []rnn.Tensor    `json:"tensors"`
}

type layerInfo struct {
	Kind       string   `json:"kind"`
	Name       string   `json:"name"`
	InputSize  int      `json:"input_size"`
	HiddenSize int      `json:"hidden_size"`
	OutputSize int      `json:"output_size"`
	Directions int      `json:"directions"`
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
	if i.JSON {
		return printJSON(c.out, report)
	}
	return report.print(c.out)
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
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
	params := net.Params()
	report.InputSize, report.OutputSize, report.Size = net.InputSize(), net.OutputSize(), params.Size()
	shapes := params.Shapes()
	for i, name := range params.Names() {
		report.Parameters = append(report.Parameters, parameterInfo{name, shapes[i]})
	}
	for _, l := range net.LSTMs() {
		report.Layers = append(report.Layers, layerInfo{"lstm", l.Name, l.InputSize(), l.Cells[0].Hidden, l.OutputSize(), len(l.Cells), features(l)})
	}
	return report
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
		fmt.Fprintf(&text, "Network: %s in and %d out at each step; %s in %s\n",
			count(r.InputSize, "feature"), r.OutputSize, count(r.Size, "weight"), count(len(r.Parameters), "array"))
	}
	printTable(&text, "LAYER\tKIND\tNAME\tINPUT\tHIDDEN\tOUTPUT\tDIRECTIONS\tFEATURES", r.Layers, func(k int, l layerInfo) []any {
		return []any{k, l.Kind, l.Name, l.InputSize, l.HiddenSize, l.OutputSize, l.Directions, cmp.Or(strings.Join(l.Features, ", "), "-")}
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
	_, err := io.WriteString(w, text.String())
	return err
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
