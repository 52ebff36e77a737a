package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/rnn"
)

// This file finds a network's two ends: which input is x and how it is laid out, and which output is y.

// layouts lists the roles that an input's axes can have, the likeliest first. f is the
// features, and 1 an axis of that size. With no t, the graph takes a single step.
var layouts = []string{"btf", "tbf", "bft", "tfb", "fbt", "ftb", "b1f", "1bf", "bt", "tb", "tf", "bf", "ft", "t", "b", "f"}

// maxFeatures bounds a step of the input, whose size is only the file's word.
const maxFeatures = 1 << 18

func declared(port *onnxpb.Port) *onnxpb.Shape { return port.GetType().GetTensorType().GetShape() }

// readWhole tries each input in each layout. An LSTM node accepts only the true one; if
// none passes, the one that got furthest has the error to report.
func (m *model) readWhole() (*reading, error) {
	failure, furthest := errors.New("no input of the graph has one to three axes, as a sequence does"), -1
	for _, port := range m.root.Input {
		if m.root.origins[port.Name].input != port {
			continue
		}
		for _, layout := range layouts {
			it := m.newInterpreter()
			var r *reading
			err := it.try(func() {
				if it.bind(port, layout) {
					r = it.readOutputs()
				}
			})
			switch {
			case r != nil || errors.As(err, new(damage)) || errors.As(err, new(unrunnable)):
				return r, err
			case err != nil && it.progress > furthest:
				failure, furthest = err, it.progress
			}
		}
	}
	return nil, failure
}

// bind makes an input x, if its declared shape allows the layout.
func (it *interpreter) bind(port *onnxpb.Port, layout string) bool {
	dims := declared(port).GetDim()
	if declared(port) == nil {
		dims = make([]*onnxpb.Shape_Dim, len(layout))
	}
	if len(dims) != len(layout) {
		return false
	}
	var axes []axis
	for i, role := range strings.Split(layout, "") {
		a := axis{size: size{n: dims[i].GetDimValue()}}
		free := a.n <= 0
		switch {
		case role == "1" && a.n != 1, role == "f" && free && i < len(layout)-1:
			return false
		case role == "f" && free:
			a = fixedAxis(it.inputSize(it.lstms[0]))
		case role == batchRole || role == timeRole:
			if a.role = role; free {
				a.size = map[string]size{batchRole: freeBatch, timeRole: freeSteps}[role]
			}
			if role == batchRole {
				it.batch = a.size
			} else {
				it.steps = a.size
			}
		}
		axes = append(axes, a)
	}
	f := &flow{kind: inputFlow, size: count(axes), steps: true}
	if f.size > maxFeatures {
		refuse("its input %q of shape %v has more than %d features", port.Name, axes, maxFeatures)
	}
	if floatType(port.GetType().GetTensorType().GetElemType()).Size() == 0 {
		f = f.ids()
	}
	it.port, it.x = port, it.features(f, axes)
	return true
}

func (it *interpreter) inputSize(lstm *node) int {
	it.active = lstm
	n := call{it, lstm, 0}.lastSize(inW)
	it.active = nil
	return n
}

// readOutputs takes as y the first output that needs all the weights that any output does.
// States come last, as every network returns them beside y.
func (it *interpreter) readOutputs() *reading {
	var results, states []*onnxpb.Port
	needed, seen := map[*node]bool{}, map[*flow]bool{}
	for _, port := range it.root.Output {
		v := it.evaluate(it.root, port.Name)
		if !v.isData() {
			continue
		}
		it.spend(len(v.elements), 8)
		for _, e := range v.elements {
			collectWeights(e.flow, needed, seen)
		}
		if slices.ContainsFunc(v.elements, func(e element) bool { return !it.isState(e.flow) }) {
			results = append(results, port)
		} else {
			states = append(states, port)
		}
	}
	if it.ragged != nil && it.padded != nil {
		refuse("the %v stops at each sequence's length, but the %v goes to the last step, so the result depends on the padding; use the final state h_n, and give every LSTM the lengths", it.ragged, it.padded)
	}
	var failure error
	for _, port := range slices.Concat(results, states) {
		f, err := it.outputFlow(port, needed)
		if err == nil {
			return &reading{it.network(f), it.used, []rnn.Setting{
				{Layer: it.port.Name, Name: "graph-input", Value: fmt.Sprint(it.x.axes), Source: it.name},
				{Layer: port.Name, Name: "graph-output", Value: fmt.Sprint(it.evaluate(it.root, port.Name).axes), Source: it.name},
			}}
		}
		failure = cmp.Or(failure, err)
	}
	panic(stop{cmp.Or(failure, errors.New("no output of the graph is computed from the input"))})
}

