// Package keras reads the models and weights that Keras 2.0 to 3 saves, in every container, and
// TensorFlow 2's object-based checkpoints. It writes Keras 3's .keras files.
//
// Each container gives stored layers, which are variables in Keras's order. If it also has
// a config, the config's layers are bound to those and translated; if not, shapes say what
// each is, and the user's flags say the rest.
package keras

import (
	"fmt"
	"io/fs"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "keras"

// Match reports whether name is a file or a directory that Keras saved, or stands
// for an object-based checkpoint.
func Match(fsys fs.FS, name string) bool {
	s := &source{fsys: fsys}
	defer s.close()
	return s.recognise(name) != nil
}

// Read loads what name stands for, as in [Match]. If it is sound but cannot run as
// asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	s := &source{fsys: fsys}
	defer s.close()
	read := s.recognise(name)
	if read == nil {
		return nil, fmt.Errorf("%q is nothing that Keras saved", name)
	}
	m, err := read()
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return m.assemble(name, opts)
}
