package atomicfile

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lstmrt/lstmrt/internal/must"
)

func TestAKillWouldLeaveNothingBehind(t *testing.T) {
	t.Chdir(t.TempDir())
	probe, err := os.OpenFile(".", os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		t.Skip(err)
	}
	must.Succeed(t, probe.Close(), Write("file", func(io.Writer) error {
		entries, err := os.ReadDir(".")
		if len(entries) > 0 {
			t.Error("an unfinished file has a name:", entries)
		}
		return err
	}))
}

func TestWithoutUnnamedFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Succeed(t, replaceByName("file", text("old")), replaceByName("file", text("new")))
	holds(t, "file", "new")
}
