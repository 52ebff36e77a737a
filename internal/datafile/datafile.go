// Package datafile reads and writes named arrays as .npz, .npy or JSON.
package datafile

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
	"github.com/lstmrt/lstmrt/internal/npy"
)

// Parse decodes a file, whose content tells its format. An array that is stored
// with no name is called bareName.
func Parse(data []byte, bareName string) (map[string]array.Array, error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case npy.IsArchive(data):
		return npy.ParseArchive(data)
	case npy.IsArray(data):
		a, err := npy.ParseArray(data)
		return map[string]array.Array{bareName: a}, err
	}
	text, _, err := transform.Bytes(decodeText(), data)
	if err != nil {
		return nil, err
	}
	arrays, err := jsonarray.Parse(text, bareName)
	if err != nil {
		return nil, fmt.Errorf("it is no .npz or .npy file, and as JSON: %w", err)
	}
	return arrays, nil
}

// Text returns r's text as UTF-8 with no byte order mark.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, decodeText()) }

func decodeText() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// A Writer writes arrays in one format.
type Writer func(io.Writer, []array.Named) error

// WriterFor picks the format that path's extension names, or JSON if it has none.
// A .npy file holds only the first array.
func WriterFor(path string) (Writer, error) {
	switch extension := filepath.Ext(path); strings.ToLower(extension) {
	case ".npz":
		return npy.WriteArchive, nil
	case ".npy":
		return func(w io.Writer, arrays []array.Named) error { return npy.WriteArray(w, arrays[0].Array) }, nil
	case ".json", "":
		return jsonarray.Write, nil
	default:
		return nil, fmt.Errorf("the extension %q names no format for arrays; use .npz, .npy or .json", extension)
	}
}
