package hdf5

import (
	"bytes"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// The classes of datatype.
const (
	classInteger  = 0
	classFloat    = 1
	classString   = 3
	classOpaque   = 5
	classVariable = 9
)

var classNames = [16]string{"integer", "float", "time", "string", "bit field", "opaque", "compound", "reference", "enum", "variable-length", "array", "complex"}

// floatProperties describes each format as a datatype message does: bit offset and
// precision, the exponent's place and size, the mantissa's, and the exponent's bias.
var floatProperties = map[floats.Type][]byte{
	floats.Float16:  {0, 0, 16, 0, 10, 5, 0, 10, 15, 0, 0, 0},
	floats.BFloat16: {0, 0, 16, 0, 7, 8, 0, 7, 127, 0, 0, 0},
	floats.Float32:  {0, 0, 32, 0, 23, 8, 0, 23, 127, 0, 0, 0},
	floats.Float64:  {0, 0, 64, 0, 52, 11, 0, 52, 0xff, 3, 0, 0},
}

type datatype struct {
	class, size int
	float       floats.Type // empty unless it is one of those
	integer     bool
	signed      bool
	bigEndian   bool
	text        bool
	spacePadded bool
}

func parseDatatype(c *cursor) (datatype, error) {
	const vaxOrder, normalization, impliedBit = 0x40, 0x30, 0x20
	class, bits := c.u8()&0x0f, c.uint(3)
	t := datatype{class: class, size: toInt(c.u32())}
	switch class {
	case classInteger:
		t.bigEndian, t.signed = bits&1 != 0, bits&8 != 0
		offset, precision := c.u16(), c.u16()
		t.integer = offset == 0 && t.size <= 8 && precision == 8*t.size
	case classFloat:
		t.bigEndian = bits&1 != 0
		ieee := bits&(vaxOrder|normalization) == impliedBit && int(bits>>8&0xff) == 8*t.size-1 // the sign's place
		for format, properties := range floatProperties {
			if ieee && t.size == format.Size() && bytes.HasPrefix(c.data, properties) {
				t.float = format
			}
		}
	case classString:
		t.text, t.spacePadded = true, bits&0x0f == 2
	case classVariable:
		t.text = bits&0x0f == 1
	}
	if t.size == 0 {
		return t, damaged("a datatype has no size")
	}
	return t, c.err("a datatype")
}

func (t datatype) String() string {
	switch {
	case t.float != "":
		return string(t.float)
	case t.text:
		return "string"
	case t.integer && t.signed:
		return fmt.Sprint("int", 8*t.size)
	case t.integer:
		return fmt.Sprint("uint", 8*t.size)
	}
	return fmt.Sprintf("%d-byte %s", t.size, classNames[t.class])
}

// parseDataspace gives a null dataspace the shape [0].
func parseDataspace(c *cursor) ([]int, error) {
	const null = 2
	version, rank, _, kind := c.u8(), c.u8(), c.u8(), c.u8()
	switch {
	case version < 1 || version > 2 || rank > array.MaxRank:
		return nil, damaged("a dataspace has version %d and %d axes", version, rank)
	case version == 1:
		c.skip(4)
	case kind == null:
		return []int{0}, nil
	}
	shape := make([]int, rank)
	for i := range shape {
		shape[i] = toInt(c.u64())
	}
	return shape, c.err("a dataspace")
}

// unshare follows a message that stands for one in another header, as that of a named type does.
func (f *file) unshare(kind int, data []byte, shared bool) (*cursor, error) {
	c := &cursor{data: data}
	if !shared {
		return c, nil
	}
	const inHeap = 1
	if version, place := c.u8(), c.u8(); version == 1 || version == 3 && place == inHeap {
		return nil, unsupported("shared header messages", resave)
	}
	h, err := f.header(c.u64())
	if err != nil {
		return nil, err
	}
	m := h.find(kind)
	if m == nil || m.flags&flagShared != 0 {
		return nil, damaged("a shared message is missing at %d", h.address)
	}
	return m.cursor(), nil
}

// message returns the body of an object's message of some kind. It is empty if there is none.
func (o *Object) message(kind int) (*cursor, error) {
	m := o.header.find(kind)
	if m == nil {
		return &cursor{}, nil
	}
	return o.file.unshare(kind, m.data, m.flags&flagShared != 0)
}
