package lstmrt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/native"
	"github.com/lstmrt/lstmrt/saveable/tf"
	"github.com/lstmrt/lstmrt/saveable/torch"
)

type reader func(fs.FS, string, chain.Options) (*rnn.Checkpoint, error)

const readable = "lstmrt reads .lstm files, TensorFlow 1 checkpoints, and safetensors files with PyTorch names"

// foreign lists the first bytes of files that are often given, but cannot be read.
var foreign = []struct{ magic, what string }{
	{"\x89HDF\r\n\x1a\n", "an HDF5 file, as Keras writes; " + readable},
	{"PK\x03\x04", "a zip archive, such as a .keras, PyTorch .pt or .npz file; " + readable},
	{"\x80", "a Python pickle, as torch.save wrote before PyTorch 1.6; " + readable},
	{"\x93NUMPY", "a NumPy array, which is data and no model; " + readable},
	{"\x1f\x8b", "compressed with gzip; unpack it first"},
	{"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
	{"\x08", "a protocol buffer, such as an ONNX model or saved_model.pb; " + readable},
}

// readerFor recognises a model's format.
func readerFor(fsys fs.FS, name string) (reader, error) {
	head, err := readHead(fsys, name)
	switch {
	case tensorfile.Match(head) && native.Match(fsys, name):
		return native.Read, nil
	case tensorfile.Match(head):
		return torch.Read, nil
	case tf.Match(fsys, name):
		return tf.Read, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no model %q, as a file or as the prefix of a checkpoint's %q: %w", name, name+".index", fs.ErrNotExist)
	case err != nil:
		return nil, err
	case len(head) == 0:
		return nil, fmt.Errorf("%q is empty; copy or save the model again", name)
	}
	for _, f := range foreign {
		if strings.HasPrefix(string(head), f.magic) {
			return nil, fmt.Errorf("%q looks to be %s", name, f.what)
		}
	}
	return nil, fmt.Errorf("%q is damaged, or in no known format; %s", name, readable)
}

func readHead(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("the directory %q holds no TensorFlow checkpoint; name the model's file", name)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is a pipe or a device; a model must be a file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const longestMagic = 32
	return io.ReadAll(io.LimitReader(file, longestMagic))
}