func (it *interpreter) isState(f *flow) bool {
	return f.kind == finalFlow || f.kind == cellStateFlow || f.kind == lstmFlow && it.steps == size{}
}

func collectWeights(f *flow, nodes map[*node]bool, seen map[*flow]bool) {
	for ; f != nil && !seen[f]; f = f.below {
		seen[f] = true
		for _, n := range f.nodes {
			nodes[n] = true
		}
	}
}

func (it *interpreter) outputFlow(port *onnxpb.Port, needed map[*node]bool) (f *flow, err error) {
	err = it.attempt(func() {
		v := it.evaluate(it.root, port.Name)
		it.spend(len(v.elements)+len(needed), 8)
		f = it.flowOf(v)
		own := map[*node]bool{}
		collectWeights(f, own, map[*flow]bool{})
		switch {
		case f.kind == cellStateFlow || !f.hasLSTM:
			refuse("it is not computed from an LSTM's h")
		case v.withRole(sortedRole) > 0:
			refuse("it has the sequences sorted by length; restore their order before exporting, or pack with enforce_sorted=False")
		case len(own) < len(needed):
			refuse("other outputs branch off and use weights that it does not; only a chain of layers is supported, so export one output")
		}
		// A graph of one step, whose output has no axis for it, gives the last of several.
		isFlat := it.steps == one && !f.repeated && !slices.ContainsFunc(v.axes, func(a axis) bool { return a.role == timeRole })
		if f.steps && (isFlat || it.steps == size{} && !it.takesState) {
			f = f.last()
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the output %q: %w", port.Name, err)
	}
	return f, nil
}

// readLayer reads the LSTM node of a name, or else the stack of those at or below it.
func (m *model) readLayer(name string) (r *reading, err error) {
	matching := func(matches func(*node) bool) []*node {
		return slices.DeleteFunc(slices.Clone(m.lstms), func(n *node) bool { return !matches(n) })
	}
	it := m.newInterpreter()
	if it.alone = matching(func(n *node) bool { return m.layerName(n) == name }); len(it.alone) == 0 {
		it.alone = matching(func(n *node) bool { return n.label() == name })
	}
	if len(it.alone) == 0 {
		it.alone = matching(func(n *node) bool { return strings.HasPrefix(m.layerName(n), strings.TrimSuffix(name, "/")+"/") })
	}
	if len(it.alone) == 0 {
		return nil, fmt.Errorf("no LSTM node is named %q", name)
	}
	err = it.try(func() {
		input := &flow{kind: inputFlow, size: it.inputSize(it.alone[0]), steps: true}
		it.batch, it.steps = freeBatch, freeSteps
		it.x = it.features(input, []axis{{freeSteps, timeRole}, {freeBatch, batchRole}, fixedAxis(input.size)})
		f := it.flowOf(it.run(it.alone[len(it.alone)-1], outY))
		own := map[*node]bool{}
		collectWeights(f, own, map[*flow]bool{})
		if len(own) != len(it.alone) || slices.ContainsFunc(it.alone, func(n *node) bool { return !own[n] }) {
			refuse("they are not all that lies between the first and the last")
		}
		r = &reading{network: it.network(f), used: it.used}
	})
	if err != nil && len(it.alone) > 1 {
		err = fmt.Errorf("%q stands for %d LSTM nodes, and the graph does not show that they form one stack: %w", name, len(it.alone), err)
	}
	return r, err
}
