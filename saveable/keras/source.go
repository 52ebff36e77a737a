package keras

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/readat"
)

// A source keeps files open until their weights have been read.
type source struct {
	fsys fs.FS
	open []io.Closer
}

// recognise returns the function that reads a container, or nil.
func (s *source) recognise(name string) func() (*model, error) {
	if dir, ok := s.savedModelDir(name); ok {
		return func() (*model, error) { return s.readSavedModel(dir) }
	}
	if s.isUnzipped(name) {
		return func() (*model, error) { return readMembers(s.directory(name)) }
	}
	if index, ok := s.shardIndex(name); ok {
		return func() (*model, error) { return s.readShards(index) }
	}
	if file, err := s.file(name); err == nil {
		if isArchive(file) {
			return func() (*model, error) { return readArchive(file) }
		}
		switch root, err := hdf5.Open(file, file.Size()); {
		case err != nil:
		case isLegacy(root):
			return func() (*model, error) { return readLegacy(root) }
		case isWeights(root):
			return func() (*model, error) { return readWeights(nil, root) }
		}
	}
	if b := s.checkpoint(name); b != nil {
		return func() (*model, error) { return readCheckpoint(b) }
	}
	return nil
}

func (s *source) isFile(name string) bool { return readat.IsFile(s.fsys, name) }

// file opens a regular file for reading at any offset.
func (s *source) file(name string) (*io.SectionReader, error) {
	if !s.isFile(name) {
		return nil, fmt.Errorf("%q: %w", name, fs.ErrNotExist)
	}
	file, err := readat.Open(s.fsys, name)
	if err != nil {
		return nil, err
	}
	s.open = append(s.open, file)
	return file.SectionReader, nil
}

func (s *source) close() {
	for _, file := range s.open {
		file.Close()
	}
}

// An opener gives the files of a directory or the members of an archive.
type opener func(name string) (*io.SectionReader, error)

// readAll returns the bytes of a file that is within a limit.
func (open opener) readAll(name string, limit int64) ([]byte, error) {
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	if file.Size() > limit {
		return nil, fmt.Errorf("%q has %d bytes; the limit is %d", name, file.Size(), limit)
	}
	data := make([]byte, file.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

func (open opener) json(name string) (object, error) {
	text, err := open.readAll(name, maxConfig)
	if err != nil {
		return nil, err
	}
	entry, err := parseJSON(text)
	if err != nil {
		return nil, damaged(name, err)
	}
	return entry, nil
}

func (open opener) hdf5(name string) (*hdf5.Object, error) {
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	root, err := hdf5.Open(file, file.Size())
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return root, nil
}

func damaged(what string, why error) error {
	return fmt.Errorf("%q is cut short or damaged: %w; copy or save the model again", what, why)
}
