package floats

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
)

// Append adds values to data as little-endian float32.
func Append(data []byte, values []float32) []byte {
	data = slices.Grow(data, 4*len(values))
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(v))
	}
	return data
}

// Write writes values as [Append] encodes them, a block at a time.
func Write(w io.Writer, values []float32) error {
	const block = 1 << 15
	var buffer []byte
	for chunk := range slices.Chunk(values, block) {
		buffer = Append(buffer[:0], chunk)
		if _, err := w.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}
