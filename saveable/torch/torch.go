// Package torch reads the weights of PyTorch's nn.LSTM and nn.LSTMCell from a
// state dict in a safetensors file.
package torch

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Format is the name of the format in an [rnn.Checkpoint].
const Format = "safetensors"

// Read loads the LSTM that opts ask for, and keeps its two biases apart. If the
// file is sound but cannot run as asked, the error is an [*rnn.RefusedError].
func Read(fsys fs.FS, name string, opts chain.Options) (*rnn.Checkpoint, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	tensors, err := tensorfile.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	file := chain.File{Name: name, Format: Format, Framework: "PyTorch"}
	for _, t := range tensors.Tensors {
		file.Tensors = append(file.Tensors, rnn.Tensor{Name: t.Name, Type: t.Type, Shape: t.Shape, Role: role(t)})
	}
	for _, m := range modules(tensors) {
		file.Parts = append(file.Parts, m.part())
	}
	file.Find = func(name string) []chain.Part { return find(file.Parts, name) }
	return file.Assemble(opts)
}

var optimizerSlot = regexp.MustCompile(`\.(exp_avg|exp_avg_sq|max_exp_avg_sq|momentum_buffer|square_avg)$`)

func role(t tensorfile.Tensor) rnn.Role {
	if len(t.Shape) == 0 || optimizerSlot.MatchString(t.Name) {
		return rnn.Optimizer
	}
	return rnn.Unused
}

// recurrentName splits a recurrent module's tensor into its prefix and the rest. It
// also matches the forms that pruning and weight normalization leave.
var recurrentName = regexp.MustCompile(`(?s)^(?:(.*?)\.)??((?:parametrizations\.)?(?:weight_(?:ih|hh|hr)|bias_(?:ih|hh))(?:[_.].*)?)$`)

// modules groups the tensors of recurrent modules by prefix.
func modules(file *tensorfile.File) []*module {
	var all []*module
	byPrefix := map[string]*module{}
	for _, t := range file.Tensors {
		match := recurrentName.FindStringSubmatch(t.Name)
		if match == nil || role(t) == rnn.Optimizer {
			continue
		}
		m := byPrefix[match[1]]
		if m == nil {
			m = &module{file: file, prefix: match[1]}
			byPrefix[m.prefix], all = m, append(all, m)
		}
		m.tensors = append(m.tensors, t.Name)
		m.isCell = m.isCell || !strings.Contains(match[2], "_l")
	}
	return all
}

// wrappers matches what DataParallel and torch.compile put before every name.
var wrappers = regexp.MustCompile(`^(module\.|_orig_mod\.)*`)

// find returns the part of that name, or else those that have it, or lie below it,
// with or without their wrappers.
func find(parts []chain.Part, name string) []chain.Part {
	if i := slices.IndexFunc(parts, func(p chain.Part) bool { return p.Name == name }); i >= 0 {
		return parts[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p chain.Part) bool {
		full := p.Name + "."
		return !strings.HasPrefix(full, name+".") && !strings.HasPrefix(wrappers.ReplaceAllString(full, ""), name+".")
	})
}
