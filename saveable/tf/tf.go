// Package tf reads the checkpoints of TensorFlow 0.12 to 1.15.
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
	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// objectGraph is the tensor that marks an object-based checkpoint.
const objectGraph = "_CHECKPOINTABLE_OBJECT_GRAPH"

// Match reports whether name is a checkpoint's prefix, one of its files or its
// directory. It is also true of a checkpoint that [Read] will find incomplete.
func Match(fsys fs.FS, name string) bool {
	_, err := locate(fsys, name)
	return !errors.Is(err, errNoCheckpoint)
}

// Read loads the checkpoint that name stands for, as in [Match]. If it is sound
// but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	prefix, err := locate(fsys, name)
	if err != nil {
		return nil, err
	}
	b, err := bundle.Open(fsys, prefix)
	if err != nil {
		return nil, err
	}
	r := &reader{bundle: b, opts: opts, metaName: prefix + ".meta"}
	file := &chain.File{Name: prefix, Format: "tf", Framework: "TensorFlow", Sidecar: r.metaName, Find: r.find}
	file.Tensors, r.weights = classify(b.Tensors)
	if slices.ContainsFunc(b.Tensors, func(t *bundle.Tensor) bool { return t.Name == objectGraph }) {
		return nil, file.Refuse(errors.New("object-based checkpoints, which TensorFlow 2 and tf.train.Checkpoint write, are not supported; save with tf.train.Saver"))
	}
	graph, err := readGraph(fsys, r.metaName)
	if err != nil {
		return nil, err
	}
	r.meta = newMeta(graph)
	r.meta.nameVariables(r.weights)
	r.findCells()
	r.meta.findRuns(r.cells)
	r.findParts()
	file.Parts = r.meta.link(r.drafts)
	return file.Assemble(opts)
}

// A reader holds what is known of one checkpoint.
type reader struct {
	bundle   *bundle.Bundle
	opts     chain.Options
	metaName string
	meta     *meta
	weights  weights
	cells    []*cell
	drafts   []draft
}

// readGraph returns an empty graph if there is no .meta.
func readGraph(fsys fs.FS, name string) (*tfgraph.Graph, error) {
	if !isFile(fsys, name) {
		return new(tfgraph.Graph), nil
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	graph, err := tfgraph.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w, or move this file away and give the settings as flags", bundle.Damaged(fsys, name, err))
	}
	return graph, nil
}
