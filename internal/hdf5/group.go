package hdf5

import (
	"fmt"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
)

// A Group is a tree of things to write. The zero value is an empty group.
// A mistake made in building it is reported when it is written.
type Group struct {
	// Replace has [Merge] drop whatever an existing group in this place holds.
	Replace bool

	groups   map[string]*Group
	datasets map[string]array.Array
	attrs    map[string]string
	err      error
}

// Group returns the group at a path below g, creating it and its parents as needed.
func (g *Group) Group(path string) *Group {
	for _, name := range split(path) {
		if g.groups[name] == nil {
			g.claim(name)
			set(&g.groups, name, &Group{})
		}
		g = g.groups[name]
	}
	return g
}

// Put adds a float32 dataset at a path below g. It does not copy the values.
func (g *Group) Put(path string, shape []int, values []float32) {
	last := strings.LastIndex(path, "/") + 1
	parent, name := g.Group(path[:last]), path[last:]
	parent.claim(name)
	if count, ok := array.Count(shape...); !ok || count != len(values) || len(shape) > array.MaxRank {
		parent.err = fmt.Errorf("%q has %d values, which do not fit the shape %v", name, len(values), shape)
	}
	set(&parent.datasets, name, array.Array{Shape: shape, Floats: values})
}

// SetAttr gives the group a string attribute, which h5py reads as a str.
func (g *Group) SetAttr(name, value string) {
	const maxName = 1 << 15 // so that the attribute fits in a message
	if name == "" || len(name) > maxName || strings.Contains(name+value, "\x00") {
		g.err = fmt.Errorf("HDF5 cannot store the attribute %q = %q", name, value)
	}
	set(&g.attrs, name, value)
}

func (g *Group) claim(name string) {
	if _, taken := g.datasets[name]; taken || g.groups[name] != nil {
		g.err = fmt.Errorf("two things would be named %q", name)
	} else if !validName(name) {
		g.err = fmt.Errorf("HDF5 cannot store the name %q", name)
	}
}

func (g *Group) validate(path string, depth int) error {
	if g.err != nil {
		return at(path, g.err)
	}
	if depth == maxDepth && len(g.groups)+len(g.datasets) > 0 {
		return tooDeep(path)
	}
	for _, name := range sortedKeys(g.groups) {
		if err := g.groups[name].validate(join(path, name), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
