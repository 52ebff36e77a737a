package lstmrt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/saveable/native"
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
	{match: tf.Match, read: tf.Read},
	{match: torch.Match, read: torch.Read},
	{match: h5.Match, read: h5.Read, groups: true}, // after Keras, whose files are HDF5 too
}

const readable = "lstmrt reads Keras, PyTorch, safetensors and ONNX files, TensorFlow checkpoints, HDF5 parameter groups and .lstm files"

// foreign lists the first bytes of files that are often given, but cannot be read.
var foreign = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive, such as a .keras, PyTorch .pt or .npz file; " + readable},
	{"\x80", "a Python pickle, as torch.save wrote before PyTorch 1.6; " + readable},
	{"\x93NUMPY", "a NumPy array, which is data and no model; " + readable},
	{"\x1f\x8b", "compressed with gzip; unpack it first"},
	{"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
	{"\x08", "a protocol buffer, such as an ONNX model or saved_model.pb; " + readable},
}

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
		return nil, fmt.Errorf("--group %q applies to HDF5 parameter groups, and %q holds none; leave the flag out", opts.Group, name)
	}
	return nil, unreadable(fsys, name)
}

// unreadable says what a name that no format matches stands for.
func unreadable(fsys fs.FS, name string) error {
	head, err := readHead(fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no model %q, as a file or as the prefix of a checkpoint's %q: %w", name, name+".index", fs.ErrNotExist)
	case err != nil:
		return err
	case len(head) == 0:
		return fmt.Errorf("%q is empty; copy or save the model again", name)
	}
	for _, f := range foreign {
		if strings.HasPrefix(string(head), f.magic) {
			return fmt.Errorf("%q looks to be %s", name, f.what)
		}
	}
	return fmt.Errorf("%q is damaged, or in no known format; %s", name, readable)
}

func readHead(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("the directory %q holds no checkpoint and no SavedModel; name the model's file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const longestMagic = 32
	return io.ReadAll(io.LimitReader(file, longestMagic))
}
