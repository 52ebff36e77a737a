package hdf5

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// Data is the array in a dataset or an attribute. Its values are read only when asked for.
type Data struct {
	Shape []int // empty for a scalar

	file     *file
	where    string
	datatype datatype
	count    int
	storage  func() (storage, error)
}

// A storage has checked that the file holds every element. Called, it passes them to
// put in runs, each with the row-major index of its first element. put may change a run.
type storage func(put sink) error

type sink func(index int, run []byte) error

func (f *file) newData(where string, datatype, dataspace *cursor) (*Data, error) {
	t, err := parseDatatype(datatype)
	if err != nil {
		return nil, err
	}
	shape, err := parseDataspace(dataspace)
	if err != nil {
		return nil, err
	}
	count, ok := array.Count(shape...)
	if !ok || count > math.MaxInt/t.size {
		return nil, damaged("the shape %v is impossible", shape)
	}
	return &Data{Shape: shape, file: f, where: where, datatype: t, count: count}, nil
}

// Len is the number of elements.
func (d *Data) Len() int { return d.count }

// Type names the type of the elements, as in "float32", "bfloat16", "int64" or "string".
func (d *Data) Type() string { return d.datatype.String() }

// IsFloat reports whether the elements are float16, bfloat16, float32 or float64.
func (d *Data) IsFloat() bool { return d.datatype.float != "" }

func (d *Data) byteSize() int { return d.count * d.datatype.size }

// Floats returns floating-point elements, row-major.
func (d *Data) Floats() ([]float32, error) { return Floats(d) }

// Floats returns the elements of several arrays, one after another.
func Floats(arrays ...*Data) ([]float32, error) {
	return elements(arrays, (*Data).IsFloat, "floating-point numbers", func(d *Data, dst []float32, src []byte) error {
		d.datatype.float.Decode(dst, src)
		return nil
	})
}

// Ints returns integer elements, row-major.
func (d *Data) Ints() ([]int64, error) {
	return elements([]*Data{d}, func(d *Data) bool { return d.datatype.integer }, "integers", func(d *Data, dst []int64, src []byte) error {
		c, unused := cursor{data: src}, 64-8*d.datatype.size
		for i := range dst {
			dst[i] = int64(c.uint(d.datatype.size))
			if d.datatype.signed {
				dst[i] = dst[i] << unused >> unused
			} else if dst[i] < 0 {
				return fmt.Errorf("%d is too large", uint64(dst[i]))
			}
		}
		return nil
	})
}

// Strings returns string elements, of fixed or variable length. A scalar gives one.
func (d *Data) Strings() ([]string, error) {
	return elements([]*Data{d}, func(d *Data) bool { return d.datatype.text }, "strings", func(d *Data, dst []string, src []byte) (err error) {
		c := cursor{data: src}
		for i := 0; i < len(dst) && err == nil; i++ {
			switch element := c.bytes(d.datatype.size); {
			case d.datatype.class == classVariable:
				dst[i], err = d.file.globalString(&cursor{data: element})
			case d.datatype.spacePadded:
				dst[i] = strings.TrimRight(string(element), " ")
			default:
				dst[i] = beforeNull(string(element))
			}
		}
		return err
	})
}

// Text returns the only element, which must be a string.
func (d *Data) Text() (string, error) {
	if d.count != 1 {
		return "", fmt.Errorf("%s has %d elements, not one string", d.where, d.count)
	}
	texts, err := d.Strings()
	if err != nil {
		return "", err
	}
	return texts[0], nil
}

// elements allocates only once the file has shown that it holds them all. It takes an
// empty array for one of any type, since h5py stores an empty list as float64.
func elements[T any](arrays []*Data, rightType func(*Data) bool, wanted string, decode func(d *Data, dst []T, littleEndian []byte) error) ([]T, error) {
	arrays = slices.DeleteFunc(slices.Clone(arrays), func(d *Data) bool { return d.count == 0 })
	stored, total := make([]storage, len(arrays)), 0
	for i, d := range arrays {
		if !rightType(d) {
			return nil, fmt.Errorf("%s holds %s elements, not %s", d.where, d.Type(), wanted)
		}
		var err error
		if stored[i], err = d.storage(); err == nil {
			err = d.file.spendOnValues(uint64(d.count) * uint64(max(d.datatype.size, 4)))
		}
		if total += d.count; err != nil {
			return nil, fmt.Errorf("%s: %w", d.where, err)
		}
	}
	if total == 0 {
		return nil, nil
	}
	values := make([]T, 0, total)
	for i, d := range arrays {
		own, size := values[len(values):][:d.count], d.datatype.size
		err := stored[i](func(index int, run []byte) error {
			if d.datatype.bigEndian {
				floats.Swap(run, size)
			}
			return decode(d, own[index:index+len(run)/size], run)
		})
		if values = values[:len(values)+d.count]; err != nil {
			return nil, fmt.Errorf("%s: %w", d.where, err)
		}
	}
	return values, nil
}
