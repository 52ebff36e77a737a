//go:build !windows

package atomicfile

import (
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// replaceByName writes to a hidden file, which stays behind if the process is killed.
func replaceByName(path string, write func(io.Writer) error) error {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // the error that made cleaning up necessary is the one to report
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
