package hdf5

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
)

const (
	filterDeflate    = 1
	filterShuffle    = 2
	filterFletcher32 = 3
)

const (
	maxDeflateRatio = 1032
	checksumSize    = 4
)

type filter struct {
	id          int
	elementSize int // for shuffle
}

// A pipeline lists filters in the order in which they were applied.
type pipeline []filter

func (o *Object) pipeline() (pipeline, error) {
	c, err := o.message(msgFilters)
	if err != nil || len(c.data) == 0 {
		return nil, err
	}
	version, count := c.u8(), c.u8()
	if version != 1 {
		return nil, unsupported(fmt.Sprint("filter pipeline version ", version), resave)
	}
	c.skip(6)
	var p pipeline
	for range count {
		id, nameSize, _, values := c.u16(), c.u16(), c.u16(), c.u16()
		name := beforeNull(string(c.padded(nameSize)))
		settings := cursor{data: c.padded(4 * values)}
		if err := c.err("a filter pipeline"); err != nil {
			return nil, err
		}
		if id < filterDeflate || id > filterFletcher32 || p.has(id) {
			return nil, unsupported(fmt.Sprintf("filter %d, %q", id, name), `save it with compression="gzip" or none`)
		}
		p = append(p, filter{id, toInt(settings.u32())})
	}
	return p, nil
}

func (p pipeline) has(id int) bool {
	return slices.ContainsFunc(p, func(f filter) bool { return f.id == id })
}

// mostFrom is the most bytes that some stored bytes can decode to.
func (p pipeline) mostFrom(stored uint64) uint64 {
	if p.has(filterDeflate) {
		return stored * maxDeflateRatio
	}
	return stored
}

func (p pipeline) undo(data []byte, skipped uint64, size int) (_ []byte, err error) {
	for i, f := range slices.Backward(p) {
		switch {
		case skipped>>i&1 != 0:
		case f.id == filterDeflate:
			data, err = inflate(data, size+checksumSize)
		case f.id == filterShuffle:
			data = unshuffle(data, f.elementSize)
		case f.id == filterFletcher32:
			data, err = verify(data)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(data) != size {
		return nil, damaged("a chunk has %d bytes, not %d", len(data), size)
	}
	return data, nil
}

// inflate stops just past limit bytes.
func inflate(data []byte, limit int) ([]byte, error) {
	var out bytes.Buffer
	r, err := zlib.NewReader(bytes.NewReader(data))
	if err == nil {
		out.Grow(min(limit, 2*len(data)) + bytes.MinRead)
		_, err = out.ReadFrom(io.LimitReader(r, int64(limit)+1))
	}
	if err != nil {
		return nil, damaged("a compressed chunk is corrupt (%v)", err)
	}
	return out.Bytes(), nil
}

// unshuffle undoes the storing of all elements' first bytes, then all second bytes, and so on.
// Bytes past the last whole element were not moved.
func unshuffle(data []byte, elementSize int) []byte {
	if elementSize <= 1 || elementSize > len(data) {
		return data
	}
	out, count := slices.Clone(data), len(data)/elementSize
	for place := range elementSize {
		for i, b := range data[place*count:][:count] {
			out[i*elementSize+place] = b
		}
	}
	return out
}

func verify(data []byte) ([]byte, error) {
	end := len(data) - checksumSize
	if end < 0 || fletcher32(data[:end]) != le.Uint32(data[end:]) {
		return nil, damaged("a chunk fails its Fletcher-32 checksum")
	}
	return data[:end], nil
}

// fletcher32 sums big-endian 16-bit words in ones' complement.
func fletcher32(data []byte) uint32 {
	fold := func(sum uint32) uint32 { return sum&0xffff + sum>>16 }
	var low, high uint32
	for pair := range slices.Chunk(data, 2) {
		word := uint32(pair[0]) << 8
		if len(pair) == 2 {
			word |= uint32(pair[1])
		}
		low = fold(low + word)
		high = fold(high + low)
	}
	return high<<16 | low
}
