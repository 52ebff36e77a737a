// Package tf reads and writes the checkpoints of TensorFlow 0.12 to 1.15.
//
// The variables' names say which cells there are. The graph in the .meta file, if
// there is one, gives their settings and must show that they are plain LSTM
// cells, each reading the one below.
package tf

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/readat"
	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// objectGraph is the tensor that marks an object-based checkpoint.
const objectGraph = "_CHECKPOINTABLE_OBJECT_GRAPH"

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "tf"

// Match reports whether name is a checkpoint's prefix, one of its files or its
// directory. It is also true of a checkpoint that [Read] will find incomplete,
// and of TensorFlow 1's SavedModels, but not of anything object-based.
func Match(fsys fs.FS, name string) bool {
	prefix, _, err := locateWithGraph(fsys, name)
	if err != nil {
		return !errors.Is(err, errNoCheckpoint)
	}
	b, err := bundle.Open(fsys, prefix)
	return err != nil || !objectBased(b)
}

func objectBased(b *bundle.Bundle) bool {
	return slices.ContainsFunc(b.Tensors, func(t *bundle.Tensor) bool { return t.Name == objectGraph })
}

// Read loads the checkpoint that name stands for, as in [Match]. If it is sound
// but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	prefix, metaName, err := locateWithGraph(fsys, name)
	if err != nil {
		return nil, err
	}
	b, err := bundle.Open(fsys, prefix)
	if err != nil {
		return nil, err
	}
	if objectBased(b) {
		return nil, fmt.Errorf("%q is an object-based checkpoint, which the Keras reader opens", prefix)
	}
	r := &reader{store: b, opts: opts, metaName: metaName}
	dropOutputIndex(b.Tensors)
	graph, err := readGraph(fsys, metaName, prefix)
	if err != nil {
		return nil, err
	}
	checkpoint, err := r.assemble(&chain.File{Name: prefix, Format: Format, Sidecar: r.metaName}, b.Tensors, graph)
	if err == nil {
		err = r.addTraining(checkpoint, b)
	}
	if err != nil {
		return nil, err
	}
	return checkpoint, nil
}

// A store holds the values of variables.
type store interface {
	Read(...*bundle.Tensor) ([]float32, error)
	Verify(*bundle.Tensor) error
}

// A reader holds what is known of one checkpoint.
type reader struct {
	store    store
	params   bool // the names may also be those of [rnn.Params]
	opts     chain.Options
	metaName string
	meta     *meta
	weights  weights
	cells    []*cell
	drafts   []draft
}

func (r *reader) assemble(file *chain.File, tensors []*bundle.Tensor, graph *tfgraph.Graph) (*rnn.Checkpoint, error) {
	file.Tensors, r.weights = classify(tensors)
	r.meta = newMeta(graph)
	r.meta.nameVariables(r.weights)
	r.findCells()
	r.meta.findRuns(r.cells)
	r.findParts()
	file.Framework = "TensorFlow"
	if slices.ContainsFunc(r.cells, func(c *cell) bool { return c.ours }) {
		file.Framework = "lstmrt"
	}
	file.Parts, file.Find, file.Matrices = r.meta.link(r.drafts), r.find, r.matrices()
	file.Read = func(name string) ([]float32, error) {
		if t := r.weights.get(name); t != nil {
			return r.store.Read(t)
		}
		if i := slices.IndexFunc(tensors, func(t *bundle.Tensor) bool { return t.Name == name && len(t.Shape) == 0 }); i >= 0 {
			return r.store.Read(tensors[i]) // a bias
		}
		return nil, fmt.Errorf("%q is training state, and no weight", name)
	}
	return file.Assemble(r.opts)
}

// readGraph returns an empty graph if there is no .meta.
func readGraph(fsys fs.FS, name, prefix string) (*tfgraph.Graph, error) {
	if !readat.IsFile(fsys, name) {
		return new(tfgraph.Graph), nil
	}
	parse := tfgraph.ParseSavedModel
	if name == prefix+".meta" {
		if err := hostfs.Beside(fsys, prefix+".index", name); err != nil {
			return nil, err
		}
		parse = tfgraph.Parse
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	graph, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w, or move this file away and give the settings as flags", bundle.Damaged(fsys, name, err))
	}
	return graph, nil
}
