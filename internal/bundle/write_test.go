package bundle

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/must"
)

// tensors are out of order, and hold value, value+1 and so on when they are sorted.
func tensors(value float32) []array.Named {
	return []array.Named{
		{Name: "b", Array: array.Array{Shape: []int{1}, Floats: []float32{value + 2}}},
		{Name: "a/kernel", Array: array.Array{Shape: []int{2, 1}, Floats: []float32{value, value + 1}}},
	}
}

func readAll(fsys fs.FS) ([]float32, error) {
	b, err := Open(fsys, "model")
	if err != nil {
		return nil, err
	}
	return b.Read(b.Tensors...)
}

// The files as they are before and after each replacement are what a kill would leave,
// and each replacement fails in its turn.
func TestSaveIsWholeAtEveryMoment(t *testing.T) {
	older, newer := []float32{1, 2, 3}, []float32{7, 8, 9}
	for failAt, done := 1, false; !done; failAt++ {
		dir := t.TempDir()
		prefix := filepath.Join(dir, "model")
		must.Succeed(t, Save(prefix, tensors(1)))
		must.Succeed(t, os.WriteFile(prefix+".meta", []byte("graph"), 0o600))
		inspect := func() bool {
			values, err := readAll(os.DirFS(dir))
			meta, noMeta := os.ReadFile(prefix + ".meta")
			if whole := slices.Equal(values, older) && noMeta == nil || slices.Equal(values, newer) && len(meta) == 0; !whole {
				t.Fatalf("failing at %d: got %v with the graph %q: %v", failAt, values, meta, err)
			}
			return slices.Equal(values, newer)
		}
		calls := 0
		err := save(prefix, tensors(7), func(path string, write func(io.Writer) error) error {
			inspect()
			defer inspect()
			if calls++; calls == failAt {
				return errors.New("the disk is full")
			}
			return atomicfile.Write(path, write)
		})
		files, _ := fs.Glob(os.DirFS(dir), "*")
		meta, _ := os.ReadFile(prefix + ".meta")
		switch replaced := inspect(); {
		case !replaced && (err == nil || string(meta) != "graph" || len(files) != 3):
			t.Errorf("failing at %d left %q with the graph %q: %v", failAt, files, meta, err)
		case err == nil && !slices.Equal(files, []string{"model.data-00000-of-00001", "model.index"}):
			t.Errorf("the files are %q", files)
		}
		done = err == nil
	}
}

// FuzzEntry gets past the index's checksums, which stop changed bytes early.
func FuzzEntry(f *testing.F) {
	var index, data bytes.Buffer
	must.Succeed(f, encode(&index, &data, []array.Named{tensors(1)[1], tensors(1)[0]}, 1))
	var values [][]byte
	must.Succeed(f, readTable(index.Bytes(), func(_ string, value []byte) error {
		values = append(values, slices.Clone(value))
		return nil
	}))
	f.Add(values[0], values[1], values[2])
	f.Fuzz(func(t *testing.T, header, first, second []byte) {
		var index bytes.Buffer
		keys := newTable(&index)
		must.Succeed(t, errors.Join(keys.Append(nil, header), keys.Append([]byte("a"), first), keys.Append([]byte("b"), second), keys.Close()))
		got, err := readAll(fstest.MapFS{"model.index": {Data: index.Bytes()}, "model.data-00000-of-00001": {Data: data.Bytes()}})
		if err == nil && 2*len(got) > data.Len() {
			t.Errorf("%d values came from %d bytes", len(got), data.Len())
		}
	})
}
