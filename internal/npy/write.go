package npy

import (
	"archive/zip"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt/internal/array"
)

// WriteArray writes a .npy file of float32 or int64.
func WriteArray(w io.Writer, a array.Array) error {
	if a.Ints != nil {
		return write(w, "<i8", a.Shape, a.Ints)
	}
	return write(w, "<f4", a.Shape, a.Floats)
}

func write[T float32 | int64](w io.Writer, descr string, shape []int, values []T) error {
	if _, err := w.Write(encodeHeader(descr, shape)); err != nil {
		return err
	}
	var buffer []byte
	for chunk := range slices.Chunk(values, chunkElements) {
		var err error
		if buffer, err = binary.Append(buffer[:0], le, chunk); err != nil {
			return err
		}
		if _, err := w.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

// WriteArchive writes an uncompressed .npz file. Equal arrays give equal bytes.
func WriteArchive(w io.Writer, arrays []array.Named) error {
	archive := zip.NewWriter(w)
	earliest := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, a := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: zip.Store, Modified: earliest})
		if err != nil {
			return err
		}
		if err := WriteArray(member, a.Array); err != nil {
			return err
		}
	}
	return archive.Close()
}
