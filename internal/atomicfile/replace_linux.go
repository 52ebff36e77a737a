package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// replace writes to a file that has no name until it is whole, so that a killed
// process leaves nothing behind. That takes /proc, and a file system with O_TMPFILE.
func replace(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		return replaceByName(path, write)
	}
	defer file.Close()
	unnamed := fmt.Sprint("/proc/self/fd/", file.Fd())
	if _, err := os.Stat(unnamed); err != nil {
		return replaceByName(path, write)
	}
	if old, err := os.Stat(path); err == nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := write(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	// A link cannot replace a file, but a rename can.
	named := filepath.Join(dir, ".lstmrt-"+rand.Text())
	if err := unix.Linkat(unix.AT_FDCWD, unnamed, unix.AT_FDCWD, named, unix.AT_SYMLINK_FOLLOW); err != nil {
		return err
	}
	if err := os.Rename(named, path); err != nil {
		return errors.Join(err, os.Remove(named))
	}
	return nil
}
