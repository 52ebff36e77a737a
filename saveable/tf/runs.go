package tf

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/tfgraph"
)

// A run is one pass of a cell over a sequence. A cell has several if it serves
// several layers or directions, or several copies of the model.
type run struct {
	cell   *cell  // nil for a cuDNN layer
	kernel string // the name of its kernel or opaque buffer
	steps  []*step
	input  []strand

	// Set by a wiring:
	depth, direction int
	paired           bool // whether its layer has two directions
}

// A sum is an addition of a step's output and another value.
type sum struct {
	op    *tfgraph.Node
	other []strand
}

// findRuns finds what the graph computes with each cell. A cell whose equations or
// recurrence are not an LSTM's gets an error.
func (m *meta) findRuns(cells []*cell) {
	for _, c := range cells {
		if c.other == "" && c.err == nil && len(c.kernel) > 0 {
			c.err = m.findSteps(c)
		}
	}
	var runs []*run
	for _, n := range m.Nodes {
		if names := m.weightNames(n.In(weightInputs["CudnnRNN"])); n.Is("CudnnRNN") && len(names) == 1 {
			r := m.cudnnRun(n, names[0])
			m.cudnn[names[0]], runs = append(m.cudnn[names[0]], r), append(runs, r)
		}
	}
	for _, c := range cells {
		if c.err == nil {
			c.err = m.chainSteps(c)
		}
		runs = append(runs, c.runs...)
	}
	clear(m.traced) // some strands were traced before their steps had runs
	for _, r := range runs {
		r.input = m.traceSteps(r.inputs(), r.steps[0].view)
	}
	m.findOutputUses()
}

func (m *meta) findSteps(c *cell) error {
	for _, op := range m.users[c.kernel[0].Name] {
		s, err := m.matchStep(c, op)
		if err != nil {
			return err
		}
		if c.steps = append(c.steps, s); s.settings != c.steps[0].settings {
			return fmt.Errorf("the graph uses %q with different settings, in %v and %v", c.scope, c.steps[0].op, op)
		}
		m.outputs[s.newH] = strand{step: s, width: c.output}
		m.outputs[s.newC] = strand{step: s, width: c.hidden, isState: true}
	}
	if len(c.steps) > 0 {
		return nil
	}
	if op := m.computesWith(c); op != nil {
		return fmt.Errorf("%q reaches %v in a way that is not supported; if the cell is a standard LSTM, move the .meta away and give --forget-bias", c.kernel[0].Name, op)
	}
	return nil
}

func (m *meta) cudnnRun(op *tfgraph.Node, buffer string) *run {
	s := &step{op: op, x: op.In(0), newH: op.Out(0), view: timeMajor}
	if !op.Bool("time_major", true) {
		s.view.time, s.view.batch = 1, 0
	}
	s.run = &run{kernel: buffer, steps: []*step{s}}
	m.outputs[s.newH] = strand{step: s}
	return s.run
}

// chainSteps joins a cell's steps into runs, by the state that each hands to the next.
func (m *meta) chainSteps(c *cell) error {
	for _, s := range c.steps {
		before, looped, err := m.stepBefore(s)
		if err != nil {
			return err
		}
		s.unrolled = !looped && !s.view.sequence
		if before != nil && before.run != nil && before.position == len(before.run.steps)-1 {
			s.run = before.run
		} else {
			s.run = &run{cell: c, kernel: c.kernel[0].Name}
			c.runs = append(c.runs, s.run)
		}
		s.position, s.run.steps = len(s.run.steps), append(s.run.steps, s)
	}
	return nil
}

// stepBefore returns the step whose state s continues from, if any, or reports that
// a loop carries its own state back to it.
func (m *meta) stepBefore(s *step) (before *step, looped bool, err error) {
	if s.view.sequence {
		return nil, false, nil
	}
	h, c := m.trace(s.h, view{}), m.trace(s.c, view{})
	if from := h[0].step; len(h) == 1 && len(c) == 1 && from != nil && from.cell == s.cell && c[0].step == from &&
		!h[0].isState && c[0].isState && h[0].delay == c[0].delay && h[0].delay <= 1 {
		if h[0].delay == 0 {
			return from, false, nil
		}
		return nil, from == s, nil
	}
	// Anything else must be an initial state, which this pass of the cell has not touched.
	for i, v := range []tfgraph.Value{s.c, s.h} {
		if slices.ContainsFunc(m.upstream([]tfgraph.Value{v}, "Exit"), func(from *step) bool { return from.cell == s.cell }) {
			evidence := fmt.Sprintf("%v does not get the last step's h and c", s.op)
			for _, strand := range slices.Concat([][]strand{c, h}[i:]...) {
				if strand.outside.Node != nil {
					evidence = fmt.Sprintf("its state passes through %v", strand.outside.Node)
					break
				}
			}
			return nil, false, unsupported(s.cell.scope, "other ops between its time steps, as in zoneout", evidence)
		}
	}
	return nil, false, nil
}

