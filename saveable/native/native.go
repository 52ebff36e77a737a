// Package native reads and writes the .lstm file: a safetensors file whose
// metadata holds a format version, the architecture and a checksum.
// docs/lstm-format.md specifies it.
package native

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "native"

// version changes only when older releases would misread a file, not when they would refuse it.
const version = 1

// The keys of the metadata.
const (
	versionKey      = "lstmrt.version"
	architectureKey = "lstmrt.architecture"
	checksumKey     = "lstmrt.checksum"
	optimizerKey    = "lstmrt.optimizer"
)

// Match reports whether the named file is a .lstm file, sound or not.
func Match(fsys fs.FS, name string) bool {
	file, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return isNative(tensorfile.ReadMetadata(file))
}

// isNative takes either key, so that damage to the other is reported as damage.
func isNative(metadata map[string]string) bool {
	return cmp.Or(metadata[versionKey], metadata[checksumKey]) != ""
}

// Write writes a network. Equal networks give equal bytes.
func Write(w io.Writer, net *rnn.Network) error {
	if err := net.Validate(); err != nil {
		return err
	}
	architecture, tensors, err := encodeNetwork(net)
	if err != nil {
		return err
	}
	data, err := tensorfile.Encode(map[string]string{
		versionKey: strconv.Itoa(version), architectureKey: architecture, checksumKey: blankChecksum,
	}, tensors)
	if err != nil {
		return err
	}
	seal(data)
	_, err = w.Write(data)
	return err
}

// Read loads the whole network, or the part that opts ask for. If the file is
// sound but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	tensors, err := open(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	net, err := decodeNetwork(tensors)
	listed, stray := listTensors(tensors, net)
	if err != nil {
		return nil, (&chain.File{Name: name, Format: Format, Tensors: listed}).Refuse(err)
	}
	file := chain.FileOf(name, Format, net)
	if stray != nil {
		file.Whole = func() (*rnn.Network, error) { return nil, fmt.Errorf("no layer uses the tensor %q", stray.Name) }
	}
	file.Tensors = listed
	refuseNamesakes(file.Parts)
	return file.Assemble(opts)
}

// open checks the container, the version and the checksum.
func open(data []byte) (*tensorfile.File, error) {
	file, err := tensorfile.Parse(data)
	if err != nil {
		return nil, err
	}
	if !isNative(file.Metadata) {
		return nil, errors.New("it is a safetensors file, but no .lstm file")
	}
	stored, err := strconv.Atoi(file.Metadata[versionKey])
	switch {
	case err != nil || stored < 1:
		return nil, fmt.Errorf("its format version %.20q is damaged; copy or save the file again", file.Metadata[versionKey])
	case stored > version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to version %d; use a newer release of lstmrt", stored, version)
	case !intact(data, file.Metadata[checksumKey]):
		return nil, errors.New("its checksum does not match, so it was damaged or edited; copy or save the file again")
	}
	return file, nil
}

// listTensors takes whatever lies outside net, which may be nil, for optimizer
// state if the file says that it has such state. If not, one of those is the stray.
func listTensors(file *tensorfile.File, net *rnn.Network) (tensors []rnn.Tensor, stray *rnn.Tensor) {
	weights := map[string]bool{}
	if net != nil {
		for _, name := range net.Params().Names() {
			weights[name] = true
		}
	}
	for _, t := range file.Tensors {
		tensor := rnn.Tensor{Name: t.Name, Type: t.Type, Shape: t.Shape, Role: rnn.Unused}
		switch {
		case net == nil || weights[t.Name]:
		case file.Metadata[optimizerKey] != "":
			tensor.Role = rnn.Optimizer
		default:
			stray = &tensor
		}
		tensors = append(tensors, tensor)
	}
	return tensors, stray
}

// refuseNamesakes keeps a name from choosing one of several runs of layers that have it.
func refuseNamesakes(parts []chain.Part) {
	first := map[string]int{}
	for i, p := range parts {
		if earlier, repeated := first[p.Name]; repeated {
			parts[earlier].Err = fmt.Errorf("layers that are not neighbours share the name %q, so it cannot choose among them; run the whole network", p.Name)
		} else {
			first[p.Name] = i
		}
	}
}
