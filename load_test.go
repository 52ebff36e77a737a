package lstmrt_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
)

func TestContentTellsTheFormat(t *testing.T) {
	dir, net := t.TempDir(), square().Network()
	path := filepath.Join(dir, "misleading.index")
	must.Succeed(t, lstmrt.Save(path, net, lstmrt.WithFormat("native")))
	for name, load := range map[string]func() (any, error){
		"by path": func() (any, error) { return lstmrt.Load(path) },
		"in a FS": func() (any, error) { return lstmrt.LoadFS(os.DirFS(dir), "misleading.index") },
	} {
		if got, err := load(); err != nil || !reflect.DeepEqual(got, net) {
			t.Errorf("%s: the network differs; error %v", name, err)
		}
	}
	_, err := lstmrt.Load(path, lstmrt.WithGroup("weights"))
	must.Mention(t, err, "HDF5")
}

func TestEveryWayToNameACheckpoint(t *testing.T) {
	const dir = "testdata/cases/tf1-basic-static"
	absolute, err := filepath.Abs(dir)
	must.Succeed(t, err)
	want, err := lstmrt.LoadFS(os.DirFS(dir), "model.ckpt")
	must.Succeed(t, err)
	for _, path := range []string{
		dir, dir + "/", absolute, absolute + "/model.ckpt", "./" + dir + "/../tf1-basic-static/model.ckpt",
		dir + "/checkpoint", dir + "/model.ckpt.index", dir + "/model.ckpt.meta", dir + "/model.ckpt.data-00000-of-00001",
	} {
		if got, err := lstmrt.Load(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the network differs; error %v", path, err)
		}
	}
}

func zipOf(t *testing.T, member string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	_, err := w.Create(member)
	must.Succeed(t, errors.Join(err, w.Close()))
	return archive.String()
}

func TestAdviceFollowsASave(t *testing.T) {
	path, net := filepath.Join(t.TempDir(), "model.CKPT"), square().Network()
	var advice []string
	must.Succeed(t, lstmrt.Save(path, net, lstmrt.WithAdvice(func(text string) { advice = append(advice, text) })))
	if len(advice) != 2 || !strings.HasSuffix(advice[1], "--forget-bias 1") {
		t.Errorf("the advice is %q", advice)
	}
	_, err := lstmrt.Load(path, lstmrt.WithForgetBias(1))
	must.Succeed(t, err)
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for want, content := range map[string]string{
		"git lfs pull":             "version https://git-lfs.github.com/spec/v1\n",
		"empty":                    "",
		"no known format":          "hello",
		"a web page":               "\ufeff\n<!DOCTYPE html>",
		"architecture":             `{"class_name": "Sequential"}`,
		"TensorFlow Lite":          "\x1c\x00\x00\x00TFL3\x00\x00",
		"a NumPy array":            "\x93NUMPY\x01\x00",
		"gzip":                     "\x1f\x8b\x08\x00",
		"frozen graph":             "\n\x9c\x01\n\x01x\x12\x0bPlaceholder*\x0b",
		"graph in text":            "node {\n  name: \"x\"",
		"a .npz archive":           zipOf(t, "x.npy"),
		`zip archive that holds "`: zipOf(t, "saved/model.h5"),
		"cut short":                "\x08\x01\x00\x00\x00\x00\x00\x00{\"lstm",
	} {
		_, err := lstmrt.OpenFS(fstest.MapFS{"model": {Data: []byte(content)}}, "model")
		must.Mention(t, err, want)
		must.Mention(t, err, `"model"`)
	}
	if _, err := lstmrt.Open("absent.ckpt"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	_, err := lstmrt.Load(t.TempDir())
	must.Mention(t, err, "checkpoint")
}

func TestAFailedSaveChangesNothing(t *testing.T) {
	dir, net := t.TempDir(), square().Network()
	path := filepath.Join(dir, "model.lstm")
	must.Succeed(t, lstmrt.Save(path, net))
	before, err := os.ReadFile(path)
	must.Succeed(t, err)

	must.Mention(t, lstmrt.Save(path, nil), "no layers")
	must.Mention(t, lstmrt.SaveCheckpoint(path, nil), "nil")
	must.Mention(t, lstmrt.Save(path, net, lstmrt.WithFormat("pdf")), `"pdf"`)
	must.Mention(t, lstmrt.Save(filepath.Join(dir, "model"), net), ".lstm")

	after, err := os.ReadFile(path)
	must.Succeed(t, err)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || !bytes.Equal(after, before) {
		t.Errorf("the directory changed: %v", entries)
	}
}
