package keras

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// Limits on a model's description.
const (
	maxLayers  = rnn.MaxLayers
	maxNesting = 32
)

// A layer is a layer, a cell, an op or a whole model, as a config describes it.
type layer struct {
	class  string
	module string
	custom bool // the class is the user's, whatever it is called
	name   string
	config object
	calls  []any // its inbound nodes, in a functional model

	children  []*layer // of a model or a TimeDistributed
	label     string   // the name, after those of its parents if another layer has it too
	variables []*variable
}

var kerasModule = regexp.MustCompile(`^(keras|tf_keras|keras_core|tensorflow)($|\.)`)

// newLayer reads one entry of a config, without its children.
func newLayer(value any) *layer {
	entry := as[object](value)
	l := &layer{class: as[string](entry["class_name"]), config: as[object](entry["config"]), calls: as[[]any](entry["inbound_nodes"])}
	if list, ok := entry["config"].([]any); ok { // a Sequential, before Keras 2.2.3
		l.config = object{"layers": list}
	}
	l.name = cmp.Or(as[string](entry["name"]), as[string](l.config["name"]))
	l.label = l.name
	if l.module = as[string](entry["module"]); l.module != "" || entry["registered_name"] != nil {
		l.custom = !kerasModule.MatchString(l.module)
	}
	return l
}

// parseModel reads a model's config, with all that is nested in it.
func parseModel(entry object) (*layer, error) {
	root, uses, count := newLayer(entry), map[string]int{}, 0
	if root.class == "" {
		return nil, errors.New("the description names no class")
	}
	var expand func(l *layer, depth int) error
	expand = func(l *layer, depth int) error {
		if count++; count > maxLayers || depth > maxNesting {
			return fmt.Errorf("the model is past the limit of %d layers, nested %d deep", maxLayers, maxNesting)
		}
		var entries []any
		if l.isModel() {
			entries = as[[]any](l.config["layers"])
		} else if l.is("TimeDistributed") {
			entries = []any{l.config["layer"]}
		}
		for _, entry := range entries {
			child := newLayer(entry)
			if err := expand(child, depth+1); err != nil {
				return err
			}
			l.children = append(l.children, child)
			uses[child.name]++
		}
		return nil
	}
	if err := expand(root, 0); err != nil {
		return nil, err
	}
	root.labelChildren("", uses)
	return root, nil
}

func (l *layer) labelChildren(prefix string, uses map[string]int) {
	for _, child := range l.children {
		switch {
		case l.is("TimeDistributed"): // users know the wrapper's name, and Keras lists only that
			child.label = l.label
		case uses[child.name] > 1:
			child.label = prefix + child.name
		}
		child.labelChildren(prefix+child.name+"/", uses)
	}
}

// is reports whether the layer is of one of Keras's own classes.
func (l *layer) is(classes ...string) bool { return !l.custom && slices.Contains(classes, l.class) }

func (l *layer) isModel() bool {
	return l.is("Sequential", "Functional", "Model") && l.config["layers"] != nil
}

func (l *layer) isRecurrent() bool { return l.is("LSTM", "CuDNNLSTM", "RNN", "Bidirectional") }

// leaves yields the layers at and below l that have no children, in the config's order.
func (l *layer) leaves() iter.Seq[*layer] {
	return func(yield func(*layer) bool) {
		if len(l.children) == 0 {
			yield(l)
		}
		for _, child := range l.children {
			for leaf := range child.leaves() {
				if !yield(leaf) {
					return
				}
			}
		}
	}
}

// kind is the class, for a message.
func (l *layer) kind() string {
	class := brief(l.class)
	if class = class[1 : len(class)-1]; l.custom {
		return "custom " + class
	}
	return class
}

// wrap puts the layer's name before an error, if there is one.
func (l *layer) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the %s layer %q: %w", l.kind(), l.name, err)
}

var errUnsupported = errors.New("this kind of layer is not supported")

// plainTypes are the dtypes and dtype policies that quantize nothing. Old versions give an embedding its ids' type.
var plainTypes = []string{"", "float32", "float64", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16", "int32", "int64"}

// settings returns the layer's config, less the settings that every layer has.
func (l *layer) settings() *config {
	c := &config{unread: maps.Clone(l.config)}
	c.ignore("name", "trainable", "dtype", "autocast", "dynamic", "batch_input_shape", "batch_shape")
	if dtype := l.dtype(); !slices.Contains(plainTypes, dtype) && !l.is("InputLayer") {
		c.fail(fmt.Errorf("its dtype policy %q is not supported; save the model before quantizing it", dtype))
	}
	return c
}

func (l *layer) dtype() string {
	policy, ok := l.config["dtype"].(object)
	if !ok {
		return as[string](l.config["dtype"])
	}
	settings := as[object](policy["config"])
	return cmp.Or(as[string](settings["name"]), as[string](settings["mode"]), as[string](policy["class_name"]))
}
