package pickle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// input reads the operands of opcodes. After its first error it returns zeros.
type input struct {
	r            *bufio.Reader
	offset, size int64
	err          error
}

func (in *input) fail(format string, args ...any) {
	if in.err == nil {
		in.err = fmt.Errorf(format, args...)
	}
}

// take accounts for n more bytes, if the input has them.
func (in *input) take(n uint64) bool {
	if left := in.size - in.offset; n > uint64(left) {
		in.fail("it needs %d more bytes, and %d are left", n, left)
	}
	if in.err != nil {
		return false
	}
	in.offset += int64(n)
	return true
}

// uint reads a little-endian number of up to 8 bytes.
func (in *input) uint(width int) uint64 {
	var number [8]byte
	if in.take(uint64(width)) {
		var next []byte
		next, in.err = in.r.Peek(width)
		_, _ = in.r.Discard(copy(number[:], next))
	}
	return binary.LittleEndian.Uint64(number[:])
}

// counted reads a length of the given width, and then that many bytes.
func (in *input) counted(width int) string {
	length := in.uint(width)
	if !in.take(length) {
		return ""
	}
	var text strings.Builder
	text.Grow(int(length))
	for left := int(length); left > 0 && in.err == nil; left = int(length) - text.Len() {
		var next []byte
		if next, in.err = in.r.Peek(min(left, in.r.Size())); errors.Is(in.err, io.EOF) {
			in.err = io.ErrUnexpectedEOF
		}
		text.Write(next)
		_, _ = in.r.Discard(len(next))
	}
	return text.String()
}

func (in *input) line() string {
	line, err := in.r.ReadSlice('\n')
	if err != nil {
		in.fail("a name has no end")
	}
	if !in.take(uint64(len(line))) {
		return ""
	}
	return string(line[:len(line)-1])
}
