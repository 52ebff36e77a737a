package npy

import (
	"archive/zip"
	"encoding/binary"
	"io"
	"time"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// WriteArray writes a .npy file of float32 or int64.
func WriteArray(w io.Writer, a array.Array) error {
	descr := "<f4"
	if a.Ints != nil {
		descr = "<i8"
	}
	if _, err := w.Write(encodeHeader(descr, a.Shape)); err != nil {
		return err
	}
	if a.Ints != nil {
		return binary.Write(w, le, a.Ints)
	}
	return floats.Write(w, a.Floats)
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
