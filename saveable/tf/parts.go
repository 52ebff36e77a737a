package tf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A draft is a part with its ends in the graph, which show what it follows.
type draft struct {
	chain.Part
	cells stack
	// bottom has the runs of the first layer and top those of the last.
	bottom, top []*run
}

// findParts describes each recurrent network in the file.
func (r *reader) findParts() {
	inScope := map[string]int{}
	for _, c := range r.cells {
		for at := c.scope; at != ""; at = parent(at) {
			inScope[at]++
		}
	}
	for _, s := range stacksOf(r.cells) {
		name, scopes := s[0].scope, s.scopes()
		if i := slices.IndexFunc(scopes, func(scope string) bool { return inScope[scope] == len(s) }); i >= 0 {
			name = scopes[i]
		}
		r.drafts = append(r.drafts, r.draft(name, s, true))
	}
	r.addOpaque()
}

// find returns the parts within a scope, which may be some layers of a stack. A
// variable stands for its cell.
func (r *reader) find(name string) []chain.Part {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ":0"), "/")
	var found []draft
	for _, d := range r.drafts {
		if d.Name == name {
			return r.meta.link([]draft{d})
		}
		chosen := slices.DeleteFunc(slices.Clone(d.cells), func(c *cell) bool {
			return !within(c.scope, name) && !slices.Contains(c.tensors.names(), name)
		})
		switch {
		case len(chosen) > 0 && len(chosen) < len(d.cells):
			found = append(found, r.draft(name, chosen, false))
		case len(chosen) > 0 || within(d.Name, name) || slices.Contains(d.Tensors, name):
			found = append(found, d)
		}
	}
	return r.meta.link(found)
}

// link returns the parts, each naming the one that the graph shows it to read.
func (m *meta) link(drafts []draft) []chain.Part {
	topOf := map[*run]string{}
	for _, d := range drafts {
		for _, run := range d.top {
			topOf[run] = d.Name
		}
	}
	var parts []chain.Part
	for _, d := range drafts {
		var below []string
		for _, run := range d.bottom {
			name := ""
			if run.readsWholeLayer() {
				name = topOf[run.input[0].run]
			} else if d.Detour.From == nil {
				d.Detour = m.detour(run)
			}
			below = append(below, name)
		}
		if below = slices.Compact(below); len(below) == 1 {
			d.Follows = below[0]
		}
		parts = append(parts, d.Part)
	}
	return parts
}

// detour describes what lies between a run and the ones that its input depends on.
func (m *meta) detour(r *run) chain.Detour {
	d := chain.Detour{Through: "another order of time steps or features"}
	for _, s := range m.upstream(r.inputs()) {
		if s.run != nil && !slices.Contains(d.From, s.run.kernel) {
			d.From = append(d.From, s.run.kernel)
		}
	}
	if op, variant := m.opBefore(r, func(*step) bool { return true }); op != nil {
		if d.Through = op.String(); variant != "" {
			d.Through = variant + ", " + d.Through
		}
	}
	return d
}

// draft describes a stack, which is whole unless the user named only some of it.
func (r *reader) draft(name string, s stack, whole bool) draft {
	d := draft{Part: chain.Part{Name: name}, cells: s}
	for _, c := range s {
		d.Tensors = append(d.Tensors, c.tensors.names()...)
	}
	if !slices.ContainsFunc(s, func(c *cell) bool { return c.other == "" }) {
		d.Other = s[0].other
		return d
	}
	if d.Err = r.checkCells(s); d.Err != nil {
		return d
	}
	var layers []layer
	if slices.ContainsFunc(s, func(c *cell) bool { return len(c.steps) > 0 }) {
		w := wiring{meta: r.meta, cells: s}
		layers, d.Err = w.layers()
		d.bottom, d.top = w.ends()
	} else if d.Err = r.checkUnclaimed(s); d.Err == nil {
		layers, d.Err = s.layersByName(whole)
	}
	if d.Err = cmp.Or(d.Err, checkSizes(layers)); d.Err == nil {
		r.fill(&d.Part, layers)
	}
	return d
}

