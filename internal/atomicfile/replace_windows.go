package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// replaceByName does without renameio, which offers nothing on Windows.
func replaceByName(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
