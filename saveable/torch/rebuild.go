package torch

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/pickle"
)

func decode(d *pickle.Decoder) (any, error) {
	value, err := d.Decode()
	switch {
	case errors.Is(err, pickle.ErrTooLarge):
		return nil, fmt.Errorf("%w; %s", err, saveStateDict)
	case err != nil:
		return nil, damaged(err)
	}
	return value, nil
}

// at is values[i], or nil.
func at(values []any, i int) any {
	if i >= len(values) {
		return nil
	}
	return values[i]
}

// object returns an empty object for a value that is none.
func object(value any) *pickle.Object {
	if o, ok := value.(*pickle.Object); ok {
		return o
	}
	return new(pickle.Object)
}

type storageClass struct {
	elementType string
	width       int64
}

var storageClasses = map[string]storageClass{
	"DoubleStorage": {"float64", 8}, "FloatStorage": {"float32", 4}, "HalfStorage": {"float16", 2}, "BFloat16Storage": {"bfloat16", 2},
	"LongStorage": {"int64", 8}, "IntStorage": {"int32", 4}, "ShortStorage": {"int16", 2}, "CharStorage": {"int8", 1},
	"ByteStorage": {"uint8", 1}, "UntypedStorage": {"uint8", 1}, "BoolStorage": {"bool", 1},
	"ComplexDoubleStorage": {"complex128", 16}, "ComplexFloatStorage": {"complex64", 8},
	"QInt32Storage": {"qint32", 4}, "QInt8Storage": {"qint8", 1}, "QUInt8Storage": {"quint8", 1},
	"QUInt4x2Storage": {"quint4x2", 1}, "QUInt2x4Storage": {"quint2x4", 1},
}

// parseStorageID reads ("storage", class, key, device, ...). The device does not matter.
func parseStorageID(id any) (string, storageClass, error) {
	fields, _ := id.(pickle.Tuple)
	class, _ := at(fields, 1).(pickle.Global)
	key, ok := at(fields, 2).(string)
	if !ok || len(key) > maxNameLength {
		return "", storageClass{}, errors.New("a persistent ID names no storage")
	}
	return key, storageClasses[class.Name], nil
}

// A storageView starts some elements into a storage.
type storageView struct {
	*storage
	offset any
}

// rebuild returns the tensor that a pickled call would make, or nil if it makes none.
func rebuild(call *pickle.Object) *tensor {
	class, args := call.Class, call.Args
	const wrappers = 4 // more than PyTorch ever puts around a tensor
	for range wrappers {
		if class.Module != "torch._utils" && class.Module != "torch._tensor" && class.Module != "torch.tensor" && class.Module != "torch.nn.parameter" {
			return nil
		}
		switch class.Name {
		case "_rebuild_tensor", "_rebuild_tensor_v2":
			return view(args, at(args, 6))
		case "_rebuild_tensor_v3":
			t := view(args, at(args, 7))
			elementType, _ := at(args, 6).(pickle.Global)
			t.elementType = elementType.Name
			return t
		case "Parameter", "_rebuild_parameter", "_rebuild_parameter_with_state", "_rebuild_device_tensor_from_cpu_tensor":
			inner := object(at(args, 0))
			class, args = inner.Class, inner.Args
		case "_rebuild_from_type", "_rebuild_from_type_v2":
			class, _ = at(args, 0).(pickle.Global)
			args, _ = at(args, 2).(pickle.Tuple)
		default:
			return unreadable(class.Name)
		}
	}
	return nil
}

func unreadable(function string) *tensor {
	switch function {
	case "_rebuild_qtensor":
		return &tensor{elementType: "quantized", problem: "is quantized; save the model before quantization"}
	case "_rebuild_sparse_tensor":
		return &tensor{elementType: "sparse", problem: "is sparse; save its to_dense()"}
	case "_rebuild_meta_tensor_no_storage", "UninitializedParameter":
		return &tensor{elementType: "meta", problem: "has no values; save the model once its weights are loaded"}
	}
	return &tensor{elementType: "other", problem: "is no ordinary tensor; save a plain copy of it, on the CPU"}
}

// view reads the arguments (storage, offset, shape, strides, ...).
func view(args pickle.Tuple, metadata any) *tensor {
	s, start := storageOf(at(args, 0))
	if s == nil {
		return &tensor{elementType: "other", problem: "has no storage that can be read; " + saveStateDict}
	}
	offsets, okOffsets := naturals(pickle.Tuple{start, at(args, 1)})
	shape, okShape := naturals(at(args, 2))
	strides, okStrides := naturals(at(args, 3))
	if _, countable := array.Count(shape...); !countable || !okOffsets || !okShape || !okStrides || len(shape) != len(strides) {
		return &tensor{elementType: "other", problem: "has an impossible shape, so the file is damaged; copy or save it again"}
	}
	t := &tensor{elementType: s.elementType, storage: s, offset: offsets[0] + offsets[1], shape: shape, strides: strides}
	if len(object(metadata).Entries) > 0 {
		t.problem = "is a lazily negated view; save its resolve_neg()"
	}
	return t
}

func storageOf(value any) (s *storage, offset any) {
	switch v := value.(type) {
	case *storage:
		return v, int64(0)
	case storageView:
		return v.storage, v.offset
	}
	// pickle.dump stores each storage as a legacy file of its own.
	const pickledPart = 512
	call := object(value)
	if data, ok := at(call.Args, 0).(pickle.Bytes); ok && call.Class == (pickle.Global{Module: "torch.storage", Name: "_load_from_bytes"}) {
		file := io.NewSectionReader(strings.NewReader(string(data)), 0, int64(len(data)))
		inner, _ := readPickles(file, min(file.Size(), pickledPart))
		s, _ = inner.(*storage)
	}
	return s, int64(0)
}

// naturals reads a tuple of sizes, which may be a torch.Size.
func naturals(value any) ([]int, bool) {
	if size, ok := value.(*pickle.Object); ok {
		value = at(size.Args, 0)
	}
	values, ok := value.(pickle.Tuple)
	if !ok || len(values) > array.MaxRank {
		return nil, false
	}
	sizes := make([]int, len(values))
	for i, value := range values {
		const largest = 1 << 60 // so that two can be added
		size, ok := value.(int64)
		if !ok || size < 0 || size > largest {
			return nil, false
		}
		sizes[i] = int(size)
	}
	return sizes, true
}
