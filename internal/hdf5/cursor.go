package hdf5

import (
	"encoding/binary"
	"math"
	"strings"
)

// undefined is the address of what has not been allocated.
const undefined uint64 = math.MaxUint64

var le = binary.LittleEndian

// A cursor takes little-endian fields off a structure. Past the end it yields
// zeros and empty slices, and err reports it.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) bytes(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.short = nil, true
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) skip(n int) { c.bytes(n) }

// padded takes n bytes that are followed by padding to a multiple of 8.
func (c *cursor) padded(n int) []byte {
	taken := c.bytes(n)
	c.skip(min(-n&7, len(c.data)))
	return taken
}

func (c *cursor) uint(size int) uint64 {
	var field [8]byte
	copy(field[:], c.bytes(size))
	return le.Uint64(field[:])
}

func (c *cursor) u8() int     { return int(c.uint(1)) }
func (c *cursor) u16() int    { return int(c.uint(2)) }
func (c *cursor) u32() uint64 { return c.uint(4) }
func (c *cursor) u64() uint64 { return c.uint(8) }

func (c *cursor) err(what string) error {
	if c.short {
		return damaged("%s ends early", what)
	}
	return nil
}

// toInt saturates, so that a size too large for an int fails the check that follows.
func toInt(n uint64) int { return int(min(n, math.MaxInt)) }

func beforeNull(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}
