package keras_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/keras"
)

const casesDir = "../../testdata/cases"

// A golden case is a real model in memory, with the options that it needs.
type golden struct {
	files fstest.MapFS
	model string
	opts  chain.Options
	runs  bool
}

func loadCase(t testing.TB, name string) golden {
	t.Helper()
	dir := filepath.Join(casesDir, name)
	var c struct {
		Model, Expect string
		Flags         []string
	}
	must.Succeed(t, json.Unmarshal(must.Read(t, filepath.Join(dir, "case.json")), &c))
	flag := func(name string) string {
		if i := slices.Index(c.Flags, name); i >= 0 {
			return c.Flags[i+1]
		}
		return ""
	}
	g := golden{fstest.MapFS{}, c.Model, chain.Options{Layer: flag("--layer"), Chain: flag("--chain"), Activations: flag("--activations")}, c.Expect == "ok"}
	must.Succeed(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(path, c.Model) {
			g.files[path] = &fstest.MapFile{Data: must.Read(t, filepath.Join(dir, path))}
		}
		return err
	}))
	return g
}

func (g golden) read() (*rnn.Checkpoint, error) { return keras.Read(g.files, g.model, g.opts) }

func readBytes(data []byte, opts chain.Options) (*rnn.Checkpoint, error) {
	return keras.Read(fstest.MapFS{"m": {Data: data}}, "m", opts)
}

// unzipped returns a case's .keras file as a directory, whose members are easy to edit.
func unzipped(t testing.TB, name string) golden {
	t.Helper()
	g := loadCase(t, name)
	data := g.files[g.model].Data
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must.Succeed(t, err)
	g.files = fstest.MapFS{}
	for _, f := range archive.File {
		r, err := f.Open()
		must.Succeed(t, err)
		member, err := io.ReadAll(r)
		must.Succeed(t, err)
		g.files[g.model+"/"+f.Name] = &fstest.MapFile{Data: member}
	}
	return g
}

// edit replaces the first match of some text in a member.
func (g golden) edit(t testing.TB, member, old, text string) golden {
	t.Helper()
	file := g.files[g.model+"/"+member]
	if !bytes.Contains(file.Data, []byte(old)) {
		t.Fatalf("%s has no %s", member, old)
	}
	file.Data = bytes.Replace(file.Data, []byte(old), []byte(text), 1)
	return g
}
