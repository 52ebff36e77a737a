package tf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// The default names of TensorFlow's cells.
const (
	basicCell = "basic_lstm_cell"
	fullCell  = "lstm_cell"
	cudnnCell = "cudnn_compatible_lstm_cell"
)

// A call is one of TensorFlow's ways to run a stack of cells.
type call struct {
	scope string // its default scope
	// place is the scope, within the call's, that holds a cell.
	place string
	// code takes the cells of each direction, with commas between them, and the scope.
	code string
	fits func(rnn.Stack) bool
}

const (
	oneWayCode = `x, _ = tf.nn.dynamic_rnn(%s, x, lengths, dtype=tf.float32, scope=%%[3]q)`
	twoWayCode = `x = tf.concat(tf.nn.bidirectional_dynamic_rnn(%s, %s, x, lengths, dtype=tf.float32, scope=%%[3]q)[0], 2)`
)

// calls has the simplest first.
var calls = []call{
	{"rnn", "", fmt.Sprintf(oneWayCode, "%[1]s"), func(s rnn.Stack) bool { return oneWay(s) && len(s) == 1 }},
	{"rnn", "/multi_rnn_cell/cell_K", fmt.Sprintf(oneWayCode, "tf.nn.rnn_cell.MultiRNNCell([%[1]s])"), oneWay},
	{"bidirectional_rnn", "/DIRECTION", fmt.Sprintf(twoWayCode, "%[1]s", "%[2]s"), func(s rnn.Stack) bool { return !oneWay(s) && len(s) == 1 }},
	{
		"stack_bidirectional_rnn", "/cell_K/bidirectional_rnn/DIRECTION",
		`x, _, _ = tf.contrib.rnn.stack_bidirectional_dynamic_rnn([%[1]s], [%[2]s], x, sequence_length=lengths, dtype=tf.float32, scope=%[3]q)`,
		func(s rnn.Stack) bool { return !oneWay(s) && !s[len(s)-1].Separate },
	},
	{
		"bidirectional_rnn", "/DIRECTION/multi_rnn_cell/cell_K",
		fmt.Sprintf(twoWayCode, "tf.nn.rnn_cell.MultiRNNCell([%[1]s])", "tf.nn.rnn_cell.MultiRNNCell([%[2]s])"),
		func(s rnn.Stack) bool { return !oneWay(s) && (len(s) == 1 || s[1].Separate) },
	},
}

func oneWay(s rnn.Stack) bool { return len(s[0].Cells) == 1 }

func (c call) placeOf(layer, direction int) string {
	return strings.NewReplacer("K", fmt.Sprint(layer), "DIRECTION", []string{"fw", "bw"}[direction]).Replace(c.place)
}

// scopeOf returns the scope in which the call would give the cells the names that they have.
func (c call) scopeOf(stack rnn.Stack) (scope string, ok bool) {
	scope = strings.TrimSuffix(parent(stack[0].Cells[0].Name), c.placeOf(0, forward))
	for k, l := range stack {
		for direction, cell := range l.Cells {
			// Alone in its scope, only a cell's class shows that TensorFlow named it.
			if parent(cell.Name) != scope+c.placeOf(k, direction) || validScope(cell.Name) != cell.Name || c.place == "" && !lstmClass.MatchString(class(cell.Name)) {
				return "", false
			}
		}
	}
	return scope, scope != ""
}

// callFor picks the call that gives the cells the names that they have, or else the simplest.
func callFor(stack rnn.Stack) (chosen call, scope string, kept bool) {
	for _, c := range slices.Backward(calls) {
		if !c.fits(stack) {
			continue
		}
		if scope, ok := c.scopeOf(stack); ok {
			return c, scope, true
		}
		chosen = c
	}
	return chosen, stack[0].Name, false
}

// addCells is the [stackAdder] for a CPU.
func (e *export) addCells(stack rnn.Stack) (int, error) {
	for k := 2; k < len(stack); k++ {
		if stack[k].Separate != stack[1].Separate {
			stack = stack[:k]
		}
	}
	call, scope, kept := callFor(stack)
	scope = e.claim(scope, call.scope, true)
	var code [2][]string
	for k, l := range stack {
		e.names[l] = scope
		for direction, c := range l.Cells {
			if feature := inexpressible(&c); feature != "" {
				return 0, fmt.Errorf("cell %q has %s, which TensorFlow 1's cells cannot express; export to onnx, or save the model as .lstm", c.Name, feature)
			}
			if k == 0 {
				c.Kernel, c.Input = saveable.WideKernel(l, direction), l.InputSize()
			}
			c.Name = scope + call.placeOf(k, direction) + "/" + cellName(&c, kept)
			e.addCell(c)
			code[direction] = append(code[direction], cellCode(&c))
		}
	}
	e.code = append(e.code, fmt.Sprintf(call.code, strings.Join(code[forward], ", "), strings.Join(code[backward], ", "), scope))
	return len(stack), nil
}

func inexpressible(c *rnn.Cell) string {
	a := c.Activations.Resolved()
	switch {
	case a.Gate.Function != rnn.Sigmoid || a.Candidate != a.Output || a.Output.Function == rnn.HardSigmoid:
		return "the activations " + a.String()
	case c.GateClip != 0:
		return "a clip on its gates"
	}
	return ""
}

// cellName is the last part of a cell's scope. The names from before TensorFlow 1.0,
// which are those of classes, give way to today's.
func cellName(c *rnn.Cell, kept bool) string {
	name, basic := base(c.Name), !c.HasPeepholes() && len(c.Projection) == 0 && c.CellClip == 0
	switch {
	case !kept || strings.HasSuffix(name, "Cell") || strings.HasSuffix(name, "Wrapper"):
	case name == cudnnCell && basic && c.Activations.Standard(), class(name) != cudnnCellClass && (basic || name != basicCell):
		return name
	}
	if basic {
		return basicCell
	}
	return fullCell
}

// addCell stores one bias, less the forget bias that the cell adds by default.
func (e *export) addCell(c rnn.Cell) {
	if base(c.Name) != cudnnCell {
		settings := c
		settings.ForgetBias = 1
		e.flagged = append(e.flagged, &rnn.LSTM{Cells: []rnn.Cell{settings}})
		c.ForgetBias--
	}
	if c.ForgetBias != 0 || len(c.RecurrentBias) > 0 || len(c.Bias) == 0 {
		c.Bias, c.RecurrentBias = c.TotalBias(), nil
	}
	e.addSlots(c.Slots())
}

// addOpaque is the [stackAdder] for a GPU.
func (e *export) addOpaque(stack rnn.Stack) (int, error) {
	layout := saveable.LayoutOf(stack)
	if layout.Projection > 0 {
		return 0, fmt.Errorf("cell %q has a projection, which CudnnLSTM cannot express; export to tf", stack[0].Cells[0].Name)
	}
	stack = stack[:layout.Layers]
	opaque, err := saveable.ToOpaque(layout, stack)
	if err != nil {
		return 0, fmt.Errorf("%w; export to tf, keras or onnx", err)
	}
	scope := e.claim(stack[0].Name, "cudnn_lstm", true)
	e.addVariable(join(scope, opaqueName), opaque, len(opaque))
	for k, l := range stack {
		e.names[l] = scope
		for direction, c := range l.Cells {
			c.Name, c.Kernel, c.Input = canonicalScope(scope, k, direction, len(l.Cells)), saveable.WideKernel(l, direction), l.InputSize()
			e.addCell(c)
		}
	}
	e.code = append(e.code, cudnnCode(layout.Geometry, scope))
	return len(stack), nil
}
