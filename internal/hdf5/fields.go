package hdf5

import (
	"io"

	"github.com/lstmrt/lstmrt/internal/floats"
)

// fields builds a structure out of little-endian fields.
type fields []byte

func (f fields) u8(v ...byte) fields    { return append(f, v...) }
func (f fields) u16(v int) fields       { return le.AppendUint16(f, uint16(v)) }
func (f fields) u32(v int) fields       { return le.AppendUint32(f, uint32(v)) }
func (f fields) u64(v uint64) fields    { return le.AppendUint64(f, v) }
func (f fields) text(s string) fields   { return append(f, s...) }
func (f fields) zeros(n int) fields     { return append(f, make([]byte, n)...) }
func (f fields) aligned() fields        { return f.zeros(-len(f) & 7) }
func (f fields) fillTo(size int) fields { return f.zeros(size - len(f)) }

// A piece is a stretch of a file to be written: bytes, or else floats not yet encoded.
type piece struct {
	address uint64
	bytes   fields
	floats  []float32
}

func (p piece) size() uint64 { return uint64(len(p.bytes)) + 4*uint64(len(p.floats)) }

func (p piece) writeTo(w io.Writer) error {
	if p.floats == nil {
		_, err := w.Write(p.bytes)
		return err
	}
	return floats.Write(w, p.floats)
}
