package bundle

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Text returns the bytes of a tensor that is one string, and verifies their checksum.
func (b *Bundle) Text(t *Tensor, limit int64) ([]byte, error) {
	if t.Type != "string" || t.Len != 1 || len(t.pieces) != 1 {
		return nil, fmt.Errorf("tensor %q is %s %v, not one string", t.Name, t.Type, t.Shape)
	}
	p := t.pieces[0]
	if limit = min(limit, math.MaxInt32); p.GetSize() > limit {
		return nil, fmt.Errorf("tensor %q has %d bytes; the limit is %d", t.Name, p.GetSize(), limit)
	}
	name := b.shardName(p)
	data := make([]byte, p.GetSize())
	f, err := openAt(b.fsys, name, p.GetOffset())
	if err == nil {
		defer f.Close()
		_, err = io.ReadFull(f, data)
	}
	if err != nil {
		return nil, fmt.Errorf("reading tensor %q from %q: %w", t.Name, name, err)
	}
	// The file has a varint length, the length's own checksum, and the bytes. The
	// tensor's checksum covers the same, but with the length as 32 bits.
	const lengthChecksum = 4
	length, n := binary.Uvarint(data)
	if rest := len(data) - n - lengthChecksum; n > 0 && rest >= 0 && length == uint64(rest) {
		var sum checksum
		if sum.Update(binary.LittleEndian.AppendUint32(nil, uint32(length))).Update(data[n:]).Value() == p.GetCrc32C() {
			return data[n+lengthChecksum:], nil
		}
	}
	return nil, Damaged(b.fsys, name, fmt.Errorf("the %d bytes of tensor %q do not match their checksum", len(data), t.Name))
}
