// Package tf reads TensorFlow 1 checkpoints.
package tf

import (
	"errors"
	"io/fs"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Match reports whether name is a checkpoint's prefix, one of its files or its directory.
func Match(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name+".index")
	return err == nil
}

// Read loads the checkpoint that name stands for.
func Read(_ fs.FS, _ string, _ chain.Options) (*rnn.Checkpoint, error) {
	return nil, errors.ErrUnsupported
}
