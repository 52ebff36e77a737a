package tf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// opaqueName is the variable in which a CudnnLSTM keeps cuDNN's buffer.
const opaqueName = "opaque_kernel"

// canonicalScope is where a CudnnLSTM saves a cell in portable form.
func canonicalScope(scope string, layer, direction, directions int) string {
	if directions == 1 {
		return join(scope, fmt.Sprintf("rnn/multi_rnn_cell/cell_%d/cudnn_compatible_lstm_cell", layer))
	}
	return join(scope, fmt.Sprintf("stack_bidirectional_rnn/cell_%d/bidirectional_rnn/%s/cudnn_compatible_lstm_cell", layer, []string{"fw", "bw"}[direction]))
}

// addOpaque adds the cuDNN layers. One that was saved in canonical form too is
// already a draft, and its buffer joins that.
func (r *reader) addOpaque() {
	buffers := map[string]bool{}
	for _, t := range r.weights {
		if base(t.Name) == opaqueName || len(r.meta.cudnn[t.Name]) > 0 {
			buffers[t.Name] = true
		}
	}
	for name := range r.meta.cudnn {
		buffers[name] = true
	}
	canonical := map[string]int{}
	for i, d := range r.drafts {
		if first := d.cells[0]; class(first.scope) == cudnnCellClass || d.Other != "" {
			canonical[first.place.stack] = i
		}
	}
	for _, name := range slices.Sorted(maps.Keys(buffers)) {
		d, t := r.cudnnDraft(name), r.weights.get(name)
		i, ok := canonical[placeOf(canonicalScope(parent(name), 0, forward, 1)).stack]
		if !ok {
			i, ok = canonical[placeOf(canonicalScope(parent(name), 0, forward, 2)).stack]
		}
		switch {
		case ok && base(name) == opaqueName:
			r.addSecondForm(&r.drafts[i], d, t)
		case t != nil:
			if d.Tensors = []string{name}; d.Other == "" && d.Err == nil {
				d.Err = r.fillOpaque(&d.Part, t)
			}
			r.drafts = append(r.drafts, d)
		}
	}
}

// cudnnDraft describes a buffer by its name and the ops that use it.
func (r *reader) cudnnDraft(name string) draft {
	runs := r.meta.cudnn[name]
	d := draft{Part: chain.Part{Name: name, Other: otherClasses[class(parent(name))]}, bottom: runs, top: runs}
	if base(name) == opaqueName && parent(name) != "" {
		d.Name = parent(name)
	}
	for _, op := range r.meta.cudnnOps(name) {
		d.Other = map[string]string{"gru": gru, "rnn_relu": plainRNN, "rnn_tanh": plainRNN}[op.Text("rnn_mode")]
		// auto_select skips the input matrix where the sizes allow that.
		g, known := geometryOf(op)
		if mode := op.Text("input_mode"); mode == "skip_input" || mode == "auto_select" && known && g.Input == g.Hidden {
			d.Err = unsupported(d.Name, "no input matrix (skip_input)", fmt.Sprintf("%v has the input mode %s", op, mode))
		}
	}
	return d
}

// addSecondForm joins a buffer, nil if it was not saved, to its canonical form, which is what runs.
func (r *reader) addSecondForm(d *draft, opaque draft, t *bundle.Tensor) {
	d.Name, d.Err = opaque.Name, cmp.Or(opaque.Err, d.Err)
	if len(opaque.top) > 0 {
		d.bottom, d.top = opaque.bottom, opaque.top
	}
	for _, l := range d.Layers {
		l.Name = d.Name
	}
	if t == nil {
		return
	}
	d.Tensors = append(d.Tensors, t.Name)
	// The buffer's geometry among the flags asks for it alone.
	if o := r.opts; d.Err == nil && d.Other == "" && min(o.InputSize, o.HiddenSize, o.Layers) > 0 && o.CheckGeometry(d.Layers) == nil {
		if part := d.Part; r.fillOpaque(&part, t) == nil && part.Layers.OutputSize() == d.Layers.OutputSize() {
			d.Part = part
			return
		}
	}
	if load, layers := d.Load, d.Layers; load != nil {
		d.Load = func() error { return cmp.Or(load(), r.joinBuffer(layers, t)) }
	}
}

