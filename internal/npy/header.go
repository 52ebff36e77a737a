package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
)

const (
	magic         = "\x93NUMPY"
	maxHeaderSize = 10000 // NumPy's own default limit
	alignment     = 64
)

type header struct {
	descr   string // such as "<f4"
	fortran bool
	shape   []int
}

// The header is a Python dict of three keys, in any order.
var (
	descrField   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	fortranField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// readHeader also returns the number of bytes that precede the data.
func readHeader(r io.Reader) (header, int, error) {
	var start [len(magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return header{}, 0, headerError(err)
	}
	if !IsArray(start[:]) {
		return header{}, 0, errors.New("it is not a NumPy array; write it with numpy.save")
	}
	version, minor := start[len(magic)], start[len(magic)+1]
	lengthSize := map[byte]int{1: 2, 2: 4, 3: 4}[version]
	if lengthSize == 0 || minor != 0 {
		return header{}, 0, fmt.Errorf("npy format version %d.%d is unknown; versions 1.0, 2.0 and 3.0 can be read", version, minor)
	}
	var length [4]byte
	if _, err := io.ReadFull(r, length[:lengthSize]); err != nil {
		return header{}, 0, headerError(err)
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeaderSize {
		return header{}, 0, fmt.Errorf("its header claims %d bytes, past the limit of %d; the file is damaged", size, maxHeaderSize)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return header{}, 0, headerError(err)
	}
	h, err := parseHeader(string(text))
	return h, len(start) + lengthSize + len(text), err
}

func headerError(err error) error {
	return fmt.Errorf("its header is cut short or damaged: %w", err)
}

func parseHeader(text string) (header, error) {
	descr, fortran, shape := descrField.FindStringSubmatch(text), fortranField.FindStringSubmatch(text), shapeField.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return header{}, fmt.Errorf("its header %.100q does not describe a plain array of numbers", strings.TrimSpace(text))
	}
	h := header{descr: descr[1], fortran: fortran[1] == "True"}
	for _, field := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // as Python 2 wrote long integers
		if err != nil {
			return header{}, fmt.Errorf("its shape %.100q is damaged", shape[1])
		}
		h.shape = append(h.shape, size)
	}
	if len(h.shape) > array.MaxRank {
		return header{}, fmt.Errorf("it has %d axes, past the limit of %d", len(h.shape), array.MaxRank)
	}
	return h, nil
}

// encodeHeader gives all that precedes a row-major array's data, in format version 1.
func encodeHeader(descr string, shape []int) []byte {
	sizes := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		sizes += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, sizes)
	start := []byte(magic + "\x01\x00")
	const lengthAndNewline = 3
	text += strings.Repeat(" ", alignment-(len(start)+len(text)+lengthAndNewline)%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)
}
