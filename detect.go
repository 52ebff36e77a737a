package lstmrt

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/saveable/keras"
	"github.com/lstmrt/lstmrt/saveable/native"
	"github.com/lstmrt/lstmrt/saveable/onnx"
	"github.com/lstmrt/lstmrt/saveable/tf"
	"github.com/lstmrt/lstmrt/saveable/torch"
)

// A readFormat is a kind of file that [Load] opens.
type readFormat struct {
	// match may be given a directory, or a checkpoint's prefix, which is no file.
	match  func(fsys fs.FS, name string) bool
	read   func(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error)
	groups bool // whether --group applies
}

// The first format that matches reads the file.
var readFormats = []readFormat{
	{match: native.Match, read: native.Read},
	{match: keras.Match, read: keras.Read}, // before tf, since its checkpoints are bundles too
	{match: tf.Match, read: tf.Read},
	{match: torch.Match, read: torch.Read},
	{match: h5.Match, read: h5.Read, groups: true}, // after Keras, whose files are HDF5 too
	{match: onnx.Match, read: onnx.Read},
}

// ErrNoGroups is the error for [WithGroup] on a model of another format.
var ErrNoGroups = errors.New("no HDF5 file of parameter groups")

// read recognises a model's format, and reads it.
func read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	if info, err := fs.Stat(fsys, name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is a pipe or a device; a model must be a file", name)
	}
	matched := false
	for _, f := range readFormats {
		if f.match(fsys, name) {
			if matched = true; opts.Group == "" || f.groups {
				return f.read(fsys, name, opts)
			}
		}
	}
	if matched {
		return nil, fmt.Errorf("--group %q: %q is %w; leave the flag out", opts.Group, name, ErrNoGroups)
	}
	return nil, unreadable(fsys, name)
}
