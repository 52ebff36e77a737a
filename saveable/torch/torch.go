// Package torch reads and writes PyTorch's weights: what torch.save writes, and
// safetensors files with PyTorch's names. Reading never runs anything from a pickle.
package torch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/lstmrt/lstmrt/internal/pickle"
	"github.com/lstmrt/lstmrt/internal/readat"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// The names of the formats in an [rnn.Checkpoint].
const (
	Format            = "torch"
	SafetensorsFormat = "safetensors"
)

// The limits on a file, beside those on its pickle.
const (
	maxTensors    = 1 << 18
	maxNameLength = 1 << 10
	maxDepth      = 1000
	maxSteps      = 1 << 24 // references followed in the saved object
	// The weights that run may hold maxExpansion values for each byte of the file, and
	// freeExpansion more. Compressed members may hold as many bytes.
	maxExpansion  = 8
	freeExpansion = 1 << 22
)

const saveStateDict = "save the weights alone, with torch.save(model.state_dict(), FILE)"

var (
	errTooManyTensors = fmt.Errorf("the file exceeds the limit of %d tensors and modules, with names of %d bytes; %s", maxTensors, maxNameLength, saveStateDict)
	errExpansion      = fmt.Errorf("the weights exceed the limit of %d values for each byte of the file; save a contiguous clone of each, uncompressed", maxExpansion)
)

func damaged(why error) error {
	return fmt.Errorf("the file is cut short or damaged (%w); copy or save it again", why)
}

// Match reports whether a file is a safetensors file, a pickle, or a zip archive from
// PyTorch, even one that [Read] refuses by name.
func Match(fsys fs.FS, name string) bool {
	file, err := readat.Open(fsys, name)
	if err != nil {
		return false
	}
	defer file.Close()
	head := readHead(file.SectionReader)
	if !bytes.HasPrefix(head, []byte(readat.ZipMagic)) {
		return tensorfile.Match(head) || pickle.Match(head)
	}
	a, err := openArchive(file.SectionReader)
	return a != nil || err != nil && bytes.Contains(head, []byte("/data.pkl")) // its first member, if it is cut short
}

// Read loads the model that opts ask for, and keeps each LSTM's two biases apart. If the
// file is sound but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	data, err := readat.Open(fsys, name)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	named := func(err error) error { return fmt.Errorf("%q: %w", name, err) }
	format, entries, err := readEntries(data.SectionReader)
	if err != nil {
		return nil, named(err)
	}
	w, err := collect(entries, opts)
	if err != nil {
		return nil, named(err)
	}
	w.budget = maxExpansion*data.Size() + freeExpansion
	file := chain.File{Name: name, Format: format, Framework: "PyTorch", Tensors: w.all, Matrices: w.matrices(), Read: w.readMatrix}
	places := map[string]place{}
	for _, m := range file.Matrices {
		places[m.Name] = w.locate(m.Name, w.tensor(m.Weight))
	}
	for _, m := range w.modules() {
		file.Parts, places[m.prefix] = append(file.Parts, m.part()), w.locate(m.prefix, w.tensor(m.tensors[0]))
	}
	file.Find = func(name string) []chain.Part { return find(file.Parts, places, name) }
	checkpoint, err := file.Assemble(opts)
	if _, refused := errors.AsType[*rnn.RefusedError](err); refused {
		return nil, err
	} else if err != nil {
		return nil, named(err)
	}
	dropEntry(checkpoint.Network, places)
	return checkpoint, nil
}

func readEntries(file *io.SectionReader) (format string, entries []*entry, err error) {
	var saved any
	switch head := readHead(file); {
	case tensorfile.Match(head):
		entries, err = readSafetensors(file)
		return SafetensorsFormat, entries, err
	case bytes.HasPrefix(head, []byte(readat.ZipMagic)):
		saved, err = readArchive(file)
	default:
		saved, err = readPickles(file, file.Size())
	}
	if err == nil {
		entries, err = walk(saved)
	}
	return Format, entries, err
}

func readHead(file *io.SectionReader) []byte {
	head := make([]byte, 512)
	n, _ := file.ReadAt(head, 0)
	return head[:n]
}
