package onnx

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A flow is the output of a chain of layers: a vector for each sequence, or for each step.
// Weights are read only for the one chain that is finally built.
type flow struct {
	kind     flowKind
	below    *flow
	size     int
	nodes    []*node          // those that hold its layer's weights
	layer    func() rnn.Layer // nil if it adds none
	steps    bool
	repeated bool // its steps come from a repeat, so the lengths do not apply
	hasLSTM  bool
	twoWay   bool // a step depends on later ones

	directions int           // of an LSTM
	merge      rnn.MergeMode // of a merge
	children   map[flowKind]*flow
}

type flowKind int

const (
	otherFlow flowKind = iota
	inputFlow
	idsFlow
	fromIDsFlow
	lstmFlow
	denseFlow
	sigmoidFlow
	reverseFlow
	lastFlow
	finalFlow
	cellStateFlow
)

func (f *flow) then(kind flowKind, size int, layer func() rnn.Layer, nodes ...*node) *flow {
	switch f.kind {
	case cellStateFlow:
		refuse("it computes on an LSTM's cell state, and only h can feed other layers")
	case idsFlow, fromIDsFlow:
		refuse(onlyAsIDs)
	}
	return &flow{
		kind: kind, below: f, size: size, layer: layer, nodes: nodes,
		steps: f.steps && kind != lastFlow && kind != finalFlow, repeated: f.repeated, hasLSTM: f.hasLSTM || kind == lstmFlow,
		twoWay: f.twoWay || kind == reverseFlow,
	}
}

// child returns the one flow of a kind that has no settings, so that equal flows are identical.
func (f *flow) child(kind flowKind, layer rnn.Layer) *flow {
	if f.children == nil {
		f.children = map[flowKind]*flow{}
	}
	if f.children[kind] == nil {
		f.children[kind] = f.then(kind, f.size, func() rnn.Layer { return layer })
	}
	return f.children[kind]
}

func (f *flow) reversed() *flow {
	if f.kind == reverseFlow {
		return f.below
	}
	return f.child(reverseFlow, &rnn.Reverse{Size: f.size})
}

func (f *flow) last() *flow {
	if !f.hasLSTM {
		refuse("it keeps a single step of the input, before any LSTM")
	}
	return f.child(lastFlow, &rnn.Last{Size: f.size})
}

func (f *flow) first() *flow { return f.reversed().last() }

func (f *flow) final() *flow { return f.child(finalFlow, &rnn.Final{Size: f.size}) }

func (f *flow) repeat(steps int) *flow {
	r := f.then(otherFlow, f.size, func() rnn.Layer { return &rnn.Repeat{Size: f.size, Steps: steps} })
	r.steps, r.repeated = true, true
	return r
}

// finalOf returns the LSTM whose final h in a direction the flow holds, or nil.
func (f *flow) finalOf(direction int) *flow {
	lstm := f.below
	switch {
	case f.kind == lastFlow && direction == 1 && lstm.kind == reverseFlow:
		lstm = lstm.below
	case f.kind != finalFlow && (f.kind != lastFlow || direction == 1):
		return nil
	}
	if lstm.kind != lstmFlow || direction >= lstm.directions {
		return nil
	}
	return lstm
}

// features returns a value that holds a whole flow.
func (it *interpreter) features(f *flow, axes []axis) *value {
	v := &value{axes: axes, elements: it.newElements(f.size)}
	for i := range v.elements {
		v.elements[i] = element{size{n: int64(i)}, f}
	}
	return v
}

// derive puts each feature of a value through a layer that keeps features apart.
func (it *interpreter) derive(v *value, layer func(*flow) *flow) *value {
	derived := &value{axes: v.axes, elements: it.newElements(len(v.elements))}
	var from, to *flow
	for i, e := range v.elements {
		if from != e.flow {
			from, to = e.flow, layer(e.flow)
		}
		derived.elements[i] = element{e.size, to}
	}
	return derived
}

