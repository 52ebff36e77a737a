package lstmrt

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/native"
)

type saveFormat struct {
	name, extension string
	write           func(io.Writer, *rnn.Network) error // nil for a format that cannot be written
}

var saveFormats = []saveFormat{
	{native.Format, ".lstm", native.Write},
	{name: "tf", extension: ".ckpt"},
	{name: "tf-opaque"},
	{name: "keras", extension: ".keras"},
	{name: "torch", extension: ".pt"},
	{name: "safetensors", extension: ".safetensors"},
	{name: "onnx", extension: ".onnx"},
	{name: "h5", extension: ".h5"},
}

// Save writes a network as a .lstm file, which path's extension or [WithFormat] must
// ask for. An existing file is replaced atomically.
func Save(path string, net *rnn.Network, options ...Option) error {
	return SaveCheckpoint(path, &rnn.Checkpoint{Network: net}, options...)
}

// SaveCheckpoint is [Save] for a checkpoint's network. Its other fields describe the
// file that it came from, and are not stored.
func SaveCheckpoint(path string, checkpoint *rnn.Checkpoint, options ...Option) error {
	if checkpoint == nil {
		return errors.New("the checkpoint is nil")
	}
	format, err := saveFormatFor(path, collect(options).format)
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return format.write(w, checkpoint.Network) })
}

func saveFormatFor(path, name string) (saveFormat, error) {
	extension := strings.ToLower(filepath.Ext(path))
	i := slices.IndexFunc(saveFormats, func(f saveFormat) bool {
		return f.name == name || name == "" && extension != "" && f.extension == extension
	})
	switch {
	case i < 0 && name != "":
		return saveFormat{}, fmt.Errorf("the format %q is unknown; use native", name)
	case i < 0:
		return saveFormat{}, errors.New("its extension names no format; end it in .lstm")
	case saveFormats[i].write == nil:
		return saveFormat{}, fmt.Errorf("writing the %s format is not supported; save a .lstm file, whose format is native", saveFormats[i].name)
	}
	return saveFormats[i], nil
}
