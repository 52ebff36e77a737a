package lstmrt

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Load reads a model from a Keras, PyTorch, safetensors, ONNX, HDF5 or .lstm file, from a
// SavedModel, or from a TensorFlow checkpoint given by its prefix, any of its files or its
// directory. The content tells the format. If the file is sound but cannot run as asked,
// the error is an [*rnn.RefusedError].
func Load(path string, options ...Option) (*rnn.Network, error) {
	return LoadFS(hostfs.FS{}, filepath.ToSlash(path), options...)
}

// LoadFS is [Load] from a file system, such as an [embed.FS].
func LoadFS(fsys fs.FS, name string, options ...Option) (*rnn.Network, error) {
	checkpoint, err := load(fsys, name, collect(options).loading)
	if err != nil {
		return nil, err
	}
	return checkpoint.Network, nil
}

// LoadCheckpoint is [Load], and also says what else the file holds and where each setting came
// from. It reads the training state of a .lstm file, and Adam's in a TensorFlow checkpoint.
func LoadCheckpoint(path string, options ...Option) (*rnn.Checkpoint, error) {
	return LoadCheckpointFS(hostfs.FS{}, filepath.ToSlash(path), options...)
}

// LoadCheckpointFS is [LoadCheckpoint] from a file system.
func LoadCheckpointFS(fsys fs.FS, name string, options ...Option) (*rnn.Checkpoint, error) {
	opts := collect(options).loading
	opts.Training = true
	return load(fsys, name, opts)
}

func load(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	if fsys == nil || name == "" {
		return nil, errors.New("no model file is given")
	}
	return read(fsys, name, opts)
}

// Open is [Load] followed by [New].
func Open(path string, options ...Option) (*Model, error) {
	return OpenFS(hostfs.FS{}, filepath.ToSlash(path), options...)
}

// OpenFS is [Open] from a file system.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	net, err := LoadFS(fsys, name, options...)
	if err != nil {
		return nil, err
	}
	return New(net, options...)
}
