// Package hostfs gives readers that take an [fs.FS] the operating system's paths.
package hostfs

import (
	"io/fs"
	"os"
)

// FS opens any path that [os.Open] does. Unlike [os.DirFS] it takes absolute paths,
// "..", and names that are not UTF-8, so errors can name files as the user did.
type FS struct{}

// Open opens the file at a path.
func (FS) Open(name string) (fs.File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat does not open the file, which for a pipe could wait for ever.
func (FS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
