//go:build unix && !aix && !solaris

package h5

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// lockDirectory waits for other processes' saves. The file itself cannot carry that
// lock, as it is replaced. Some file systems have no locks, and saving goes on there.
func lockDirectory(path string) (unlock func()) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return func() {}
	}
	for errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX), syscall.EINTR) {
		continue
	}
	return func() { dir.Close() }
}

// hasWriter looks for the lock that the HDF5 library holds on a file while it may write to it.
func hasWriter(f *os.File) bool {
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
