package keras

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/lstmrt/lstmrt/internal/readat"
)

// The members of a .keras file.
const (
	configMember   = "config.json"
	metadataMember = "metadata.json"
	weightsMember  = "model.weights.h5"
)

// A compressed member may grow to this many times its size, plus the size of a config.
const maxExpansion = 16

// isArchive reports whether a file is a .keras file, even one that has lost its end.
func isArchive(file *io.SectionReader) bool {
	const nameOffset = 30 // in the first member's header
	head := make([]byte, nameOffset+len(metadataMember))
	if _, err := file.ReadAt(head, 0); err != nil || !bytes.HasPrefix(head, []byte(readat.ZipMagic)) {
		return false
	}
	archive, err := readat.OpenZip(file)
	if err != nil {
		return string(head[nameOffset:]) == metadataMember
	}
	return member(archive, configMember) != nil && member(archive, metadataMember) != nil
}

func member(archive *readat.Zip, name string) *zip.File {
	if i := slices.IndexFunc(archive.Members, func(f *zip.File) bool { return f.Name == name }); i >= 0 {
		return archive.Members[i]
	}
	return nil
}

func readArchive(file *io.SectionReader) (*model, error) {
	archive, err := readat.OpenZip(file)
	if err != nil {
		return nil, damaged("zip archive", err)
	}
	return readMembers(func(name string) (*io.SectionReader, error) {
		f := member(archive, name)
		if f == nil {
			return nil, fmt.Errorf("%q: %w", name, fs.ErrNotExist)
		}
		if limit := uint64(maxExpansion*file.Size() + maxConfig); f.UncompressedSize64 > limit {
			return nil, fmt.Errorf("%q would unpack to %d bytes, and the limit is %d; unzip the file and give its directory", name, f.UncompressedSize64, limit)
		}
		contents, err := archive.Open(f)
		if err != nil {
			return nil, damaged(name, err)
		}
		return contents, nil
	})
}

func (s *source) directory(dir string) opener {
	return func(name string) (*io.SectionReader, error) { return s.file(path.Join(dir, name)) }
}

// isUnzipped reports whether a directory holds the members of a .keras file.
func (s *source) isUnzipped(dir string) bool {
	return s.isFile(path.Join(dir, configMember)) && s.isFile(path.Join(dir, metadataMember))
}

func readMembers(open opener) (*model, error) {
	metadata, err := open.json(metadataMember)
	if err != nil {
		return nil, err
	}
	entry, err := open.json(configMember)
	if err != nil {
		return nil, err
	}
	config, err := parseModel(entry)
	if err != nil {
		return nil, err
	}
	weights, err := open.hdf5(weightsMember)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it has no %s, and weights in other forms are not supported; save it again with model.save(\"model.keras\")", weightsMember)
	} else if err != nil {
		return nil, err
	}
	m, err := readWeights(config, weights)
	if err != nil {
		return nil, err
	}
	m.version, m.source = version(as[string](metadata["keras_version"])), configMember
	return m, nil
}
