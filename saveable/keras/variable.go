package keras

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/rnn"
)

// A variable is one stored array.
type variable struct {
	rnn.Tensor
	attribute string // what its layer calls it, such as "kernel", if the file says
	scope     string // in a legacy file, what TensorFlow put before that

	// Where it lies: in an HDF5 dataset, or else in a checkpoint.
	dataset *hdf5.Data
	bundle  *bundle.Bundle
	tensor  *bundle.Tensor
}

// readValues returns the values of variables of one model, one after another.
func readValues(variables ...*variable) ([]float32, error) {
	var datasets []*hdf5.Data
	var tensors []*bundle.Tensor
	for _, v := range variables {
		datasets, tensors = append(datasets, v.dataset), append(tensors, v.tensor)
	}
	if b := variables[0].bundle; b != nil {
		return b.Read(tensors...)
	}
	return hdf5.Floats(datasets...)
}

// newVariable takes counters and the states of random generators for training state.
func newVariable(name, dtype string, shape []int) *variable {
	v := &variable{Tensor: rnn.Tensor{Name: name, Type: dtype, Shape: shape, Role: rnn.Unused}}
	if len(shape) == 0 || len(shape) == 1 && !v.isFloat() {
		return v.training()
	}
	return v
}

// training marks the variable as training state.
func (v *variable) training() *variable {
	v.Role = rnn.Optimizer
	return v
}

func (v *variable) isTraining() bool { return v.Role == rnn.Optimizer }

func (v *variable) isFloat() bool { return strings.Contains(v.Type, "float") }

// is reports whether the variable holds floating-point numbers of a shape.
func (v *variable) is(shape ...int) bool { return v.isFloat() && slices.Equal(v.Shape, shape) }

func (v *variable) isMatrix() bool {
	return v.isFloat() && len(v.Shape) == 2 && v.Shape[0] > 0 && v.Shape[1] > 0
}

func names(variables []*variable) (names []string) {
	for _, v := range variables {
		names = append(names, v.Name)
	}
	return names
}

// misfit is the error for variables that are not what a layer needs.
func misfit(variables []*variable, needs string) error {
	const listed = 8
	var held []string
	for _, v := range variables[:min(len(variables), listed)] {
		held = append(held, fmt.Sprintf("%s %v", v.Type, v.Shape))
	}
	return fmt.Errorf("it needs %s, but the file has %d arrays for it (%s)", needs, len(variables), strings.Join(held, ", "))
}

// A stored layer is the variables that a file keeps together, in Keras's order: cell
// by cell, the forward direction first.
type stored struct {
	path          string // unique in the file
	name          string // the layer's own, or the nearest thing that the file has
	class         string // in snake case, if the file says
	variables     []*variable
	bidirectional bool
	record        *layer // its config, where only the layers have one
}

// A store is a file's weights.
type store struct {
	variables []*variable // all, training state too
	layers    []*stored
}

// An owner is an object that holds variables itself: a layer, or a cell in one.
type owner struct {
	path      string // from the root, as in "/layers/lstm/cell"
	variables []*variable
}

// trainingObject matches the attributes under which Keras keeps what no prediction reads.
var trainingObject = regexp.MustCompile(`(^|_)(optimizer|metrics|random_generator|seed_generator)$|^(keras_api|states)$`)

var (
	// withinLayer finds where a path goes on from a recurrent layer to its insides.
	withinLayer = regexp.MustCompile(`(?s)/(cell|forward_layer|backward_layer)(/.*)?$`)
	digits      = regexp.MustCompile(`\d+`)
)

// sortKey puts numbers in order of value, and a backward direction after a forward one.
func sortKey(path string) string {
	path = strings.ReplaceAll(path, "/backward_layer", "/~")
	return digits.ReplaceAllStringFunc(path, func(number string) string { return fmt.Sprintf("%02d%s", len(number), number) })
}

func sortPaths[T any](items []T, path func(T) string) {
	keys := map[string]string{}
	for _, item := range items {
		keys[path(item)] = sortKey(path(item))
	}
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(keys[path(a)], keys[path(b)]) })
}

// gather makes layers of owners whose paths are made of Keras's attribute names.
func (s *store) gather(owners []*owner) (byPath map[string]*stored) {
	sortPaths(owners, func(o *owner) string { return o.path })
	byPath = map[string]*stored{}
	for _, o := range owners {
		path := withinLayer.ReplaceAllString(o.path, "")
		l := byPath[path]
		if l == nil {
			l = &stored{path: path}
			byPath[path], s.layers = l, append(s.layers, l)
		}
		l.variables = append(l.variables, o.variables...)
		l.bidirectional = l.bidirectional || strings.HasPrefix(o.path, path+"/backward_layer")
	}
	return byPath
}
