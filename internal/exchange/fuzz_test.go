package exchange_test

import (
	"os"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/internal/exchange"
)

// FuzzInputFile follows the bytes of an input all the way through a model.
func FuzzInputFile(f *testing.F) {
	const cases = "../../testdata/cases/"
	var models []*lstmrt.Model
	for name, option := range map[string]lstmrt.Option{
		"tf1-bidirectional-lengths": nil,
		"tf1-chain-language-model":  lstmrt.WithChain("embedding:embedding,lstm:encoder,dense:softmax_w+softmax_b,softmax"),
	} {
		model, err := lstmrt.Open(cases+name, option)
		if err != nil {
			f.Fatal(err)
		}
		defer model.Close()
		input, err := os.ReadFile(cases + name + "/input.npz")
		if err != nil {
			f.Fatal(err)
		}
		models = append(models, model)
		f.Add(input)
	}
	f.Add([]byte(`{"x": [[1, 2], [0, -1]], "lengths": [2, 1], "h_0": [[[0], [1]]]}`))
	f.Add([]byte("\xff\xfe[\x00[\x001\x00]\x00]\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		arrays, err := datafile.Parse(data, exchange.X)
		if err != nil {
			return
		}
		for _, model := range models {
			var out lstmrt.Output
			if in, err := exchange.Input(model, arrays); err != nil || model.Run(t.Context(), in, &out) != nil {
				continue
			}
			for _, a := range exchange.Output(model, &out) {
				if count, _ := array.Count(a.Shape...); count != len(a.Floats) {
					t.Errorf("%s has %d values in the shape %v", a.Name, len(a.Floats), a.Shape)
				}
			}
		}
	})
}
