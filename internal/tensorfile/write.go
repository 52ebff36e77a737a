package tensorfile

import (
	"github.com/nlpodyssey/safetensors"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// Encode returns a file of float32 tensors with distinct names. Equal contents give equal bytes.
func Encode(metadata map[string]string, tensors []array.Named) ([]byte, error) {
	views := make(map[string]view, len(tensors))
	for _, t := range tensors {
		views[t.Name] = view{t.Array}
	}
	return safetensors.Serialize(views, metadata)
}

// A view encodes its values only when asked, so that they are not all held twice.
type view struct{ array array.Array }

func (view) DType() safetensors.DType { return safetensors.F32 }
func (v view) Shape() []uint64        { return convert[uint64](v.array.Shape) }
func (v view) DataLen() uint64        { return 4 * uint64(len(v.array.Floats)) }
func (v view) Data() []byte           { return floats.Append(nil, v.array.Floats) }
