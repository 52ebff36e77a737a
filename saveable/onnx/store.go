package onnx

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/onnxpb"
	"github.com/lstmrt/lstmrt/internal/readat"
)

// Reading a model may move baseBudget bytes, and budgetPerByte for each byte of its files.
const (
	baseBudget    = 128 << 20
	budgetPerByte = 32
)

// A store reads tensors from a model's file and its external data.
type store struct {
	fsys   fs.FS
	name   string
	files  map[string]*io.SectionReader
	opened []io.Closer
	bytes  map[*onnxpb.Tensor]region
	stored int64 // bytes in the files opened so far
	spent  int64
	buffer []byte
}

func newStore(fsys fs.FS, name string) *store {
	return &store{fsys: fsys, name: name, files: map[string]*io.SectionReader{}, buffer: make([]byte, 1<<16)}
}

func (s *store) close() {
	for _, file := range s.opened {
		file.Close()
	}
}

// spend accounts for memory or work before it is used.
func (s *store) spend(count, bytesEach int) {
	if s.spent += int64(count) * int64(bytesEach); s.spent > baseBudget+budgetPerByte*s.stored {
		damaged("its constants expand to more than %d MB plus %d times its size, which is far beyond any LSTM model", baseBudget>>20, budgetPerByte)
	}
}

func (s *store) open(name string) (*io.SectionReader, error) {
	file, err := readat.Open(s.fsys, name)
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, file)
	s.stored += file.Size()
	return file.SectionReader, nil
}

// openBeside opens a plain file in or below the model's folder. It follows no symbolic
// link, which it tells from directory entries because not every [fs.FS] has Lstat.
func (s *store) openBeside(location string) (*io.SectionReader, error) {
	if !fs.ValidPath(location) || strings.ContainsAny(location, `\:`) {
		return nil, errors.New("that lies outside the model's folder; save the model again with its data beside it")
	}
	folder, _ := path.Split(s.name)
	name := strings.TrimSuffix(folder, "/")
	var mode fs.FileMode
	for part := range strings.SplitSeq(location, "/") {
		entries, err := fs.ReadDir(s.fsys, cmp.Or(name, folder, "."))
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == part })
		if i < 0 {
			return nil, fmt.Errorf("%w; copy it into the model's folder", fs.ErrNotExist)
		}
		if mode = entries[i].Type(); !mode.IsDir() && !mode.IsRegular() {
			break
		}
		name, folder = folder+part, folder+part+"/"
	}
	if !mode.IsRegular() {
		return nil, errors.New("that is no plain file, or lies behind a symbolic link, which could lead outside the model's folder; put a copy of the file there")
	}
	return s.open(name)
}

func (s *store) external(t *onnxpb.Tensor, size int64) *io.SectionReader {
	entries := map[string]string{"offset": "0", "length": strconv.FormatInt(size, 10)}
	for _, e := range t.ExternalData {
		entries[e.Key] = e.Value
	}
	location := path.Clean(entries["location"])
	if s.files[location] == nil {
		file, err := s.openBeside(location)
		if err != nil {
			damaged("tensor %q is stored in the external data file %q: %w", t.Name, entries["location"], err)
		}
		s.files[location] = file
	}
	file := s.files[location]
	offset, errOffset := strconv.ParseInt(entries["offset"], 10, 64)
	length, errLength := strconv.ParseInt(entries["length"], 10, 64)
	if errOffset != nil || errLength != nil || offset < 0 || length < 0 || length > file.Size()-offset {
		damaged("tensor %q takes %q bytes from offset %q of %q, which has %d; copy that file again", t.Name, entries["length"], entries["offset"], location, file.Size())
	}
	return io.NewSectionReader(file, offset, length)
}

// raw returns a tensor's values as little-endian bytes, however they are stored.
func (s *store) raw(t *onnxpb.Tensor, count, width int) *io.SectionReader {
	const externalLocation = 1
	size := int64(count) * int64(width)
	raw := s.bytes[t].SectionReader
	if t.DataLocation == externalLocation {
		raw = s.external(t, size)
	} else if raw == nil || s.bytes[t].varints {
		raw = readat.Bytes(packTyped(t, raw, width))
		s.bytes[t] = region{SectionReader: raw}
	}
	if raw.Size() != size {
		damaged("tensor %q has %d bytes, but %s values of shape %v need %d; copy or export the model again", t.Name, raw.Size(), onnxpb.TypeName(t.DataType), t.Dims, size)
	}
	return raw
}

// packTyped lays out the fields that hold one number for each value, and any varints
// that were left in the file. A 16-bit float is there as its bits.
func packTyped(t *onnxpb.Tensor, varints *io.SectionReader, width int) []byte {
	var data []byte
	add := func(bits uint64) { data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+width] }
	if varints != nil {
		data = make([]byte, 0, varints.Size()+8)
		r := bufio.NewReaderSize(varints, int(min(varints.Size(), 1<<16)))
		for bits, err := binary.ReadUvarint(r); err == nil; bits, err = binary.ReadUvarint(r) { // the caller checks the count
			add(bits)
		}
	}
	for _, v := range t.FloatData {
		add(uint64(math.Float32bits(v)))
	}
	for _, v := range t.DoubleData {
		add(math.Float64bits(v))
	}
	for _, v := range t.Int32Data {
		add(uint64(v))
	}
	for _, v := range t.Int64Data {
		add(uint64(v))
	}
	return data
}

var integerWidths = map[int32]int{onnxpb.Bool: 1, onnxpb.Int32: 4, onnxpb.Int64: 8}

func floatType(dataType int32) floats.Type { return floats.Type(onnxpb.TypeName(dataType)) }

// constant returns a tensor as a value. Floats are read only when they are asked for.
func (s *store) constant(t *onnxpb.Tensor) *value {
	v := &value{}
	for _, d := range t.Dims {
		v.axes = append(v.axes, axis{size: size{n: d}})
	}
	count, kind := v.count(), floatType(t.DataType)
	width := max(kind.Size(), integerWidths[t.DataType])
	if width == 0 {
		refuse("tensor %q holds %s values, which are not supported; give a model that is not quantized", t.Name, kind)
	}
	raw := s.raw(t, count, width)
	chunks := func(at, n int, use func(chunk []byte, done int)) {
		for done := 0; done < n; done += len(s.buffer) / width {
			chunk := s.buffer[:min(n-done, len(s.buffer)/width)*width]
			if got, err := raw.ReadAt(chunk, int64(at+done)*int64(width)); got < len(chunk) {
				damaged("reading tensor %q: %w", t.Name, err)
			}
			use(chunk, done)
		}
	}
	if kind.Size() > 0 {
		v.read = func(dst []float32, at int) {
			chunks(at, len(dst), func(chunk []byte, done int) { kind.Decode(dst[done:][:len(chunk)/width], chunk) })
		}
		return v
	}
	v.elements = s.newElements(count)
	chunks(0, count, func(chunk []byte, done int) {
		for i := range len(chunk) / width {
			var wide [8]byte
			copy(wide[8-width:], chunk[i*width:])
			v.elements[done+i].n = int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*width)
		}
	})
	return v
}

func (s *store) newElements(count int) []element {
	s.spend(count, elementBytes)
	return make([]element, count)
}

// floats reads the whole of a constant into new memory.
func (s *store) floats(v *value) []float32 {
	if v.read == nil {
		refuse("it takes %s where a constant of floats is supported", v.what())
	}
	s.spend(v.count(), 4)
	values := make([]float32, v.count())
	v.read(values, 0)
	return values
}
