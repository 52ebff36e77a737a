package tf

import (
	"cmp"
	"fmt"
	"slices"
)

// A wiring works out from the graph how the cells of a stack feed one another.
// Every copy of the model in the graph must do it in the same way.
type wiring struct {
	*meta
	cells stack

	runs  []*run        // in the graph's order, so each follows those that it reads
	first map[*run]*run // the run of the lowest layer beneath each
	found []layer
}

// layers returns the stack's layers, in which a cell may appear more than once.
func (w *wiring) layers() ([]layer, error) {
	for _, c := range w.cells {
		if len(c.runs) == 0 {
			return nil, fmt.Errorf("the graph computes the other cells of the stack, but not %q", c.scope)
		}
		w.runs = append(w.runs, c.runs...)
	}
	slices.SortFunc(w.runs, func(a, b *run) int { return cmp.Compare(a.steps[0].op.ID, b.steps[0].op.ID) })
	w.first = map[*run]*run{}
	for _, r := range w.runs {
		if err := w.place(r); err != nil {
			return nil, err
		}
	}
	if err := w.checkOutputs(); err != nil {
		return nil, err
	}
	for _, r := range w.runs {
		if err := w.checkPlaced(r); err != nil {
			return nil, err
		}
	}
	return w.found, nil
}

// place gives a run its depth and direction, and enters its cell there.
func (w *wiring) place(r *run) error {
	separate := false
	below := r.input[0].run
	switch {
	case !slices.ContainsFunc(r.input, func(s strand) bool { return w.first[s.run] != nil }):
		r.depth, r.direction, r.paired, w.first[r] = 0, forward, false, r
		if partner := w.forwardPartner(r); partner != nil {
			r.direction, r.paired, partner.paired = backward, true, true
		}
	case w.first[below] == nil:
		return w.between(r)
	case len(r.input) == 1 && r.reads(below.direction, below):
		r.depth, r.direction, r.paired, w.first[r] = below.depth+1, below.direction, below.paired, w.first[below]
		separate = true
	case len(r.layerBelow()) == 2:
		r.depth, r.direction, r.paired, w.first[r] = below.depth+1, r.cell.place.direction, true, w.first[below]
		if !r.readsWholeLayer() && r.direction == forward {
			r.direction = backward // one cell serves both directions
		}
		if !r.readsWholeLayer() {
			return w.between(r)
		}
	default:
		return w.between(r)
	}
	if r.depth == len(w.found) {
		w.found = append(w.found, layer{make([]*cell, 2), separate})
	}
	l := w.found[r.depth]
	if l.cells[r.direction] = cmp.Or(l.cells[r.direction], r.cell); l.cells[r.direction] != r.cell || l.separate != separate {
		return w.between(r)
	}
	return nil
}

// forwardPartner returns the forward run that reads the same input as r, in the opposite order.
func (w *wiring) forwardPartner(r *run) *run {
	for _, other := range w.runs {
		if other == r {
			break
		}
		if w.first[other] == other && other.direction == forward && !other.paired &&
			r.cell.place.directed && other.cell.place.direction == forward && (r.cell.place.direction == backward || other.cell == r.cell) &&
			slices.EqualFunc(r.input, other.input, func(a, b strand) bool { return a.same(b, true) }) {
			return other
		}
	}
	return nil
}

// checkPlaced makes the checks that need every run to have its place.
func (w *wiring) checkPlaced(r *run) error {
	l := &w.found[r.depth]
	if w.first[r] == r {
		// A decoder may feed its own output back, which is its caller's business.
		for _, s := range w.upstream(r.inputs(), "ArgMax", "Multinomial") {
			if root := w.first[s.run]; root != nil && root != r {
				return w.between(r)
			}
		}
	}
	if r.cell.place.direction == backward && r.direction == forward {
		return w.between(r)
	}
	if len(l.cells) == 2 && l.cells[backward] == nil {
		l.cells, l.separate = l.cells[:1], false
	}
	if l.cells[forward] == nil || len(l.cells) == 1 && r.paired {
		return w.between(r)
	}
	return nil
}

// between is the error for a run whose input is not the layer below's output.
func (w *wiring) between(r *run) error {
	if op, variant := w.opBefore(r, w.owns); op != nil {
		return unsupported(r.cell.scope, cmp.Or(variant, "other ops between its layers"), fmt.Sprintf("its input comes from %v", op))
	}
	switch {
	case len(r.input) > 1 && slices.ContainsFunc(r.input, func(s strand) bool { return w.first[s.run] != nil }):
		return unsupported(r.cell.scope, "a skip connection or swapped directions", fmt.Sprintf("%v reads a Concat that is not the layer below, forward direction first", r.steps[0].op))
	case r.depth == 0 && r.cell.place.direction == backward:
		return unsupported(r.cell.scope, "an input of its own", fmt.Sprintf("%v does not read the forward direction's input in reverse", r.steps[0].op))
	}
	return unsupported(r.cell.scope, "other ops between its layers", fmt.Sprintf("%v does not read the output of the layer below, step for step", r.steps[0].op))
}

func (w *wiring) owns(s *step) bool { return slices.Contains(w.cells, s.cell) }

// checkOutputs refuses a wrapper that changes a cell's output. Around the top
// layer, no other layer's input would show it.
func (w *wiring) checkOutputs() error {
	inputs := map[strand]bool{}
	for _, r := range w.runs {
		for _, s := range r.steps {
			inputs[w.trace(s.x, s.view)[0]] = true
		}
	}
	for _, r := range w.runs {
		for _, s := range r.steps {
			for _, sum := range w.sums[s] {
				if inputs[sum.other[0]] {
					return unsupported(r.cell.scope, residual, fmt.Sprintf("%v adds its input to its output", sum.op))
				}
			}
			if op := w.altered[s]; op != nil && !w.recorded[s] && r.depth == len(w.found)-1 {
				return unsupported(r.cell.scope, "a wrapper that changes its output", fmt.Sprintf("its loop gives the result of %v", op))
			}
		}
	}
	return nil
}

// ends returns the runs of the first layer and of the last.
func (w *wiring) ends() (bottom, top []*run) {
	for _, r := range w.runs {
		if r.depth == 0 {
			bottom = append(bottom, r)
		}
		if r.depth == len(w.found)-1 {
			top = append(top, r)
		}
	}
	return bottom, top
}
