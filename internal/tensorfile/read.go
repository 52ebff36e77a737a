// Package tensorfile reads and writes the safetensors container.
package tensorfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/lstmrt/lstmrt/internal/floats"
)

// The file starts with the length of its JSON header, which the format limits.
const (
	lengthSize    = 8
	maxHeaderSize = 100_000_000
)

// A File is a parsed safetensors file.
type File struct {
	Metadata map[string]string
	Tensors  []Tensor // sorted by name
}

// A Tensor is a view into its file's bytes.
type Tensor struct {
	Name  string
	Type  string // such as "float32"
	Shape []int
	// Start and End locate its values in the file.
	Start, End int
	data       []byte
}

var typeNames = map[safetensors.DType]string{
	safetensors.F16: string(floats.Float16), safetensors.BF16: string(floats.BFloat16),
	safetensors.F32: string(floats.Float32), safetensors.F64: string(floats.Float64),
	safetensors.I8: "int8", safetensors.I16: "int16", safetensors.I32: "int32", safetensors.I64: "int64",
	safetensors.U8: "uint8", safetensors.U16: "uint16", safetensors.U32: "uint32", safetensors.U64: "uint64",
	safetensors.BOOL: "bool",
}

// Match reports whether head, a file's first bytes, starts a safetensors file.
func Match(head []byte) bool {
	return len(head) > lengthSize && head[lengthSize] == '{' && binary.LittleEndian.Uint64(head) <= maxHeaderSize
}

// ReadMetadata reads no further than the header. It returns nil if r is no
// safetensors file or has no metadata.
func ReadMetadata(r io.Reader) map[string]string {
	var length uint64
	var header struct {
		Metadata map[string]string `json:"__metadata__"`
	}
	if binary.Read(r, binary.LittleEndian, &length) != nil || length > maxHeaderSize ||
		json.NewDecoder(io.LimitReader(r, int64(length))).Decode(&header) != nil {
		return nil
	}
	return header.Metadata
}

// Parse checks that the header accounts for every byte of data.
func Parse(data []byte) (*File, error) {
	length, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return nil, fmt.Errorf("the safetensors file of %d bytes is cut short or damaged (%w); copy or save it again", len(data), err)
	}
	file, body := &File{Metadata: header.Metadata()}, data[lengthSize+length:]
	for name, info := range header.Tensors() {
		start, end := info.DataOffsets[0], info.DataOffsets[1]
		if end > uint64(len(body)) || slices.ContainsFunc(info.Shape, func(size uint64) bool { return size > math.MaxInt }) {
			return nil, fmt.Errorf("tensor %q of shape %v does not fit the file's %d bytes; the file is damaged", name, info.Shape, len(data))
		}
		at := len(data) - len(body)
		file.Tensors = append(file.Tensors, Tensor{name, typeNames[info.DType], convert[int](info.Shape), at + int(start), at + int(end), body[start:end]})
	}
	slices.SortFunc(file.Tensors, func(a, b Tensor) int { return cmp.Compare(a.Name, b.Name) })
	return file, nil
}

func convert[To, From int | uint64](shape []From) []To {
	converted := make([]To, len(shape))
	for i, size := range shape {
		converted[i] = To(size)
	}
	return converted
}

// Check reports a tensor that is absent, or is not floating-point numbers of the given shape.
func (f *File) Check(name string, shape ...int) error {
	t, ok := f.Tensor(name)
	switch {
	case !ok:
		return fmt.Errorf("tensor %q of shape %v is missing", name, shape)
	case floats.Type(t.Type).Size() == 0:
		return fmt.Errorf("tensor %q is %s, but weights must be floating-point numbers; save the model without quantization", name, t.Type)
	case !slices.Equal(t.Shape, shape):
		return fmt.Errorf("tensor %q has shape %v, but its layer needs %v", name, t.Shape, shape)
	}
	return nil
}

// Tensor finds a tensor by name.
func (f *File) Tensor(name string) (Tensor, bool) {
	i, ok := slices.BinarySearchFunc(f.Tensors, name, compareName)
	if !ok {
		return Tensor{}, false
	}
	return f.Tensors[i], true
}

// Below returns the tensors whose names start with prefix.
func (f *File) Below(prefix string) []Tensor {
	start, _ := slices.BinarySearchFunc(f.Tensors, prefix, compareName)
	rest := f.Tensors[start:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Name, prefix) })]
}

func compareName(t Tensor, name string) int { return cmp.Compare(t.Name, name) }

// Floats decodes a tensor of floating-point numbers. It returns nil for any other, and for one that is absent.
func (f *File) Floats(name string) []float32 {
	t, _ := f.Tensor(name)
	format := floats.Type(t.Type)
	if format.Size() == 0 {
		return nil
	}
	values := make([]float32, len(t.data)/format.Size())
	format.Decode(values, t.data)
	return values
}