// upstream lists the nearest steps that the values depend on, looking through any op but these.
func (m *meta) upstream(values []tfgraph.Value, barriers ...string) []*step {
	var steps []*step
	tfgraph.Walk(&tfgraph.Node{Inputs: values}, func(n *tfgraph.Node) []*tfgraph.Node {
		if n.Is(shapeOps...) || n.Is(barriers...) {
			return nil
		}
		var next []*tfgraph.Node
		for i, v := range n.Inputs {
			if out, ok := m.outputs[v]; ok {
				steps = append(steps, out.step)
			} else if i == 0 || !n.Is("Switch") {
				next = append(next, v.Node)
			}
		}
		return next
	})
	return steps
}

// opBefore returns the op that makes r's input out of the output of one of these
// steps, if there is one, and the variant that it points to, if any.
func (m *meta) opBefore(r *run, among func(*step) bool) (op *tfgraph.Node, variant string) {
	for _, s := range m.trace(r.steps[0].x, r.steps[0].view) {
		if s.outside.Node == nil || !slices.ContainsFunc(m.upstream([]tfgraph.Value{s.outside}), among) {
			continue
		}
		if s.outside.Is("Add") && slices.ContainsFunc(s.outside.Inputs, func(v tfgraph.Value) bool { return m.trace(v, s.view)[0].step != nil }) {
			return s.outside.Node, residual
		}
		return s.outside.Node, variantIn(base(parent(s.outside.Name)))
	}
	return nil, ""
}

// findOutputUses records what wrappers do to the cells' outputs.
func (m *meta) findOutputUses() {
	output := func(strands []strand) *step {
		if len(strands) == 1 && !strands[0].isState && strands[0].delay == 0 {
			return strands[0].step
		}
		return nil
	}
	for _, n := range m.Nodes {
		switch n.Op {
		case "Add":
			for i := range 2 {
				if s := output(m.trace(n.In(i), view{})); s != nil {
					m.sums[s] = append(m.sums[s], sum{n, m.trace(n.In(1-i), view{})})
				}
			}
		case "TensorArrayWrite":
			strands := m.trace(n.In(2), view{})
			if s := output(strands); s != nil {
				m.recorded[s] = true
				continue
			}
			// A product with more weights is a head, which the user chooses to leave out.
			for _, s := range m.upstream([]tfgraph.Value{n.In(2)}, "MatMul", "Enter", "Exit", "NextIteration") {
				if m.altered[s] = n.Arg(2).Node; len(strands) == 1 && strands[0].outside.Node != nil {
					m.altered[s] = strands[0].outside.Node
				}
			}
		}
	}
}

func (r *run) inputs() []tfgraph.Value {
	values := make([]tfgraph.Value, len(r.steps))
	for i, s := range r.steps {
		values[i] = s.x
	}
	return values
}

// reads reports whether r, going in a direction, reads the outputs of these runs
// and nothing else. A backward run takes and gives its sequence reversed.
func (r *run) reads(direction int, below ...*run) bool {
	return slices.EqualFunc(r.input, below, func(s strand, from *run) bool {
		return from != nil && s.same(strand{run: from, at: allSteps}, from.direction != direction)
	})
}

// layerBelow returns the runs that r's input comes from, if they make up one whole layer.
func (r *run) layerBelow() []*run {
	var below []*run
	for direction, s := range r.input {
		if s.run == nil || s.run.direction != direction || s.run.paired != (len(r.input) == 2) || s.run.depth != r.input[0].run.depth {
			return nil
		}
		below = append(below, s.run)
	}
	return below
}

func (r *run) readsWholeLayer() bool {
	below := r.layerBelow()
	return len(below) > 0 && r.reads(r.direction, below...)
}
