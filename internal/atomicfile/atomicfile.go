// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const bufferSize = 1 << 16

// Write replaces the file at path with what write produces, and keeps its
// permissions. If that fails or the process dies, the old file stays as it was.
// A symbolic link is followed, and a device or pipe is written to, not replaced.
func Write(path string, write func(io.Writer) error) error {
	err := route(path, func(file io.Writer) error {
		w := bufio.NewWriterSize(file, bufferSize)
		if err := write(w); err != nil {
			return err
		}
		return w.Flush()
	})
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path may be the temporary file's
	}
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	return nil
}

func route(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && !info.Mode().IsRegular() {
		return writeInPlace(path, write)
	}
	target, err := resolve(path)
	if err != nil {
		return err
	}
	return replace(target, write)
}

func writeInPlace(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// resolve follows links even to a file that does not exist yet. They hold no
// loop, or os.Stat would have said so.
func resolve(path string) (string, error) {
	dir, name := filepath.Split(path)
	dir, err := filepath.EvalSymlinks(dir + ".")
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("its folder is missing, so create that first: %w", fs.ErrNotExist)
	}
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	target, notLink := os.Readlink(path)
	if notLink != nil {
		return path, nil
	}
	if !filepath.IsAbs(target) {
		target = dir + string(filepath.Separator) + target // Join would undo a link followed by ".."
	}
	return resolve(target)
}
