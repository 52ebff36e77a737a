//go:build unix

package tf_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

func TestLinksAndPipesInACheckpoint(t *testing.T) {
	files := copyOf(corpus, "tf1-basic-static")
	link := func(prefix string, names ...string) (err error) {
		for _, name := range names {
			err = errors.Join(err, os.Remove("run/"+name), os.Symlink(prefix+name, "run/"+name))
		}
		return err
	}
	pipe := func(name string) error {
		return errors.Join(os.Remove("run/"+name), syscall.Mkfifo("run/"+name, 0o600))
	}
	const outside, loads = "outside the folder", "<nil>"
	for name, c := range map[string]struct {
		change func() error
		want   string
	}{
		"data outside":  {func() error { return link("../other/", dataFile) }, outside},
		"meta outside":  {func() error { return link("../other/", metaFile) }, outside},
		"index outside": {func() error { return link("../other/", indexFile) }, outside},
		"state file through a link": {func() error {
			return errors.Join(os.Symlink("../other", "run/sub"), os.WriteFile("run/checkpoint", []byte(`model_checkpoint_path: "sub/model.ckpt"`), 0o600))
		}, outside},
		"data within":     {func() error { return errors.Join(os.CopyFS("run/sub", files), link("sub/", dataFile)) }, loads},
		"all in a cache":  {func() error { return link("../other/", "checkpoint", indexFile, dataFile, metaFile) }, loads},
		"linked folder":   {func() error { return errors.Join(os.RemoveAll("run"), os.Symlink("other", "run")) }, loads},
		"state file pipe": {func() error { return pipe("checkpoint") }, loads},
		"data pipe":       {func() error { return pipe(dataFile) }, "a pipe"},
		"index pipe":      {func() error { return pipe(indexFile) }, indexFile[len("model.ckpt"):]},
		"lone index pipe": {func() error { return errors.Join(pipe(indexFile), os.Remove("run/checkpoint")) }, "a pipe"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if err := errors.Join(os.CopyFS("run", files), os.CopyFS("other", files), c.change()); err != nil {
				t.Fatal(err)
			}
			if _, err := tf.Read(hostfs.FS{}, "run", chain.Options{}); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
