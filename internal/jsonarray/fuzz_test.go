package jsonarray

import (
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"x": [[[1, 2.5e0], [-0, NaN]]], "lengths": [2], "\u0068_0": "-Infinity"}`))
	f.Add([]byte("\ufeff[[], []]\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		arrays, err := Parse(text, "x")
		for name, a := range arrays {
			if count, _ := array.Count(a.Shape...); err == nil && len(a.Float32s()) != count {
				t.Errorf("%q has %d values in the shape %v", name, len(a.Float32s()), a.Shape)
			}
		}
	})
}
