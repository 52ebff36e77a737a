// Package npy reads and writes NumPy's .npy arrays and .npz archives.
package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
)

// The arrays of a file may fill maxExpanded bytes of memory, or maxExpansion times
// the file's size if that is more. An uncompressed file is always within that.
const (
	maxExpanded  = 1 << 30
	maxExpansion = 8
)

const chunkElements = 1 << 14

// IsArray reports whether data starts as a .npy file does.
func IsArray(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// IsArchive reports whether data starts as a .npz file does.
func IsArchive(data []byte) bool { return bytes.HasPrefix(data, []byte("PK")) }

// ParseArray decodes a .npy file of floats, integers or booleans.
func ParseArray(data []byte) (array.Array, error) {
	return newDecoder(data).array(bytes.NewReader(data), uint64(len(data)))
}

// ParseArchive decodes a .npz file into its arrays by name.
func ParseArchive(data []byte) (map[string]array.Array, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("the .npz archive is cut short or damaged: %w", err)
	}
	d := newDecoder(data)
	arrays := make(map[string]array.Array)
	for _, member := range archive.File {
		name := strings.TrimSuffix(member.Name, ".npy")
		if _, twice := arrays[name]; twice {
			return nil, fmt.Errorf("two arrays are named %q", name)
		}
		if arrays[name], err = d.member(member); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arrays, nil
}

// ReadArchive is [ParseArchive] on the file at path.
func ReadArchive(path string) (map[string]array.Array, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	arrays, err := ParseArchive(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return arrays, nil
}

type decoder struct {
	fileSize int
	room     int // bytes of memory that further arrays may fill
}

func newDecoder(file []byte) *decoder {
	return &decoder{fileSize: len(file), room: max(maxExpanded, maxExpansion*len(file))}
}

func (d *decoder) member(member *zip.File) (array.Array, error) {
	r, err := member.Open()
	if err != nil {
		return array.Array{}, fmt.Errorf("it is damaged: %w", err)
	}
	defer r.Close()
	a, err := d.array(r, member.UncompressedSize64)
	if err != nil {
		return a, err
	}
	// The checksum is verified when the end is read.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return a, fmt.Errorf("it is damaged: %w", err)
	}
	return a, nil
}

// array decodes a .npy file that is said to have size bytes.
func (d *decoder) array(r io.Reader, size uint64) (array.Array, error) {
	h, headerSize, err := readHeader(r)
	if err != nil {
		return array.Array{}, err
	}
	t, err := parseDType(h.descr)
	if err != nil {
		return array.Array{}, err
	}
	count, ok := array.Count(h.shape...)
	if have, need := size-uint64(headerSize), uint64(count*t.size); ok && have > need {
		return array.Array{}, fmt.Errorf("%d bytes follow its array of shape %v, so it is damaged or holds several; save several arrays with numpy.savez", have-need, h.shape)
	} else if !ok || have < need {
		return array.Array{}, fmt.Errorf("its %d bytes of data do not fit shape %v of type %q; the file is cut short or damaged", have, h.shape, h.descr)
	}
	if d.room -= count * t.decodedSize(); d.room < 0 {
		return array.Array{}, fmt.Errorf("with its shape %v the file expands to more than %d GiB; save it uncompressed, with numpy.savez", h.shape, maxExpanded>>30)
	}
	a, err := d.values(r, t, count)
	if err != nil {
		return array.Array{}, fmt.Errorf("it is cut short or damaged: %w", err)
	}
	a.Shape = h.shape
	if h.fortran {
		a.Floats, a.Ints = rowMajor(a.Floats, h.shape), rowMajor(a.Ints, h.shape)
	}
	return a, nil
}

// values takes more room than the file itself could fill only as the data arrives.
func (d *decoder) values(r io.Reader, t dtype, count int) (array.Array, error) {
	var a array.Array
	chunk := make([]byte, min(count, chunkElements)*t.size)
	for done := 0; done < count; done += chunkElements {
		if done&(done-1) == 0 { // at each doubling
			t.grow(&a, min(count-done, max(done, 2*d.fileSize/t.size)))
		}
		chunk = chunk[:min(count-done, chunkElements)*t.size]
		if _, err := io.ReadFull(r, chunk); err != nil {
			return a, err
		}
		t.decode(&a, chunk)
	}
	return a, nil
}

// rowMajor reorders values that are stored with the first axis varying fastest.
func rowMajor[T any](values []T, shape []int) []T {
	if len(values) == 0 || len(shape) < 2 {
		return values
	}
	return gather(make([]T, 0, len(values)), values, shape, 1)
}

func gather[T any](dst, src []T, shape []int, stride int) []T {
	for i := range shape[0] {
		if len(shape) == 1 {
			dst = append(dst, src[i*stride])
		} else {
			dst = gather(dst, src[i*stride:], shape[1:], stride*shape[0])
		}
	}
	return dst
}
