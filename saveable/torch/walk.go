package torch

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/pickle"
)

// An entry is a dict of tensors, or a whole module, somewhere in the saved object.
type entry struct {
	name      string    // the keys that lead to it
	tensors   []*tensor // named as within the entry
	optimizer bool      // it is an optimizer, or lies within one
	depth     int       // how many keys lead to it
}

// A pickledModule is an nn.Module that was saved whole.
type pickledModule struct {
	class      pickle.Global
	attributes map[string]any
}

func (m *pickledModule) has(attribute string) bool { return m != nil && m.attributes[attribute] != nil }

// A walker finds the tensors in a saved object. It enters each container once, except
// that a module within another appears under each of its names, as in a state dict.
type walker struct {
	entries             []*entry
	path                []string
	seen                map[any]bool
	enclosing           map[*pickle.Object]bool
	depth, steps, found int
	err                 error
}

func walk(root any) ([]*entry, error) {
	w := walker{seen: map[any]bool{}, enclosing: map[*pickle.Object]bool{}}
	w.visit(root, &entry{})
	return w.entries, w.err
}

// step counts one unit of work, and reports whether the walk goes on.
func (w *walker) step() bool {
	if w.steps++; w.err == nil && (w.steps > maxSteps || w.depth > maxDepth) {
		w.err = fmt.Errorf("the saved object exceeds the limit of %d levels of nesting or %d references; %s", maxDepth, maxSteps, saveStateDict)
	}
	return w.err == nil
}

func (w *walker) first(identity any) bool {
	seen := w.seen[identity]
	w.seen[identity] = true
	return !seen
}

func (w *walker) within(key string, visit func()) {
	w.path, w.depth = append(w.path, key), w.depth+1
	if w.step() {
		visit()
	}
	w.path, w.depth = w.path[:len(w.path)-1], w.depth-1
}

func (w *walker) visit(value any, e *entry) {
	switch v := value.(type) {
	case pickle.Tuple:
		if len(v) > 0 && w.first(&v[0]) {
			w.visitItems(v, e)
		}
	case *pickle.Object:
		if t := rebuild(v); t != nil {
			w.add(t, e)
		} else if w.first(v) {
			w.visitObject(v, e)
		}
	}
}

func (w *walker) visitItems(items []any, e *entry) {
	for i, item := range items {
		switch item.(type) {
		case pickle.Tuple, *pickle.Object:
			w.within(strconv.Itoa(i), func() { w.visit(item, e) })
		}
	}
}

func (w *walker) visitObject(o *pickle.Object, outer *entry) {
	e := &entry{depth: len(w.path), optimizer: outer.optimizer}
	if m := w.module(o); m != nil {
		w.visitModule(o, m, e)
		return
	}
	for key := range w.pairs(o) {
		e.optimizer = e.optimizer || key == "param_groups"
	}
	for key, value := range w.pairs(o) {
		w.within(key, func() { w.visit(value, e) })
	}
	w.visitItems(o.Items, outer)
	if w.depth++; w.step() { // neither adds a key to the path
		if o.Class != orderedDict {
			w.visit(o.Args, outer)
		}
		w.visit(o.State, outer)
	}
	w.depth--
}

var orderedDict = pickle.Global{Module: "collections", Name: "OrderedDict"}

// pairs yields a mapping's values by their keys, or by their positions for keys that are no names.
func (w *walker) pairs(mapping any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		o, position := object(mapping), 0
		next := func(key, value any) bool {
			name, ok := key.(string)
			if number, isNumber := key.(int64); isNumber {
				name = strconv.FormatInt(number, 10)
			} else if !ok {
				name = strconv.Itoa(position)
			}
			position++
			return w.step() && yield(name, value)
		}
		for _, pair := range o.Entries {
			if !next(pair.Key, pair.Value) {
				return
			}
		}
		if o.Class != orderedDict {
			return
		}
		for _, pair := range object(at(o.Args, 0)).Items { // as Python 2 pickles it
			if items := object(pair).Items; !next(at(items, 0), at(items, 1)) {
				return
			}
		}
	}
}

// module returns nil for an object that is no nn.Module.
func (w *walker) module(o *pickle.Object) *pickledModule {
	if o.State == nil {
		return nil
	}
	m := &pickledModule{o.Class, map[string]any{}}
	for name, value := range w.pairs(o.State) {
		if len(name) <= maxNameLength {
			m.attributes[name] = value
		}
	}
	if !m.has("_parameters") || !m.has("_modules") {
		return nil
	}
	return m
}

// visitModule finds what state_dict would, and so not the copies in _flat_weights.
func (w *walker) visitModule(o *pickle.Object, m *pickledModule, e *entry) {
	if w.found++; w.found > maxTensors {
		w.err = errTooManyTensors
	}
	w.enclosing[o] = true
	defer delete(w.enclosing, o)
	transient := map[string]bool{}
	for _, name := range elements(m.attributes["_non_persistent_buffers_set"]) {
		if name, _ := name.(string); w.step() && len(name) <= maxNameLength {
			transient[name] = true
		}
	}
	for _, group := range []string{"_parameters", "_buffers"} {
		for name, value := range w.pairs(m.attributes[group]) {
			if t := rebuild(object(value)); t != nil && !transient[name] {
				t.owner = m
				w.within(name, func() { w.add(t, e) })
			}
		}
	}
	for _, name := range []string{"param", "_packed_params"} { // the weights of quantized modules
		if packed := object(m.attributes[name]); packed.Class.Name == "ScriptObject" {
			w.within(name, func() { w.visit(packed, e) })
		}
	}
	for name, value := range w.pairs(m.attributes["_modules"]) {
		child := object(value)
		if inner := w.module(child); inner != nil && !w.enclosing[child] {
			w.within(name, func() { w.visitModule(child, inner, e) })
		}
	}
}

// elements lists a set, which before protocol 4 is a call on a list.
func elements(set any) []any {
	if o := object(set); len(o.Args) == 0 {
		return o.Items
	}
	return object(object(set).Args[0]).Items
}

func (w *walker) add(t *tensor, e *entry) {
	length := len(w.path) - 1 // the dots
	for _, key := range w.path {
		length += len(key)
	}
	if w.found++; w.found > maxTensors || length > maxNameLength {
		w.err = errTooManyTensors
		return
	}
	if len(e.tensors) == 0 {
		e.name, w.entries = strings.Join(w.path[:e.depth], "."), append(w.entries, e)
	}
	t.name, e.tensors = strings.Join(w.path[e.depth:], "."), append(e.tensors, t)
}
