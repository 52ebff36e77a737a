package torch

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// A storage is a run of bytes that any number of tensors view.
type storage struct {
	elementType string
	bigEndian   bool
	open        func() (*io.SectionReader, error)
}

// A tensor is a view of a storage. Its offset and strides count elements.
type tensor struct {
	name, elementType string
	storage           *storage
	offset            int
	shape, strides    []int
	// problem completes "tensor NAME ..." if the values cannot serve as weights.
	problem string
	// owner is the module that holds the tensor, if the file records it.
	owner *pickledModule
}

// check reports a tensor that is not floating-point numbers.
func (t *tensor) check() error {
	if t.problem != "" {
		return fmt.Errorf("tensor %q %s", t.name, t.problem)
	}
	if size, _ := decoder(t.elementType); size == 0 {
		return fmt.Errorf("tensor %q is %q, but weights must be signed floating-point numbers; save the model without quantization", t.name, t.elementType)
	}
	return nil
}

func rowMajor(shape []int) []int {
	strides, stride := make([]int, len(shape)), 1
	for axis, size := range slices.Backward(shape) {
		strides[axis], stride = stride, stride*size
	}
	return strides
}

// size is the number of elements, which a reader has found to be countable.
func (t *tensor) size() int {
	size, _ := array.Count(t.shape...)
	return size
}

// span counts the elements from the view's first to its last, if a storage of this length holds them.
func (t *tensor) span(length int) (int, bool) {
	span := 1
	for axis, size := range t.shape {
		if size > 1 && t.strides[axis] > (length-span)/(size-1) {
			return 0, false
		}
		span += (size - 1) * t.strides[axis]
	}
	return span, t.offset <= length-span
}

// A source fills dst with a tensor's values in row-major order, from the one at start on.
// Several goroutines may call it at once.
type source func(dst []float32, start int) error

// open returns the source of a checked tensor that is not empty.
func (t *tensor) open() (source, error) {
	data, err := t.storage.open()
	if err != nil {
		return nil, err
	}
	width, _ := decoder(t.elementType)
	span, ok := t.span(int(data.Size()) / width)
	if !ok {
		return nil, errors.New("it reaches past the end of its storage")
	}
	if slices.Equal(t.strides, rowMajor(t.shape)) {
		return func(dst []float32, start int) error { return t.decode(dst, data, start) }, nil
	}
	stored, values := make([]float32, span), make([]float32, t.size())
	if err := t.decode(stored, data, 0); err != nil {
		return nil, err
	}
	gather(values, stored, t.shape, t.strides)
	return func(dst []float32, start int) error { copy(dst, values[start:]); return nil }, nil
}

const bufferSize = 1 << 16

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// decode reads consecutive elements of the storage, from start elements past the view's first.
func (t *tensor) decode(dst []float32, data io.ReaderAt, start int) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	width, decode := decoder(t.elementType)
	for values := range slices.Chunk(dst, bufferSize/width) {
		raw := buffer[:width*len(values)]
		if n, err := data.ReadAt(raw, int64((t.offset+start)*width)); n < len(raw) {
			return err
		}
		if t.storage.bigEndian {
			floats.Swap(raw, width)
		}
		decode(values, raw)
		start += len(values)
	}
	return nil
}

func gather(dst, src []float32, shape, strides []int) {
	if len(shape) == 0 {
		dst[0] = src[0]
		return
	}
	size := len(dst) / shape[0]
	for i := range shape[0] {
		gather(dst[i*size:][:size], src[i*strides[0]:], shape[1:], strides[1:])
	}
}

// decoder returns the size of a floating-point type, or 0 for any other, and what widens it.
func decoder(elementType string) (int, func(dst []float32, src []byte)) {
	if f, ok := float8s[elementType]; ok {
		return 1, f.decode
	}
	return floats.Type(elementType).Size(), floats.Type(elementType).Decode
}

// A float8 is one of PyTorch's signed 8-bit formats.
type float8 struct {
	mantissaBits, bias int
	largest            byte // of the finite magnitudes
	unsignedZero       bool // the bits of -0 mean NaN
}

var float8s = map[string]float8{
	"float8_e4m3fn":   {3, 7, 0x7e, false},
	"float8_e5m2":     {2, 15, 0x7b, false},
	"float8_e4m3fnuz": {3, 8, 0x7f, true},
	"float8_e5m2fnuz": {2, 16, 0x7f, true},
}

func (f float8) decode(dst []float32, src []byte) {
	const sign, infinity = 0x80, 0x7c
	for i, b := range src {
		magnitude := b &^ sign
		exponent, mantissa := int(magnitude>>f.mantissaBits), int(magnitude)%(1<<f.mantissaBits)
		if exponent > 0 {
			mantissa += 1 << f.mantissaBits
		}
		value := math.Ldexp(float64(mantissa), max(exponent, 1)-f.bias-f.mantissaBits)
		switch {
		case magnitude > f.largest && magnitude == infinity:
			value = math.Inf(1)
		case magnitude > f.largest || b == sign && f.unsignedZero:
			value = math.NaN()
		}
		if b >= sign {
			value = -value
		}
		dst[i] = float32(value)
	}
}
