package bundle

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/tfpb"
)

// slicePrefix starts the key of each slice of a partitioned variable.
const slicePrefix = "\x00"

// findSlices sets the pieces of a partitioned variable, and reports whether they
// cover it. TensorFlow partitions along one axis.
func (t *Tensor) findSlices(whole *tfpb.BundleEntry, entries map[string]*tfpb.BundleEntry) bool {
	parts := whole.GetSlices()
	t.pieces = nil
	for _, s := range parts {
		if len(s.GetExtent()) != len(t.Shape) || len(t.Shape) == 0 {
			return false
		}
		for axis, e := range s.GetExtent() {
			if e.GetStart() != 0 {
				t.axis = axis
			}
		}
	}
	start := func(s *tfpb.Slice) int64 { return s.GetExtent()[t.axis].GetStart() }
	slices.SortFunc(parts, func(a, b *tfpb.Slice) int { return cmp.Compare(start(a), start(b)) })
	covered := 0
	for _, s := range parts {
		piece := entries[sliceKey(t.Name, s)]
		shape := piece.GetShape().Sizes()
		if len(shape) != len(t.Shape) || piece.GetDtype() != whole.GetDtype() || start(s) != int64(covered) {
			return false
		}
		length := shape[t.axis]
		if shape[t.axis] = t.Shape[t.axis]; !slices.Equal(shape, t.Shape) || length < 0 || length > t.Shape[t.axis]-covered {
			return false
		}
		t.pieces, covered = append(t.pieces, piece), covered+length
	}
	return covered == t.Shape[t.axis]
}

var keyEscaper = strings.NewReplacer("\x00", "\x00\xff", "\xff", "\xff\x00")

// sliceKey spells a slice in TensorFlow's ordered code.
func sliceKey(name string, s *tfpb.Slice) string {
	key := append([]byte(slicePrefix+keyEscaper.Replace(name)+"\x00\x01"), 1, byte(len(s.GetExtent())))
	for _, e := range s.GetExtent() {
		key = appendOrdered(key, e.GetStart())
		if e.Length == nil {
			key = append(key, 0x7f) // -1: the whole axis
		} else {
			key = appendOrdered(key, e.GetLength())
		}
	}
	return string(key)
}

// appendOrdered writes a size in n big-endian bytes, whose first n bits are ones.
func appendOrdered(key []byte, size int64) []byte {
	n := min(bits.Len64(uint64(size))/7+1, 8)
	code := uint64(size) | (1<<n-1)<<(7*n)
	return append(key, binary.BigEndian.AppendUint64(nil, code)[8-n:]...)
}
