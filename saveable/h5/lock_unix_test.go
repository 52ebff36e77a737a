//go:build unix && !aix && !solaris

package h5_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/lstmrt/lstmrt/saveable/h5"
)

func TestSaveRefusesAFileThatIsBeingWritten(t *testing.T) {
	path := tempFile(t)
	check(t, h5.SaveGroup(path, "a", model(1).Params()))
	other, err := os.Open(path)
	check(t, err)
	defer other.Close()
	check(t, syscall.Flock(int(other.Fd()), syscall.LOCK_EX))
	wantError(t, h5.SaveGroup(path, "b", model(2).Params()), "open for writing")
	check(t, syscall.Flock(int(other.Fd()), syscall.LOCK_SH))
	check(t, h5.SaveGroup(path, "b", model(2).Params()))
}
