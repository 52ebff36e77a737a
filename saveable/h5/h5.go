// Package h5 keeps a network's parameters in a group of an HDF5 file, in the form that
// h5py reads and writes: a dataset for each, named after it with ":0" appended, where
// every "/" makes a group. The empty group name and "/" are the file's root.
package h5

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/readat"
	"github.com/lstmrt/lstmrt/rnn"
)

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "h5"

// suffix is what TensorFlow appends to a variable's name.
const suffix = ":0"

// SaveGroup stores parameters in a group, exactly as p gives them. It creates the file and
// the group as needed, and replaces datasets of the same names. All else in an existing
// file is kept; where that cannot be done, it returns an error. The file changes atomically.
func SaveGroup(path, group string, p rnn.Params) error {
	tree := new(hdf5.Group)
	put(tree.Group(group), p)
	return update(path, func(w io.Writer, old *io.SectionReader) error {
		if old.Size() == 0 {
			return hdf5.Write(w, tree)
		}
		return merge(w, old, tree)
	})
}

func put(g *hdf5.Group, p rnn.Params) {
	shapes, values := p.Shapes(), p.Values()
	for i, name := range p.Names() {
		g.Put(name+suffix, shapes[i], values[i])
	}
}

func merge(w io.Writer, old *io.SectionReader, tree *hdf5.Group) error {
	if err := hdf5.Merge(w, old, old.Size(), tree); err != nil {
		return fmt.Errorf("%w. The file is unchanged; you can also save to another file", err)
	}
	return nil
}

// LoadGroup sets parameters from the datasets of their names, with or without ":0", in a
// group. Each must have its parameter's shape, and any floating-point type. Other
// datasets are ignored. After an error, p is unchanged.
func LoadGroup(path, group string, p rnn.Params) error {
	f, err := readat.Open(hostfs.FS{}, path)
	if err != nil {
		return err
	}
	defer f.Close()
	values, err := readParams(f, group, p)
	if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	return p.SetValues(values)
}

func readParams(f *readat.File, group string, p rnn.Params) ([][]float32, error) {
	g, err := openGroup(f, group)
	if err != nil {
		return nil, err
	}
	values, shapes := make([][]float32, p.Len()), p.Shapes()
	for i, name := range p.Names() {
		if values[i], err = readParam(g, name, shapes[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func readParam(g *hdf5.Object, name string, shape []int) ([]float32, error) {
	o, err := g.Get(name + suffix)
	if errors.Is(err, hdf5.ErrNotFound) {
		o, err = g.Get(name)
	}
	if errors.Is(err, hdf5.ErrNotFound) {
		return nil, fmt.Errorf("the group %q has no dataset %q; it holds %s", g.Path(), name+suffix, members(g))
	}
	if err != nil {
		return nil, err
	}
	data, err := o.Data()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(data.Shape, shape) {
		return nil, fmt.Errorf("%q has the shape %v, but the network needs %v", o.Path(), data.Shape, shape)
	}
	return data.Floats()
}

// Match reports whether a file is HDF5. That includes Keras's files, which [Read] is not for.
func Match(fsys fs.FS, name string) bool {
	f, err := readat.Open(fsys, name)
	if err != nil {
		return false
	}
	defer f.Close()
	return hdf5.Match(f, f.Size())
}
