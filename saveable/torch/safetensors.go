package torch

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
)

var safetensorsTypes = map[string]string{
	"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
	"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz",
	"I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "BOOL": "bool",
	"U64": "uint64", "U32": "uint32", "U16": "uint16", "U8": "uint8", "C64": "complex64", "F8_E8M0": "float8_e8m0fnu",
}

// readSafetensors reads the header alone, and checks that it accounts for every byte of the file.
func readSafetensors(file *io.SectionReader) ([]*entry, error) {
	var length int64
	if binary.Read(file, binary.LittleEndian, &length) != nil || length > file.Size()-8 {
		return nil, damaged(errors.New("it ends within its header"))
	}
	var header map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(file, length)).Decode(&header); err != nil {
		return nil, damaged(err)
	}
	if len(header) > maxTensors {
		return nil, errTooManyTensors
	}
	var metadata map[string]string
	_ = json.Unmarshal(header["__metadata__"], &metadata) // it is optional
	delete(header, "__metadata__")

	var extents [][2]int64
	tensors, body := map[string]*tensor{}, io.NewSectionReader(file, 8+length, file.Size()-8-length)
	for name, description := range header {
		t, extent, err := describedTensor(name, description, body)
		if err != nil {
			return nil, damaged(fmt.Errorf("tensor %q: %w", name, err))
		}
		tensors[name], extents = t, append(extents, extent)
	}
	slices.SortFunc(extents, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	var end int64
	for _, extent := range append(extents, [2]int64{body.Size()}) {
		if extent[0] != end {
			return nil, damaged(fmt.Errorf("its tensors do not fill its %d bytes exactly", file.Size()))
		}
		end = extent[1]
	}
	all := slices.Collect(maps.Values(tensors))
	// save_model stores tied weights once, and notes each dropped name with the one that it kept.
	for dropped, kept := range metadata {
		if t := tensors[kept]; t != nil && tensors[dropped] == nil && parameterName.MatchString(dropped) {
			tied := *t
			tied.name, all = dropped, append(all, &tied)
		}
	}
	slices.SortFunc(all, byName)
	return []*entry{{tensors: all}}, nil
}

func describedTensor(name string, description []byte, body *io.SectionReader) (*tensor, [2]int64, error) {
	var d struct {
		Type   string   `json:"dtype"`
		Shape  []int    `json:"shape"`
		Extent [2]int64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(description, &d); err != nil {
		return nil, d.Extent, err
	}
	t := &tensor{name: name, elementType: cmp.Or(safetensorsTypes[d.Type], "safetensors "+d.Type), shape: d.Shape, strides: rowMajor(d.Shape)}
	width, _ := decoder(t.elementType)
	start, length := d.Extent[0], d.Extent[1]-d.Extent[0]
	if size, ok := array.Count(d.Shape...); !ok || len(d.Shape) > array.MaxRank || length < 0 || width > 0 && int64(size*width) != length {
		return nil, d.Extent, fmt.Errorf("its shape does not fit its %d bytes", length)
	}
	t.storage = &storage{open: func() (*io.SectionReader, error) { return io.NewSectionReader(body, start, length), nil }}
	return t, d.Extent, nil
}
