package npy

import (
	"os"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
)

func FuzzParse(f *testing.F) {
	for _, name := range []string{"float32.npy", "version3.npy", "types.npz"} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		arrays, _ := ParseArchive(data)
		if a, err := ParseArray(data); err == nil {
			arrays = map[string]array.Array{"": a}
		}
		for name, a := range arrays {
			if count, _ := array.Count(a.Shape...); len(a.Float32s()) != count {
				t.Errorf("%q has %d values in the shape %v", name, len(a.Float32s()), a.Shape)
			}
		}
	})
}
