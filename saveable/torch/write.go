package torch

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/pickle"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
)

// Write writes a float32 state dict as torch.save does, for torch.load with weights_only=True.
// The advice has a module that the file loads into, and the --chain that reopens it.
// A cell that nn.LSTM cannot express is refused before anything is written.
func Write(w io.Writer, net *rnn.Network) (advice []string, err error) {
	e, err := newExport(net)
	if err != nil {
		return nil, err
	}
	tensors := e.stateDict()
	dict := &pickle.Object{Class: orderedDict}
	for i, t := range tensors {
		dict.Entries = append(dict.Entries, pickle.Entry{Key: t.Name, Value: pickledTensor(strconv.Itoa(i), len(t.Floats), t.Shape)})
	}
	pickled, err := pickle.Encode(dict)
	if err != nil {
		return nil, err
	}
	a := archiveWriter{zip: zip.NewWriter(w)}
	a.add("data.pkl", pickled)
	a.add("byteorder", []byte("little"))
	for i, t := range tensors {
		data, _ := binary.Append(nil, binary.LittleEndian, t.Floats) // it fails only for a type of no fixed size
		a.add("data/"+strconv.Itoa(i), data)
	}
	a.add("version", []byte("3\n"))
	if err := cmp.Or(a.err, a.zip.Close()); err != nil {
		return nil, err
	}
	return e.advice("torch.load(FILE, weights_only=True)"), nil
}

// WriteSafetensors is [Write] for a safetensors file.
func WriteSafetensors(w io.Writer, net *rnn.Network) (advice []string, err error) {
	e, err := newExport(net)
	if err != nil {
		return nil, err
	}
	data, err := tensorfile.Encode(map[string]string{"format": "pt"}, e.stateDict())
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	return e.advice("safetensors.torch.load_file(FILE)"), nil
}

func pickledTensor(key string, size int, shape []int) *pickle.Object {
	tuple := func(sizes []int) (t pickle.Tuple) {
		for _, size := range sizes {
			t = append(t, int64(size))
		}
		return t
	}
	storage := pickle.PersistentID{ID: pickle.Tuple{"storage", pickle.Global{Module: "torch", Name: "FloatStorage"}, key, "cpu", int64(size)}}
	const offset, requiresGrad = int64(0), false
	return &pickle.Object{
		Class: pickle.Global{Module: "torch._utils", Name: "_rebuild_tensor_v2"},
		Args:  pickle.Tuple{storage, offset, tuple(shape), tuple(rowMajor(shape)), requiresGrad, &pickle.Object{Class: orderedDict}},
	}
}

// An archiveWriter stores members on the 64-byte boundaries that torch.load(mmap=True) counts on.
type archiveWriter struct {
	zip    *zip.Writer
	offset int
	err    error
}

func (a *archiveWriter) add(name string, data []byte) {
	if a.err != nil {
		return
	}
	const alignment, localHeader, extraHeader = 64, 30, 4
	size := uint64(len(data))
	header := &zip.FileHeader{Name: "archive/" + name, CRC32: crc32.ChecksumIEEE(data), CompressedSize64: size, UncompressedSize64: size}
	a.offset += localHeader + len(header.Name) + extraHeader
	padding := -a.offset & (alignment - 1)
	header.Extra = append([]byte{'F', 'B', byte(padding), 0}, bytes.Repeat([]byte{'Z'}, padding)...)
	a.offset += padding + len(data)
	var member io.Writer
	if member, a.err = a.zip.CreateRaw(header); a.err == nil {
		_, a.err = member.Write(data)
	}
}
