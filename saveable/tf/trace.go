package tf

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/tfgraph"
)

const (
	allSteps      = -1
	maxTraceDepth = 2048 // ops in a row
	maxStrands    = 1 << 14
)

// A view says how to read a tensor: as one step's [batch, features], which is the
// zero view, or as a sequence.
type view struct {
	sequence    bool
	time, batch int // axes
	at          int // the time step of interest, or allSteps
}

var timeMajor = view{sequence: true, time: 0, batch: 1, at: allSteps}

func (v view) axis(a int) int {
	if a >= 0 {
		return a
	}
	if v.sequence {
		return a + 3
	}
	return a + 2
}

func (v view) isFeatures(axis tfgraph.Value) bool {
	features := 1
	if v.sequence {
		features = 3 - v.time - v.batch
	}
	a := axis.Ints()
	return len(a) == 1 && v.axis(a[0]) == features
}

// whole returns the view of all time steps.
func (v view) whole() view {
	if v.sequence {
		v.at = allSteps
	}
	return v
}

// A strand is where a range of a tensor's features comes from: a step's h or c, a
// whole run's h, or else a value from outside.
type strand struct {
	step    *step
	isState bool // c rather than h
	run     *run
	outside tfgraph.Value
	view    view   // of outside
	list    string // stands for a sequence of several outside values

	width     int  // 0 if unknown
	at        int  // the time step taken, or allSteps
	reversed  bool // in time
	symmetric bool // the same when reversed
	delay     int  // in iterations of a loop
}

// A tracer follows values back through the ops that leave them as they are at inference.
type tracer struct {
	outputs map[tfgraph.Value]strand // of all steps
	traced  map[query][]strand
	depth   int
}

type query struct {
	value tfgraph.Value
	view  view
}

// trace returns the strands of a value, which are shared and must not be changed.
func (t *tracer) trace(v tfgraph.Value, in view) []strand {
	q := query{v.Source(), in}
	if strands, ok := t.traced[q]; ok {
		return strands
	}
	at := allSteps
	if in.sequence {
		at = in.at
	}
	// This stands while the value is being traced, which ends any cycle.
	t.traced[q] = []strand{{outside: q.value, view: in.whole(), at: at}}
	if out, ok := t.outputs[q.value]; ok && out.step.view == in.whole() {
		out.at = at
		t.traced[q] = []strand{out}
	} else if t.depth < maxTraceDepth {
		t.depth++
		if strands := t.through(q.value, in); len(strands) > 0 && len(strands) <= maxStrands {
			t.traced[q] = strands
		}
		t.depth--
	}
	return t.traced[q]
}

// through traces the inputs of an op that only moves values. It is nil for any other.
func (t *tracer) through(v tfgraph.Value, in view) []strand {
	switch v.Op {
	case "Concat":
		var strands []strand
		for i := 0; i < len(v.Inputs)-1 && len(strands) <= maxStrands && in.isFeatures(v.In(-1)); i++ {
			strands = append(strands, t.trace(v.In(i), in)...)
		}
		return strands
	case "Mul":
		for _, kept := range []tfgraph.Value{droppedOut(v), lengthMasked(v)} {
			if kept != tfgraph.None {
				return t.trace(kept, in)
			}
		}
	case "Select":
		if pastEnd(v.In(0)) {
			return t.trace(v.In(2), in)
		}
	case "Merge":
		return t.throughMerge(v, in)
	}
	if in.sequence {
		return t.throughSequence(v, in)
	}
	return t.throughStep(v)
}

func (t *tracer) throughStep(v tfgraph.Value) []strand {
	switch v.Op {
	case "TensorArrayRead":
		if filled := v.Arg(2); v.Arg(1).Carried() != tfgraph.None && filled.Is("TensorArrayScatter") {
			return t.trace(filled.In(2), timeMajor)
		}
	case "Unpack":
		if axis := timeMajor.axis(v.Int("axis")); axis == 0 || axis == 1 {
			return t.trace(v.In(0), view{sequence: true, time: axis, batch: 1 - axis, at: v.Output})
		}
	// These two take a state apart where state_is_tuple is false.
	case "Split":
		if parts := v.Int("num_split"); parts > 0 && lastAxis(v.In(0)) {
			strands := t.trace(v.In(1), view{})
			width := totalWidth(strands) / parts
			return cut(strands, v.Output*width, width)
		}
	case "Slice":
		if begin, size := v.In(1).Ints(), v.In(2).Ints(); len(begin) == 2 && len(size) == 2 && begin[0] == 0 && size[0] == -1 {
			return cut(t.trace(v.In(0), view{}), begin[1], size[1])
		}
	}
	return nil
}

