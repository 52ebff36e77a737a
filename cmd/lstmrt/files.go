package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// standardStream, as a file's name, stands for standard input or output.
const standardStream = "-"

// readArrays calls an array that is stored with no name bareName.
func (c *console) readArrays(path, bareName string) (map[string]array.Array, error) {
	var data []byte
	var err error
	if path == standardStream {
		data, err = io.ReadAll(c.in)
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	arrays, err := datafile.Parse(data, bareName)
	if err != nil {
		return nil, inFile(path, err)
	}
	return arrays, nil
}

func inFile(path string, err error) error {
	if path == standardStream {
		return fmt.Errorf("standard input: %w", err)
	}
	return fmt.Errorf("%q: %w", path, err)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// inCheckpoint reports whether path is one of the files of a TensorFlow checkpoint.
func inCheckpoint(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && checkpointIndex(path) != ""
}

// checkpointIndex is the .index of the checkpoint that a name stands for, or "".
func checkpointIndex(name string) string {
	prefix, err := tf.Locate(hostfs.FS{}, filepath.ToSlash(name))
	if err != nil {
		return ""
	}
	return prefix + ".index"
}
