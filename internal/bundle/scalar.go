package bundle

import (
	"bufio"
	"encoding/binary"
	"fmt"
)

// Scalar returns the value of a tensor that is one number, and verifies its checksum.
func (b *Bundle) Scalar(t *Tensor) (float64, error) {
	switch {
	case !t.IsScalar():
		return 0, fmt.Errorf("tensor %q is %s %v, not one number", t.Name, t.Type, t.Shape)
	case t.Type == "int32":
		return readInteger[int32](b, t)
	case t.Type == "int64":
		return readInteger[int64](b, t)
	}
	values, err := b.Read(t)
	if err != nil {
		return 0, err
	}
	return float64(values[0]), nil
}

// IsScalar reports whether [Bundle.Scalar] takes the tensor, which may be nil.
func (t *Tensor) IsScalar() bool {
	return t != nil && t.Len == 1 && len(t.pieces) == 1 && (t.IsFloat() || t.Type == "int32" || t.Type == "int64")
}

// IsWhole reports whether all the slices of the tensor were saved.
func (t *Tensor) IsWhole() bool { return !t.partial }

func readInteger[T int32 | int64](b *Bundle, t *Tensor) (float64, error) {
	var v T
	err := b.readPiece(t, t.pieces[0], func(r *bufio.Reader) error { return binary.Read(r, binary.LittleEndian, &v) })
	return float64(v), err
}