// consecutive returns the flow whose features the elements are, from an offset on, or nil.
func consecutive(elements []element, offset int) *flow {
	for i, e := range elements {
		if e.flow != elements[0].flow || e.n != int64(offset+i) {
			return nil
		}
	}
	return elements[0].flow
}

func whole(elements []element) *flow {
	if f := consecutive(elements, 0); f != nil && f.size == len(elements) {
		return f
	}
	return nil
}

// flowOf returns the flow whose features are all that a value holds, in order.
func (it *interpreter) flowOf(v *value) *flow {
	if !v.isData() {
		refuse("it takes %s where data from the input is supported", v.what())
	}
	elements := v.elements
	if f := whole(elements); f != nil {
		return f
	}
	if half := len(elements) / 2; len(elements) == 2*half {
		if f := bothDirections(elements[:half], elements[half:]); f != nil {
			return f
		}
	}
	f := elements[0].flow
	if slices.ContainsFunc(elements, func(e element) bool { return e.flow != f }) {
		refuse("it joins the results of different layers or steps; only a chain of layers is supported, with no branches")
	}
	if !f.hasLSTM {
		refuse("it takes only some of the input's features, or reorders them; do that before the model")
	}
	// A matrix of zeros and ones picks features, such as the one direction in h_n[-1].
	return f.then(otherFlow, len(elements), func() rnn.Layer {
		picker := it.newDense("select", f.size, len(elements))
		for i, e := range elements {
			picker.Kernel[int(e.n)*len(elements)+i] = 1
		}
		return picker
	})
}

// bothDirections returns the bidirectional LSTM, or its final state, that two halves make up, or nil.
func bothDirections(front, back []element) *flow {
	f, b := consecutive(front, 0), consecutive(back, len(back))
	if f != nil && b != nil {
		if lstm := b.finalOf(1); lstm != nil && lstm == f.finalOf(0) && lstm.size == 2*len(back) {
			return lstm.final()
		}
	}
	if f, b = whole(front), whole(back); f == nil || b == nil {
		return nil
	}
	if b.kind == reverseFlow {
		return pair(f, b.below)
	}
	if lstm := pair(f.finalOf(0), b.finalOf(0)); lstm != nil {
		return lstm.final()
	}
	return nil
}

// pair joins two one-way LSTMs, of which the second runs in reversed time, or returns nil.
func pair(forward, backward *flow) *flow {
	if forward == nil || backward == nil || forward.directions != 1 || backward.directions != 1 || forward.size != backward.size {
		return nil
	}
	below := forward.below
	separate := backward.below != below.reversed()
	if separate {
		if below = pair(below, backward.below); below == nil {
			return nil
		}
	}
	both := below.then(lstmFlow, 2*forward.size, func() rnn.Layer {
		l := forward.layer().(*rnn.LSTM)
		l.Cells, l.Separate = append(l.Cells, backward.layer().(*rnn.LSTM).Cells...), separate
		return l
	}, forward.nodes[0], backward.nodes[0])
	both.directions, both.twoWay = 2, true
	return both
}

// network builds the chain that ends in a flow.
func (it *interpreter) network(f *flow) *rnn.Network {
	net := &rnn.Network{}
	for ; f != nil; f = f.below {
		if f.layer != nil {
			net.Layers = append(net.Layers, f.layer())
		}
	}
	slices.Reverse(net.Layers)
	taken := names{}
	for _, layer := range net.Layers {
		switch l := layer.(type) {
		case *rnn.Dense:
			l.Name = taken.unique(l.Name)
		case *rnn.LSTM:
			for i := range l.Cells {
				l.Cells[i].Name = taken.unique(l.Cells[i].Name)
			}
		}
	}
	if err := net.Validate(); err != nil {
		refuse("%w", err)
	}
	return net
}

// names counts how often each name has been asked for.
type names map[string]int

func (taken names) unique(name string) string {
	if taken[name]++; taken[name] == 1 {
		return name
	}
	return taken.unique(fmt.Sprint(name, "_", taken[name]-1))
}
