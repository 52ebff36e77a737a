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
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/saveable/keras"
	"github.com/lstmrt/lstmrt/saveable/native"
	"github.com/lstmrt/lstmrt/saveable/onnx"
	"github.com/lstmrt/lstmrt/saveable/tf"
	"github.com/lstmrt/lstmrt/saveable/torch"
)

// A saveFormat is a kind of file that [Save] writes.
type saveFormat struct {
	name       string
	extensions []string
	save       saver
}

// A saver writes a valid network, or leaves what is at path as it was.
type saver func(path string, c *rnn.Checkpoint, s settings) (advice []string, err error)

var saveFormats = []saveFormat{
	{native.Format, []string{".lstm"}, saveNative},
	{tf.Format, []string{".ckpt"}, atPrefix(tf.Save)},
	{tf.OpaqueFormat, nil, atPrefix(tf.SaveOpaque)},
	{keras.Format, []string{".keras"}, oneFile(keras.Write)},
	{torch.Format, []string{".pt", ".pth"}, oneFile(torch.Write)},
	{torch.SafetensorsFormat, []string{".safetensors"}, oneFile(torch.WriteSafetensors)},
	{onnx.Format, []string{".onnx"}, oneFile(onnx.Write)},
	{h5.Format, []string{".h5", ".hdf5"}, saveGroup},
}

// oneFile is the saver of a format that replaces a single file.
func oneFile(write func(io.Writer, *rnn.Network) (advice []string, err error)) saver {
	return func(path string, c *rnn.Checkpoint, _ settings) (advice []string, err error) {
		err = atomicfile.Write(path, func(w io.Writer) (err error) {
			advice, err = write(w, c.Network)
			return err
		})
		return advice, err
	}
}

// atPrefix is the saver of a format that replaces its own files.
func atPrefix(save func(string, *rnn.Network) (advice []string, err error)) saver {
	return func(prefix string, c *rnn.Checkpoint, _ settings) ([]string, error) { return save(prefix, c.Network) }
}

func saveGroup(path string, c *rnn.Checkpoint, s settings) ([]string, error) {
	return h5.Save(path, s.loading.Group, c.Network)
}

func saveNative(path string, c *rnn.Checkpoint, _ settings) ([]string, error) {
	return nil, atomicfile.Write(path, func(w io.Writer) error { return native.WriteCheckpoint(w, c) })
}

// Save writes a network in the format that path's extension or [WithFormat] asks for,
// or refuses a layer that the format cannot express. An existing file is replaced
// atomically. A format that holds only weights comes with advice; see [WithAdvice].
func Save(path string, net *rnn.Network, options ...Option) error {
	return SaveCheckpoint(path, &rnn.Checkpoint{Network: net}, options...)
}

// SaveCheckpoint is [Save] for a checkpoint's network and training state. Only a .lstm
// file has a place for that state; the advice for any other says that it is left out.
// The checkpoint's other fields describe the file that it came from, and are not stored.
func SaveCheckpoint(path string, checkpoint *rnn.Checkpoint, options ...Option) error {
	if checkpoint == nil {
		return errors.New("the checkpoint is nil")
	}
	s := collect(options)
	format, err := saveFormatFor(path, s.format)
	if err != nil {
		return err
	}
	if err := checkpoint.Network.Validate(); err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	advice, err := format.save(path, checkpoint, s)
	if checkpoint.Training != nil && format.name != native.Format {
		advice = append(advice, fmt.Sprintf("notice: the optimizer state is left out, since the format %s has no place for it; to resume training, save a .lstm file", format.name))
	}
	if err == nil && s.advise != nil {
		for _, text := range advice {
			s.advise(text)
		}
	}
	return err
}

// SaveFormat names the format that [Save] would write with these arguments.
func SaveFormat(path string, options ...Option) (string, error) {
	format, err := saveFormatFor(path, collect(options).format)
	return format.name, err
}

func saveFormatFor(path, name string) (saveFormat, error) {
	var names, extensions []string
	for _, f := range saveFormats {
		if f.name == name || name == "" && slices.Contains(f.extensions, strings.ToLower(filepath.Ext(path))) {
			return f, nil
		}
		names, extensions = append(names, f.name), append(extensions, f.extensions...)
	}
	if name != "" {
		return saveFormat{}, fmt.Errorf("cannot write %q: the format %q is unknown; use one of %s", path, name, strings.Join(names, ", "))
	}
	return saveFormat{}, fmt.Errorf("cannot write %q: its extension names no format; give --to, or end it in one of %s", path, strings.Join(extensions, ", "))
}
