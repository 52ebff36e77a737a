package keras

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A tensor is one output of one call of a layer, in a functional model.
type tensor struct {
	layer        string
	call, output int
}

// parseTensor reads Keras 2's [layer, call, output], or Keras 3's object around the same.
func parseTensor(value any) (tensor, bool) {
	if entry, ok := value.(object); ok && entry["class_name"] == "__keras_tensor__" {
		value = as[object](entry["config"])["keras_history"]
	}
	list := as[[]any](value)
	if len(list) < 3 {
		return tensor{}, false
	}
	name, isName := list[0].(string)
	call, isCall := list[1].(float64)
	output, isOutput := list[2].(float64)
	return tensor{name, int(call), int(output)}, isName && isCall && isOutput && min(call, output) >= 0 && max(call, output) <= maxConfig
}

// tensorsIn finds the tensors in nested lists and dictionaries.
func tensorsIn(value any) (tensors []tensor) {
	if t, ok := parseTensor(value); ok {
		return []tensor{t}
	}
	for _, item := range as[[]any](value) {
		tensors = append(tensors, tensorsIn(item)...)
	}
	entries := as[object](value)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		tensors = append(tensors, tensorsIn(entries[key])...)
	}
	return tensors
}

// A call is one use of a layer.
type call struct {
	*layer
	inputs   []tensor // the data, and then any initial state
	operands []any    // the positional arguments that are no tensors
	keywords object
	output   int // the one that the model goes on with
}

// A graph is a functional model.
type graph struct {
	*layer
	layers map[string]*layer
}

func newGraph(model *layer) graph {
	g := graph{model, map[string]*layer{}}
	for _, l := range model.children {
		g.layers[l.name] = l
	}
	return g
}

// source returns the call that gives a tensor.
func (g graph) source(t tensor) (call, error) {
	l := g.layers[t.layer]
	if l == nil {
		return call{}, fmt.Errorf("the model reads from %q, which is none of its layers", t.layer)
	}
	c := call{layer: l, output: t.output}
	if l.is("InputLayer") {
		return c, nil
	}
	// Versions differ in whether a nested model's calls count from 0 or 1.
	if len(l.calls) == 1 {
		t.call = 0
	} else if l.isModel() || t.call >= len(l.calls) {
		return c, l.wrap(errShared)
	}
	arguments := as[[]any](l.calls[t.call])
	if node, ok := l.calls[t.call].(object); ok { // Keras 3
		arguments, c.keywords = as[[]any](node["args"]), maps.Clone(as[object](node["kwargs"]))
	} else if _, bare := parseTensor(arguments); bare { // an op in Keras 2
		arguments = []any{arguments}
	}
	for _, argument := range arguments {
		tensors := tensorsIn(argument)
		if c.inputs = append(c.inputs, tensors...); len(tensors) == 0 {
			c.operands = append(c.operands, argument)
		}
		// Keras 2 repeats the keywords after each tensor.
		if list := as[[]any](argument); len(tensors) == 1 && len(list) == 4 {
			c.keywords = maps.Clone(as[object](list[3]))
		}
	}
	for _, key := range []string{"inputs", "sequences", "initial_state"} {
		if tensors := tensorsIn(c.keywords[key]); len(tensors) > 0 {
			c.inputs = append(c.inputs, tensors...)
			delete(c.keywords, key)
		}
	}
	return c, nil
}

var errShared = errors.New("it is used more than once, and shared weights are not supported")

const onlyChains = "only a single chain of layers is supported, with no branches"

// path returns the calls from the model's input to its output. Only the outermost
// model may also take initial states and give final ones, as we do for every LSTM.
func (g graph) path(outermost bool) ([]call, error) {
	outputs := tensorsIn(g.config["output_layers"])
	if len(outputs) == 0 {
		return nil, fmt.Errorf("the model %q has no output", g.name)
	}
	result := slices.MinFunc(outputs, func(a, b tensor) int { return a.output - b.output })
	var path []call
	onPath, inputs, seen := map[string]bool{}, map[string]bool{}, map[tensor]bool{}
	for at := result; ; {
		c, err := g.source(at)
		if err != nil {
			return nil, err
		}
		if path, onPath[c.name] = append(path, c), true; c.is("InputLayer") {
			break
		}
		if len(c.inputs) == 0 || seen[at] || len(path) > maxLayers {
			return nil, c.wrap(errors.New("it is not connected to an input"))
		}
		if len(c.inputs) > 1 && !c.isRecurrent() {
			return nil, c.wrap(fmt.Errorf("it joins %d tensors; %s", len(c.inputs), onlyChains))
		}
		for _, state := range c.inputs[1:] {
			if l := g.layers[state.layer]; !outermost || l == nil || !l.is("InputLayer") || inputs[l.name] {
				return nil, c.wrap(fmt.Errorf("its initial_state comes from %q, which is no input of its own; %s", state.layer, onlyChains))
			}
			inputs[state.layer] = true
		}
		seen[at], at = true, c.inputs[0]
	}
	if first := path[len(path)-1]; inputs[first.name] {
		return nil, first.wrap(fmt.Errorf("it is both data and an initial_state; %s", onlyChains))
	}
	for _, t := range outputs {
		if state := outermost && t.output > 0 && onPath[t.layer] && g.layers[t.layer].isRecurrent(); t != result && !state {
			return nil, fmt.Errorf("the model %q has outputs from both %q and %q; %s", g.name, result.layer, t.layer, onlyChains)
		}
	}
	if !outermost && len(tensorsIn(g.config["input_layers"])) != 1 {
		return nil, fmt.Errorf("the nested model %q has several inputs; %s", g.name, onlyChains)
	}
	slices.Reverse(path)
	return path, nil
}

// maskTest returns the tensor and the value that a mask compares. Keras 3 writes out the
// mask of an Embedding as not_equal(ids, 0), and that of a Masking as any(not_equal(x, value), -1).
func (g graph) maskTest(mask any) (of tensor, value float64, overFeatures, ok bool) {
	t, _ := parseTensor(mask)
	c, err := g.source(t)
	if overFeatures = err == nil && c.is("Any") && len(c.inputs) == 1 && isAxis(c.config["axis"], 2, 3); overFeatures {
		c, err = g.source(c.inputs[0])
	}
	if err != nil || !c.is("NotEqual") || len(c.inputs) != 1 || len(c.operands) != 1 {
		return of, 0, false, false
	}
	value, ok = c.operands[0].(float64)
	return c.inputs[0], value, overFeatures, ok
}