// fillOpaque gives a part the layers that a buffer holds.
func (r *reader) fillOpaque(p *chain.Part, t *bundle.Tensor) error {
	layout, source, err := r.layout(t)
	if err != nil {
		return err
	}
	p.Settings = []rnn.Setting{{Layer: p.Name, Name: "geometry", Value: geometryFlags(layout.Geometry), Source: source}}
	var stack rnn.Stack
	for k := range layout.Layers {
		l := &rnn.LSTM{Name: p.Name}
		for direction := range layout.Directions() {
			name := canonicalScope(p.Name, k, direction, layout.Directions())
			l.Cells = append(l.Cells, rnn.Cell{Name: name, Input: layout.LayerInput(k), Hidden: layout.Hidden, Output: layout.Output()})
		}
		stack = append(stack, l)
	}
	p.Layers = stack
	p.Load = func() error {
		values, err := r.store.Read(t)
		if err != nil {
			return err
		}
		return loadBuffer(stack, layout, values)
	}
	return nil
}

// layout takes a buffer's geometry from the graph or else from the flags.
func (r *reader) layout(t *bundle.Tensor) (layout saveable.Layout, source string, err error) {
	g, recorded := r.meta.geometry(t)
	source = r.metaName
	if o := r.opts; !recorded {
		g, source = rnn.Geometry{Input: o.InputSize, Hidden: o.HiddenSize, Layers: o.Layers, Bidirectional: o.Bidirectional}, "flags"
	}
	layout.Geometry = g
	switch {
	case !recorded && (g.Input == 0 || g.Hidden == 0 || g.Layers == 0):
		err = fmt.Errorf("%q is an opaque cuDNN buffer of %d values, and no .meta gives its geometry; "+
			"give --input-size N --hidden-size N --layers N, and --bidirectional if it has two directions", t.Name, t.Len)
	case layout.Validate() != nil:
		err = fmt.Errorf("the geometry of %q, from %q: %w", t.Name, source, layout.Validate())
	case layout.Size() != t.Len:
		err = fmt.Errorf("%q has %d values, but an LSTM with %s (from %q) has %d", t.Name, t.Len, geometryFlags(g), source, layout.Size())
	}
	return layout, source, err
}

func geometryFlags(g rnn.Geometry) string {
	flags := fmt.Sprintf("--input-size %d --hidden-size %d --layers %d", g.Input, g.Hidden, g.Layers)
	if g.Bidirectional {
		return flags + " --bidirectional"
	}
	return flags
}

// cudnnOps lists the cuDNN ops that read a buffer.
func (m *meta) cudnnOps(name string) []*tfgraph.Node {
	return slices.DeleteFunc(slices.Clone(m.users[name]), func(n *tfgraph.Node) bool { return !n.Is("CudnnRNN", "CudnnRNNParamsToCanonical") })
}

// geometry finds the sizes of a buffer. The op that runs it has none, so they come
// from the op that saves it or else from the only geometry in the graph that fits.
func (m *meta) geometry(t *bundle.Tensor) (rnn.Geometry, bool) {
	ops := m.cudnnOps(t.Name)
	for _, op := range ops {
		if g, ok := geometryOf(op); ok {
			return g, true
		}
	}
	var fit []rnn.Geometry
	for _, n := range m.sizers {
		g, ok := geometryOf(n)
		if layout := (saveable.Layout{Geometry: g}); ok && len(ops) > 0 && n.Text("input_mode") == ops[0].Text("input_mode") &&
			g.Bidirectional == bidirectional(ops[0]) && layout.Validate() == nil && layout.Size() == t.Len {
			if n.Text("input_mode") != "auto_select" || g.Input != g.Hidden {
				fit = append(fit, g)
			}
		}
	}
	if fit = slices.Compact(fit); len(fit) != 1 {
		return rnn.Geometry{}, false
	}
	return fit[0], true
}

func geometryOf(op *tfgraph.Node) (rnn.Geometry, bool) {
	sizes := slices.Concat(op.In(0).Ints(), op.In(1).Ints(), op.In(2).Ints())
	if op.Is("CudnnRNN") || len(sizes) != 3 {
		return rnn.Geometry{}, false
	}
	return rnn.Geometry{Layers: sizes[0], Hidden: sizes[1], Input: sizes[2], Projection: op.Int("num_proj"), Bidirectional: bidirectional(op)}, true
}

func bidirectional(op *tfgraph.Node) bool { return op.Text("direction") == "bidirectional" }