func (t *tracer) throughSequence(v tfgraph.Value, in view) []strand {
	switch v.Op {
	case "Transpose":
		if perm := v.In(1).Ints(); slices.Equal(slices.Sorted(slices.Values(perm)), []int{0, 1, 2}) {
			in.time, in.batch = perm[in.time], perm[in.batch]
			return t.trace(v.In(0), in)
		}
	case "Reverse", "ReverseSequence":
		axes := v.In(1).Ints()
		if v.Is("ReverseSequence") {
			axes = []int{v.Int("seq_dim")}
		}
		if len(axes) == 1 && in.axis(axes[0]) == in.time {
			return changed(t.trace(v.In(0), in), func(s *strand) { s.reversed = !s.reversed })
		}
	case "TensorArrayGather":
		exit := v.Arg(2)
		if write := exit.Arg(0).Carried().Source(); exit.Is("Exit") && write.Is("TensorArrayWrite") &&
			write.Arg(1).Carried() != tfgraph.None && in.whole() == timeMajor {
			return changed(t.trace(write.In(2), view{}), func(s *strand) { s.at = in.at })
		}
	case "Pack":
		if in.axis(v.Int("axis")) != in.time || in.time+in.batch != 1 {
			return nil
		}
		if in.at != allSteps {
			return t.trace(v.In(in.at), view{})
		}
		return t.traceSteps(v.Inputs, view{})
	}
	return nil
}

// throughMerge follows a loop variable into the last iteration, and a choice into
// all its branches, which must agree.
func (t *tracer) throughMerge(v tfgraph.Value, in view) []strand {
	if carried := v.Carried(); carried != tfgraph.None {
		return changed(t.trace(carried, in), func(s *strand) { s.delay++ })
	}
	var agreed []strand
	for _, branch := range v.Inputs {
		if branch.Is("Switch") && branch.Output == 1 && pastEnd(branch.In(1)) {
			continue
		}
		strands := t.trace(branch, in)
		if agreed != nil && !slices.Equal(agreed, strands) {
			return nil
		}
		agreed = strands
	}
	return agreed
}

// traceSteps traces the values that a sequence has at each time step, or in all
// at once if there is one. The strands stand for whole sequences.
func (t *tracer) traceSteps(values []tfgraph.Value, in view) []strand {
	if len(values) == 0 {
		return nil
	}
	columns := make([][]strand, len(t.trace(values[0], in)))
	for _, v := range values {
		strands := t.trace(v, in)
		if len(strands) != len(columns) {
			return []strand{{outside: values[0].Source(), list: "uneven", at: allSteps}}
		}
		for i, s := range strands {
			if s.step != nil && s.step.run != nil && !s.isState && s.delay == 0 {
				if s.step.unrolled {
					s.at = s.step.position
				}
				s.step, s.run = nil, s.step.run
			}
			columns[i] = append(columns[i], s)
		}
	}
	strands := make([]strand, len(columns))
	for i, column := range columns {
		strands[i] = sequenceOf(column)
	}
	return strands
}

// sequenceOf joins the strands of successive time steps. The same steps in the
// opposite order give the same strand, reversed.
func sequenceOf(steps []strand) strand {
	first := steps[0]
	if len(steps) == 1 && first.at == allSteps && first.view.sequence {
		return first
	}
	rising, falling := true, true
	names := make([]string, len(steps))
	for k, s := range steps {
		names[k] = fmt.Sprintf("%p %p %p %v %v", s.step, s.run, s.outside.Node, []int{s.outside.Output, s.at, s.delay}, s.reversed != first.reversed)
		at := s.at
		s.at = first.at
		rising = rising && s == first && at == k
		falling = falling && s == first && at == len(steps)-1-k
	}
	whole := first
	whole.at = allSteps
	switch {
	case len(steps) == 1 && first.at == allSteps && first.run != nil:
	case rising || falling:
		whole.reversed, whole.symmetric = first.reversed != !rising, rising && falling
	default:
		backwards := slices.Clone(names)
		slices.Reverse(backwards)
		order := slices.Compare(names, backwards)
		whole = strand{at: allSteps, reversed: first.reversed != (order > 0), symmetric: order == 0, list: fmt.Sprint(names)}
		if order > 0 {
			whole.list = fmt.Sprint(backwards)
		}
	}
	return whole
}

// same reports whether two sequences are equal once the first is reversed or not.
func (s strand) same(other strand, reversed bool) bool {
	inOrder := s.symmetric || other.symmetric || (s.reversed != other.reversed) == reversed
	s.reversed, s.symmetric, s.width = other.reversed, other.symmetric, other.width
	return inOrder && s == other
}

func changed(strands []strand, change func(*strand)) []strand {
	strands = slices.Clone(strands)
	for i := range strands {
		change(&strands[i])
	}
	return strands
}

func totalWidth(strands []strand) (width int) {
	for _, s := range strands {
		width += s.width
	}
	return width
}

// cut returns the strands that make up a range of features, or nil if none do.
func cut(strands []strand, start, width int) []strand {
	var kept []strand
	at := 0
	for _, s := range strands {
		if s.width == 0 {
			return nil
		}
		if at >= start && at+s.width <= start+width {
			kept = append(kept, s)
		}
		at += s.width
	}
	if totalWidth(kept) != width {
		return nil
	}
	return kept
}
