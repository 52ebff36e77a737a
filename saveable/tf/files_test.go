package tf_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

const (
	indexFile = "model.ckpt.index"
	metaFile  = "model.ckpt.meta"
	dataFile  = "model.ckpt.data-00000-of-00001"
)

// copyOf returns the files of a case, in memory.
func copyOf(fsys fs.FS, dir string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, e := range must.Get(fs.ReadDir(fsys, dir)) {
		files[e.Name()] = &fstest.MapFile{Data: must.Get(fs.ReadFile(fsys, dir+"/"+e.Name()))}
	}
	return files
}

func with(files fstest.MapFS, name string, data []byte) fstest.MapFS {
	files = maps.Clone(files)
	files[name] = &fstest.MapFile{Data: data}
	return files
}

func without(files fstest.MapFS, names ...string) fstest.MapFS {
	files = maps.Clone(files)
	for _, name := range names {
		delete(files, name)
	}
	return files
}

func TestEveryNameOfACheckpoint(t *testing.T) {
	files := copyOf(corpus, "tf1-basic-static")
	want := must.Get(tf.Read(files, "model.ckpt", chain.Options{}))
	for _, name := range []string{".", "checkpoint", indexFile, metaFile, dataFile} {
		if got, err := tf.Read(files, name, chain.Options{}); !tf.Match(files, name) || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is not the checkpoint: %v", name, err)
		}
	}
	if _, err := tf.Read(without(files, "checkpoint"), ".", chain.Options{}); err != nil {
		t.Errorf("a directory's only checkpoint: %v", err)
	}
	others := fstest.MapFS{"notes.meta": {Data: []byte("text")}, "checkpoint": {Data: []byte("PK")}, "empty/file": {}}
	for _, name := range []string{".", "empty", "notes.meta", "checkpoint", "absent", "../outside"} {
		if tf.Match(others, name) {
			t.Errorf("%q passes for a checkpoint", name)
		}
	}
}

func TestStateFile(t *testing.T) {
	files := fstest.MapFS{}
	for name, f := range copyOf(corpus, "tf1-basic-static") {
		files[name] = f
		files["run/"+strings.Replace(name, "model", "new é", 1)] = f
	}
	files["run/older.index"] = &fstest.MapFile{}
	for text, want := range map[string]string{
		`model_checkpoint_path: "new é.ckpt"`:                                                   "",
		"\ufeffmodel_checkpoint_path: \"./new é.ckpt\"\r\n":                                     "",
		`model_checkpoint_path: "C:\\Users\\me\\new \303\251.ckpt"` + "\r\n":                    "",
		`model_checkpoint_path: "D:\runs\new é.ckpt"`:                                           "",
		"all_model_checkpoint_paths: \"older\"\nmodel_checkpoint_path: \"../a/b/new é.ckpt\"\n": "",
		"model_checkpoint_path: \"new é.ckpt\"\rall_model_checkpoint_paths: \"older\"\r":        "",
		`model_checkpoint_path: "../model.ckpt"`:                                                "is not there",
		`model_checkpoint_path: "..\\model.ckpt"`:                                               "is not there",
		`model_checkpoint_path: "/model.ckpt"`:                                                  "is not there",
		"":                                                                                      "give the prefix of one",
	} {
		_, err := tf.Read(with(files, "run/checkpoint", []byte(text)), "run", chain.Options{})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestIncompleteCheckpoint(t *testing.T) {
	files := copyOf(corpus, "tf1-basic-static")
	pointer := []byte("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n")
	for _, c := range []struct {
		files fstest.MapFS
		want  string
	}{
		{without(files, indexFile), indexFile + `": file does not exist`},
		{without(files, dataFile), dataFile + `": file does not exist`},
		{with(files, indexFile, pointer), indexFile + `" is a Git LFS pointer`},
		{with(files, dataFile, pointer), dataFile + `" is a Git LFS pointer`},
		{with(files, metaFile, pointer), metaFile + `" is a Git LFS pointer`},
		{with(files, metaFile, nil), metaFile + `" is truncated`},
	} {
		_, err := tf.Read(c.files, "model.ckpt", chain.Options{})
		if _, refused := errors.AsType[*rnn.RefusedError](err); refused || !tf.Match(c.files, "model.ckpt") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// The .meta has no checksum, so a changed bit in it may change a setting unseen.
func TestDamageIsAnErrorOrHarmless(t *testing.T) {
	for _, files := range []fstest.MapFS{copyOf(corpus, "tf1-basic-static"), copyOf(corpus, "tf1-cudnn-no-meta"), copyOf(fixtures(t, "1.14"), "partitioned")} {
		want := must.Get(tf.Read(files, ".", chain.Options{})).Network
		for name, f := range files {
			if !strings.HasPrefix(name, "model") {
				continue
			}
			isData, isMeta := strings.Contains(name, ".data"), strings.HasSuffix(name, ".meta")
			for at := 0; at < len(f.Data); at += len(f.Data)/150 + 1 {
				flipped := slices.Clone(f.Data)
				flipped[at] ^= 1 << (at % 8)
				for kind, data := range map[string][]byte{"cut": f.Data[:at], "flip": flipped} {
					got, err := tf.Read(with(files, name, data), ".", chain.Options{})
					switch {
					case isMeta && kind == "flip":
					case err != nil && !strings.Contains(err.Error(), name):
						t.Fatalf("%s at %d of %s: the error does not name the file: %v", kind, at, name, err)
					case err == nil && (isData || !reflect.DeepEqual(got.Network, want)):
						t.Fatalf("%s at %d of %s went unnoticed", kind, at, name)
					}
				}
			}
		}
	}
}

func FuzzStateFile(f *testing.F) {
	f.Add([]byte(`model_checkpoint_path: "C:\\runs\\..\\a"` + "\r\nall_model_checkpoint_paths: '../b'"))
	f.Fuzz(func(t *testing.T, state []byte) {
		files := fstest.MapFS{"run/checkpoint": {Data: state}, "run/a.index": {}, "run/b.index": {}, "a.index": {}, "other/a.index": {}}
		if prefix, err := tf.Locate(files, "run"); err == nil && path.Dir(prefix) != "run" {
			t.Errorf("%q lies outside the directory", prefix)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"tf1-basic-static", "tf1-block-fused", "tf1-bidirectional-lengths", "tf1-cudnn-opaque-meta"} {
		files := copyOf(corpus, name)
		f.Add(files[indexFile].Data, files[dataFile].Data, files[metaFile].Data)
	}
	f.Fuzz(func(t *testing.T, index, data, meta []byte) {
		files := fstest.MapFS{indexFile: {Data: index}, dataFile: {Data: data}, metaFile: {Data: meta}}
		if got, err := tf.Read(files, "model.ckpt", chain.Options{}); err == nil && got.Network.Validate() != nil {
			t.Error(got.Network.Validate())
		}
	})
}
