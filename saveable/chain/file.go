package chain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// A File is what a format's reader found in a file.
type File struct {
	Name      string // for messages
	Format    string // as in [rnn.Checkpoint]
	Framework string // such as "PyTorch": the source of the settings that it fixes
	// Sidecar names another file that would record the settings, if the format has one.
	Sidecar string

	// Tensors lists all that the file holds, training state as [rnn.Optimizer]
	// and every weight as [rnn.Unused].
	Tensors []rnn.Tensor
	// Parts lists the recurrent networks among them.
	Parts []Part
	// Find returns the parts that a user's name stands for. If it is nil, they
	// are the part of that name or else those below it, as "a.b" and "a/b" are below "a".
	Find func(name string) []Part

	// Matrices lists the embeddings and dense layers, in the model's order if that is known.
	Matrices []Matrix
	// Read returns the values of one of the Tensors, as they are stored. It is called
	// only for the matrices that run, and for their biases.
	Read func(tensor string) ([]float32, error)

	// Whole is set if the file records how its parts connect. It loads the model that
	// runs without --layer and --chain, or names the layer that is not supported.
	Whole func() (*rnn.Network, error)

	sorted []rnn.Tensor // by name, once under needs them
}

// A Part is one recurrent network in a file: all its layers and directions.
type Part struct {
	Name    string   // as --layer takes it
	Tensors []string // the names of its weights
	// Other says what the part is if it is no LSTM at all, such as "a GRU".
	Other string
	// Err says why this LSTM cannot run, and the remedy. The rest may then be empty.
	Err error

	// Layers has the part's sizes and settings, with the framework's default for
	// any that the file does not record. The weights can wait for Load.
	Layers rnn.Stack
	// Load, if not nil, puts the weights into Layers. Only parts that run are loaded.
	Load func() error
	// Before and After are the rest of what the file calls this layer, such as a
	// reversal, a merge or a final step. They run with --layer; a --chain spells its own.
	Before, After []rnn.Layer
	// Sources says where each cell's settings came from, by the cell's name.
	Sources map[string]Sources
	// Settings lists any further settings that the part was read with.
	Settings []rnn.Setting
	// Follows names the part whose output this one reads, if the file shows that.
	Follows string
	// Detour is set instead if the file shows something else between the two.
	Detour Detour
}

// A Detour is what a file shows between the output of other parts and a part's input.
type Detour struct {
	From    []string // a tensor of each of those parts
	Through string   // such as an op
}

// detourFrom is the error for feeding p directly from parts that the file shows it not to read directly.
func (p Part) detourFrom(below ...Part) error {
	for _, other := range below {
		if other.Name != p.Name && slices.ContainsFunc(p.Detour.From, func(name string) bool { return slices.Contains(other.Tensors, name) }) {
			return fmt.Errorf("%q reads %q through %s; ops between layers are not supported", p.Name, other.Name, p.Detour.Through)
		}
	}
	return nil
}

// Assemble builds the network that the options ask for. If the file is sound but
// cannot run as asked, the error is an [*rnn.RefusedError].
func (f *File) Assemble(opts Options) (*rnn.Checkpoint, error) {
	p, err := f.choose(opts)
	if err != nil {
		return nil, f.Refuse(err)
	}
	settings, err := f.configure(p.parts, opts)
	if err != nil {
		return nil, f.Refuse(err)
	}
	for _, load := range p.loads {
		if err := load(); err != nil {
			return nil, err
		}
	}
	network := &rnn.Network{Layers: p.layers}
	if err := cmp.Or(p.incomplete, network.Validate()); err != nil {
		return nil, f.Refuse(err)
	}
	tensors := slices.Clone(f.Tensors)
	for i := range tensors {
		if p.used[tensors[i].Name] {
			tensors[i].Role = rnn.Used
		}
	}
	return &rnn.Checkpoint{Format: f.Format, Network: network, Tensors: tensors, Settings: settings}, nil
}

// Refuse returns an [*rnn.RefusedError] that describes the file and gives why as the reason.
func (f *File) Refuse(why error) error {
	contents := &rnn.Checkpoint{Format: f.Format, Tensors: f.Tensors}
	for _, p := range f.Parts {
		contents.Settings = append(contents.Settings, f.recorded(p)...)
	}
	return &rnn.RefusedError{Contents: contents, Err: refusal{fmt.Errorf("%q: %w", f.Name, why), f.suggest().steps}}
}

// A refusal carries the chain that would fit.
type refusal struct {
	error
	steps string
}

func (r refusal) Unwrap() error { return r.error }

// Suggested returns a --chain that fits the shapes in the file that err refuses, or "".
// It is a guess for the user to confirm: shapes show no activation and no last step.
func Suggested(err error) string {
	r, _ := errors.AsType[refusal](err)
	return r.steps
}

func (f *File) find(name string) []Part {
	if f.Find != nil {
		return f.Find(name)
	}
	var found []Part
	for _, p := range f.Parts {
		if p.Name == name {
			return []Part{p}
		}
		if below(p.Name, name) {
			found = append(found, p)
		}
	}
	return found
}

// under returns the tensors below a scope.
func (f *File) under(scope string) []rnn.Tensor {
	if len(f.sorted) != len(f.Tensors) {
		f.sorted = slices.SortedFunc(slices.Values(f.Tensors), func(a, b rnn.Tensor) int { return cmp.Compare(a.Name, b.Name) })
	}
	from := func(separator rune) int {
		i, _ := slices.BinarySearchFunc(f.sorted, scope+string(separator), func(t rnn.Tensor, name string) int { return cmp.Compare(t.Name, name) })
		return i
	}
	return f.sorted[from('.'):from('/'+1)] // the two separators are neighbours
}

// otherWeights lists the weights that belong to no part and no matrix.
func (f *File) otherWeights() []rnn.Tensor {
	claimed := f.claimed()
	return slices.DeleteFunc(slices.Clone(f.Tensors), func(t rnn.Tensor) bool {
		return t.Role == rnn.Optimizer || claimed[t.Name]
	})
}

// claimed has the tensors of all parts and matrices.
func (f *File) claimed() map[string]bool {
	names := map[string]bool{}
	for _, m := range f.Matrices {
		for _, name := range m.tensors() {
			names[name] = true
		}
	}
	for _, p := range f.Parts {
		for _, name := range p.Tensors {
			names[name] = true
		}
	}
	return names
}

func lstms(parts []Part) []Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p Part) bool { return p.Other != "" })
}
