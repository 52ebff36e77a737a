//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %.20q, want %q; error %v", path, got, want, err)
	}
}

func TestTheOldFileStaysUntilTheNewOneIsWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Succeed(t, os.WriteFile("file", []byte("old"), 0o600))
	failure := errors.New("disk full")
	err := Write("file", func(w io.Writer) error {
		must.Succeed(t, text(strings.Repeat("x", 3*bufferSize))(w))
		holds(t, "file", "old")
		return failure
	})
	if entries, _ := os.ReadDir("."); !errors.Is(err, failure) || len(entries) != 1 {
		t.Errorf("got %v and the files %v", err, entries)
	}
	holds(t, "file", "old")

	must.Succeed(t, Write("file", text("new")))
	holds(t, "file", "new")
	if info, _ := os.Stat("file"); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestLinksAreFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Succeed(t, os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "deep"), os.Symlink("deep/../target", "link"), os.Symlink("loop", "loop"))
	for _, content := range []string{"created", "replaced"} {
		must.Succeed(t, Write("link", text(content)))
		holds(t, "a/target", content)
	}
	for _, path := range []string{"loop", "a", "absent/file", "absent/", ""} {
		if err := Write(path, text("")); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

func TestAPipeIsWrittenTo(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must.Succeed(t, syscall.Mkfifo(pipe, 0o600))
	written := make(chan error)
	go func() { written <- Write(pipe, text("through")) }()
	holds(t, pipe, "through")
	must.Succeed(t, <-written)
	if info, _ := os.Stat(pipe); info.Mode().IsRegular() {
		t.Error("the pipe was replaced")
	}
}
