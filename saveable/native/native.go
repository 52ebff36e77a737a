// Package native reads and writes the .lstm file: a safetensors file whose
// metadata holds a format version, the architecture, a checksum and any training state.
// docs/lstm-format.md specifies it.
package native

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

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
	versionKey       = "lstmrt.version"
	architectureKey  = "lstmrt.architecture"
	checksumKey      = "lstmrt.checksum"
	optimizerKey     = "lstmrt.optimizer"
	stateChecksumKey = "lstmrt.optimizer.checksum"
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
	return WriteCheckpoint(w, &rnn.Checkpoint{Network: net})
}

// WriteCheckpoint writes a network and its training state, if any. Equal ones give equal bytes.
func WriteCheckpoint(w io.Writer, checkpoint *rnn.Checkpoint) error {
	net := checkpoint.Network
	if err := net.Validate(); err != nil {
		return err
	}
	architecture, tensors, err := encodeNetwork(net)
	if err != nil {
		return err
	}
	metadata := map[string]string{versionKey: strconv.Itoa(version), architectureKey: architecture, checksumKey: blankChecksum}
	if checkpoint.Training != nil {
		text, state, err := encodeTraining(net, checkpoint.Training)
		if err != nil {
			return err
		}
		metadata[optimizerKey], metadata[stateChecksumKey], tensors = text, blankChecksum, append(tensors, state...)
	}
	data, err := tensorfile.Encode(metadata, tensors)
	if err == nil {
		err = seal(data)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Read loads the whole network, or the part that opts ask for. If the file is
// sound but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tensors, err := open(f, opts.Training)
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
	checkpoint, err := file.Assemble(opts)
	if err != nil || !opts.Training || !hasState(tensors) {
		return checkpoint, err
	}
	if err := restoreTraining(checkpoint, tensors, net); err != nil {
		return nil, file.Refuse(err)
	}
	return checkpoint, nil
}

// listTensors also returns a stray: a tensor that is neither training state nor in net, if that is not nil.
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
		case hasState(file) && strings.HasPrefix(t.Name, statePrefix):
			tensor.Role = rnn.Optimizer
		case net != nil && !weights[t.Name]:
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
