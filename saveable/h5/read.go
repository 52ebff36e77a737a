package h5

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/readat"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// Read builds a network from the datasets in opts.Group, by the rules for a TensorFlow
// checkpoint that has no .meta. With no group given, it takes the only one that holds
// parameters, or names the choices. If the file is sound but cannot run as asked, the
// error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	f, err := readat.Open(fsys, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	g, err := openGroup(f, opts.Group)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	c, err := scan(name, g)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	if opts.Group != "" {
		return c.assemble(opts)
	}
	return c.guess(opts)
}

// contents are what a group holds, by path from it.
type contents struct {
	file     string
	datasets map[string]*hdf5.Data
	exports  map[string]*hdf5.Object // the groups that [Save] wrote, each path ending in "/" or empty
}

func scan(file string, g *hdf5.Object) (contents, error) {
	c := contents{file, map[string]*hdf5.Data{}, map[string]*hdf5.Object{}}
	if isExport(g) {
		c.exports[""] = g
	}
	err := g.Walk(func(path string, o *hdf5.Object, err error) error {
		switch {
		case errors.Is(err, hdf5.ErrNotFound): // a soft link to nothing
			return nil
		case err != nil:
			return fmt.Errorf("%w. If the weights lie elsewhere in the file, name their group with --group", err)
		case o.IsDataset():
			c.datasets[path], err = o.Data()
		case isExport(o):
			c.exports[path+"/"] = o
		}
		return err
	})
	maps.DeleteFunc(c.datasets, func(path string, _ *hdf5.Data) bool { return c.datasets[path+suffix] != nil })
	return c, err
}

// within gives the contents of the group whose path, with a "/", is prefix.
func (c contents) within(prefix string) contents {
	return contents{c.file, below(c.datasets, prefix), below(c.exports, prefix)}
}

func below[V any](byPath map[string]V, prefix string) map[string]V {
	found := map[string]V{}
	for path, v := range byPath {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			found[rest] = v
		}
	}
	return found
}

func (c contents) variables() tf.Variables {
	v := tf.Variables{File: c.file, Format: Format, Read: func(name string) ([]float32, error) {
		values, err := c.datasets[name].Floats()
		if err != nil {
			return nil, fmt.Errorf("%q: %w", c.file, err)
		}
		return values, nil
	}}
	for _, path := range slices.Sorted(maps.Keys(c.datasets)) {
		d := c.datasets[path]
		v.Tensors = append(v.Tensors, rnn.Tensor{Name: path, Type: d.Type(), Shape: d.Shape, Role: rnn.Unused})
	}
	return v
}

func (c contents) assemble(opts chain.Options) (*rnn.Checkpoint, error) {
	checkpoint, err := c.variables().Assemble(opts)
	for _, prefix := range slices.Sorted(maps.Keys(c.exports)) {
		export := c.exports[prefix]
		if err == nil && opts.Activations == "" && export.HasAttr(attrActivations) && uses(checkpoint, prefix) {
			checkpoint.Network = nil
			err = &rnn.RefusedError{Contents: checkpoint, Err: fmt.Errorf("%q: its cells do not have the standard activations; give --activations", c.file)}
			return nil, extend(err, recordedFlags(export))
		}
	}
	if export := c.exports[""]; export != nil {
		err = extend(err, recordedFlags(export))
	}
	return checkpoint, err
}

func uses(checkpoint *rnn.Checkpoint, prefix string) bool {
	return slices.ContainsFunc(checkpoint.Tensors, func(t rnn.Tensor) bool { return t.Role == rnn.Used && strings.HasPrefix(t.Name, prefix) })
}

// extend adds a paragraph to a refusal.
func extend(err error, paragraph string) error {
	if refused, ok := errors.AsType[*rnn.RefusedError](err); ok {
		refused.Err = fmt.Errorf("%w\n%s", refused.Err, paragraph)
	}
	return err
}
