// Package readat opens files, and members of zip archives, for reading at any offset.
package readat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A File is an open file of known size.
type File struct {
	*io.SectionReader
	io.Closer
}

// IsFile reports whether name is a regular file. Opening a pipe could wait for ever.
func IsFile(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.Mode().IsRegular()
}

// Open opens a regular file. One that can only be read in order, as in an archive, is read into memory.
func Open(fsys fs.FS, name string) (*File, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a file", name)
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	r, err := section(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &File{r, f}, nil
}

func section(f fs.File) (*io.SectionReader, error) {
	at, ok := f.(io.ReaderAt)
	if !ok {
		return inMemory(f)
	}
	info, err := f.Stat() // of the open file, since a save may have replaced the one at its name
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(at, 0, info.Size()), nil
}

func inMemory(r io.Reader) (*io.SectionReader, error) {
	data, err := io.ReadAll(r)
	return Bytes(data), err
}

// Bytes reads from memory.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
