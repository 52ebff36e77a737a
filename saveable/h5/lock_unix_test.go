//go:build unix && !aix && !solaris

package h5_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/saveable/h5"
)

func TestSaveRefusesAFileThatIsBeingWritten(t *testing.T) {
	path := tempFile(t)
	must.Succeed(t, h5.SaveGroup(path, "a", model(1).Params()))
	other, err := os.Open(path)
	must.Succeed(t, err)
	defer other.Close()
	must.Succeed(t, syscall.Flock(int(other.Fd()), syscall.LOCK_EX))
	must.Mention(t, h5.SaveGroup(path, "b", model(2).Params()), "open for writing")
	must.Succeed(t, syscall.Flock(int(other.Fd()), syscall.LOCK_SH))
	must.Succeed(t, h5.SaveGroup(path, "b", model(2).Params()))
}
