package lstmrt_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt"
)

func TestContentTellsTheFormat(t *testing.T) {
	dir, net := t.TempDir(), square().Network()
	path := filepath.Join(dir, "misleading.index")
	check(t, lstmrt.Save(path, net, lstmrt.WithFormat("native")))
	for name, load := range map[string]func() (any, error){
		"by path": func() (any, error) { return lstmrt.Load(path) },
		"in a FS": func() (any, error) { return lstmrt.LoadFS(os.DirFS(dir), "misleading.index") },
	} {
		if got, err := load(); err != nil || !reflect.DeepEqual(got, net) {
			t.Errorf("%s: the network differs; error %v", name, err)
		}
	}
	_, err := lstmrt.Load(path, lstmrt.WithGroup("weights"))
	mentions(t, err, "HDF5")
}

func TestEveryWayToNameACheckpoint(t *testing.T) {
	const dir = "testdata/cases/tf1-basic-static"
	absolute, err := filepath.Abs(dir)
	check(t, err)
	want, err := lstmrt.LoadFS(os.DirFS(dir), "model.ckpt")
	check(t, err)
	for _, path := range []string{
		dir, dir + "/", absolute, absolute + "/model.ckpt", "./" + dir + "/../tf1-basic-static/model.ckpt",
		dir + "/checkpoint", dir + "/model.ckpt.index", dir + "/model.ckpt.meta", dir + "/model.ckpt.data-00000-of-00001",
	} {
		if got, err := lstmrt.Load(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the network differs; error %v", path, err)
		}
	}
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for want, content := range map[string]string{
		"HDF5":            "\x89HDF\r\n\x1a\n\x00\x00",
		"zip":             "PK\x03\x04\x14\x00",
		"pickle":          "\x80\x02\x8a\x0a",
		"ONNX":            "\x08\x07\x12\x07pytorch",
		"git lfs pull":    "version https://git-lfs.github.com/spec/v1\n",
		"empty":           "",
		"no known format": "<!DOCTYPE html>",
		"cut short":       "\x08\x01\x00\x00\x00\x00\x00\x00{\"lstm",
	} {
		_, err := lstmrt.OpenFS(fstest.MapFS{"model": {Data: []byte(content)}}, "model")
		mentions(t, err, want)
		mentions(t, err, `"model"`)
	}
	if _, err := lstmrt.Open("absent.ckpt"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	_, err := lstmrt.Load(t.TempDir())
	mentions(t, err, "checkpoint")
}

func TestAFailedSaveChangesNothing(t *testing.T) {
	dir, net := t.TempDir(), square().Network()
	path := filepath.Join(dir, "model.lstm")
	check(t, lstmrt.Save(path, net))
	before, err := os.ReadFile(path)
	check(t, err)

	mentions(t, lstmrt.Save(path, nil), "no layers")
	mentions(t, lstmrt.SaveCheckpoint(path, nil), "nil")
	mentions(t, lstmrt.Save(path, net, lstmrt.WithFormat("pdf")), `"pdf"`)
	mentions(t, lstmrt.Save(filepath.Join(dir, "model"), net), ".lstm")

	after, err := os.ReadFile(path)
	check(t, err)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || !bytes.Equal(after, before) {
		t.Errorf("the directory changed: %v", entries)
	}
}