func (r *reader) checkCells(s stack) error {
	for _, c := range s {
		if c.other != "" {
			return fmt.Errorf("%q is %s in a stack of LSTM cells, which is not supported", c.scope, c.other)
		}
		// A HighwayWrapper has no scope of its own.
		if carry := r.weights.get(join(parent(c.scope), "carry_w")); carry != nil {
			return unsupported(c.scope, highway, fmt.Sprintf("the variable %q lies beside it", carry.Name))
		}
		if c.err != nil {
			if extra := r.unclaimed(c.scope, s); extra != "" && variantIn(extra) != "" {
				return unsupported(c.scope, variantIn(extra), fmt.Sprintf("it has the variable %q", extra))
			}
			return c.err
		}
	}
	if !slices.ContainsFunc(s, func(c *cell) bool { return c.place.direction == forward }) {
		return fmt.Errorf("%q is a backward direction, which cannot run without its forward one", s[0].scope)
	}
	return nil
}

// checkUnclaimed refuses a stack that has further weights inside it, where no
// graph shows what they do.
func (r *reader) checkUnclaimed(s stack) error {
	for _, c := range s {
		scope := c.scope
		if numbered := len(c.place.outer)+len(c.place.inner) > 0; numbered && len(s) > 1 {
			scope = c.place.layerScope
		}
		if extra := r.unclaimed(scope, s); extra != "" {
			return unsupported(c.scope, cmp.Or(variantIn(extra[len(scope):]), "more weights than an LSTM"), fmt.Sprintf("it has the variable %q", extra))
		}
	}
	return nil
}

// unclaimed returns the name of a weight in a scope that is none of the stack's, or "".
func (r *reader) unclaimed(scope string, s stack) string {
	for _, t := range r.weights.under(scope) {
		if !slices.ContainsFunc(s, func(c *cell) bool { return slices.Contains(c.tensors, t) }) {
			return t.Name
		}
	}
	return ""
}

func checkSizes(layers []layer) error {
	if len(layers) > rnn.MaxLayers {
		return fmt.Errorf("%d layers exceed the limit of %d", len(layers), rnn.MaxLayers)
	}
	for k, l := range layers {
		c, other := l.cells[0], l.cells[len(l.cells)-1]
		if c.input != other.input || c.hidden != other.hidden || c.output != other.output {
			return fmt.Errorf("the directions %q and %q differ in size, which is not supported: their kernels are %v and %v",
				c.scope, other.scope, c.kernel.shape(), other.kernel.shape())
		}
		if k == 0 {
			continue
		}
		below := layers[k-1].cells
		features := len(below) * below[0].output
		if l.separate {
			features = below[0].output
		}
		if c.input != features {
			return fmt.Errorf("%q takes %d features, but the layer below gives %d; ops between layers are not supported", c.scope, c.input, features)
		}
	}
	return nil
}

// fill gives a part its layers. Each further use of a cell is a copy, named SCOPE:N.
func (r *reader) fill(p *chain.Part, layers []layer) {
	var stack rnn.Stack
	p.Sources = map[string]chain.Sources{}
	uses := map[*cell]int{}
	for _, l := range layers {
		lstm := &rnn.LSTM{Name: p.Name, Separate: l.separate}
		for _, c := range l.cells {
			portable, sources := c.portable(r.metaName)
			if uses[c]++; uses[c] > 1 {
				portable.Name = fmt.Sprintf("%s:%d", c.scope, uses[c])
			}
			lstm.Cells, p.Sources[portable.Name] = append(lstm.Cells, portable), sources
		}
		stack = append(stack, lstm)
	}
	p.Layers = stack
	p.Load = func() error {
		for k, l := range layers {
			for i, c := range l.cells {
				if err := c.load(r.store, &stack[k].Cells[i]); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
