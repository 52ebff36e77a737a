package torch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// weights are the tensors of a file's models. With one model they have the names of
// its state dict; otherwise each name starts with that of its entry.
type weights struct {
	tensors []*tensor // sorted by name
	listed  []*tensor // in the file's order
	places  map[*tensor]place
	// all describes every tensor in the file, training state too.
	all []rnn.Tensor
	// budget counts the values that may still be loaded.
	budget int64
}

// A place is where a tensor lies: under a key, in an entry.
type place struct{ entry, key string }

var (
	parameterName = regexp.MustCompile(`(^|\.)(weight|bias)(_[^.]*)?$`)
	optimizerSlot = regexp.MustCompile(`\.(exp_avg|exp_avg_sq|max_exp_avg_sq|momentum_buffer|square_avg)$`)
	modelEntry    = regexp.MustCompile(`(?i)^(_?(model|net|network|state|dict|sd|weights|params|parameters))+$`)
)

func isTrainingState(t *tensor) bool {
	return t.problem == "" && len(t.shape) == 0 || optimizerSlot.MatchString(t.name)
}

func (e *entry) isRecurrent() bool {
	return slices.ContainsFunc(e.tensors, func(t *tensor) bool { return recurrentName.MatchString(t.name) && !isTrainingState(t) })
}

// hasLayers tells a model from a dict of statistics, losses or random states.
func (e *entry) hasLayers() bool {
	return !e.optimizer && (e.isRecurrent() || slices.ContainsFunc(e.tensors, func(t *tensor) bool {
		return len(t.shape) > 1 && parameterName.MatchString(t.name)
	}))
}

func (e *entry) isNamedAsModel() bool {
	return modelEntry.MatchString(e.name[strings.LastIndex(e.name, ".")+1:])
}

// models returns the entries that hold layers, less the recurrent ones that only view
// another's tensors again, such as a module saved beside its own state dict.
func models(entries []*entry) []*entry {
	found := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.hasLayers() })
	if len(found) == 0 {
		return entries
	}
	type start struct {
		storage *storage
		offset  int
	}
	seen := map[start]bool{}
	slices.SortStableFunc(found, func(a, b *entry) int { return len(b.tensors) - len(a.tensors) })
	return slices.DeleteFunc(found, func(e *entry) bool {
		repeats := e.isRecurrent()
		for _, t := range e.tensors {
			repeats = repeats && t.storage != nil && seen[start{t.storage, t.offset}]
			seen[start{t.storage, t.offset}] = true
		}
		return repeats
	})
}

// mainModel returns the checkpoint's model entry, or nil if the user must choose. Any
// other recurrent network, such as a moving average, must lie beside it or deeper.
func mainModel(models []*entry) *entry {
	if len(models) == 1 {
		return models[0]
	}
	recurrent := slices.DeleteFunc(slices.Clone(models), func(e *entry) bool { return !e.isRecurrent() })
	named := slices.DeleteFunc(slices.Clone(recurrent), func(e *entry) bool { return !e.isNamedAsModel() })
	slices.SortStableFunc(named, func(a, b *entry) int { return a.depth - b.depth })
	if len(named) == 0 || len(named) > 1 && named[1].depth == named[0].depth {
		return nil
	}
	holder := parent(named[0].name)
	if slices.ContainsFunc(recurrent, func(e *entry) bool { return holder != "" && !within(e.name, holder) }) {
		return nil
	}
	return named[0]
}

// isAskedFor reports whether the flags may mean an entry beside the model's. A second
// recurrent network must be named, or it would make every name ambiguous.
func (e *entry) isAskedFor(opts chain.Options) bool {
	if !e.isRecurrent() {
		return opts.Chain != ""
	}
	names := slices.Concat(opts.Named("embedding"), opts.Named("lstm"), opts.Named("dense"))
	return slices.ContainsFunc(names, func(name string) bool { return within(name, e.name) })
}

// collect sorts a file's tensors into weights and training state. Layers outside the
// model entry are training state, unless the flags name them.
func collect(entries []*entry, opts chain.Options) (*weights, error) {
	w, isModel := &weights{places: map[*tensor]place{}}, map[*entry]bool{}
	found := models(entries)
	main := mainModel(found)
	for _, e := range found {
		isModel[e] = main == nil || e == main || e.isAskedFor(opts)
	}
	for _, e := range entries {
		for _, t := range e.tensors {
			role, where := rnn.Optimizer, place{e.name, t.name}
			if e != main {
				t.name = join(e.name, t.name)
			}
			if isModel[e] && !isTrainingState(t) {
				role, w.listed, w.places[t] = rnn.Unused, append(w.listed, t), where
			}
			w.all = append(w.all, rnn.Tensor{Name: t.name, Type: t.elementType, Shape: t.shape, Role: role})
		}
	}
	w.tensors = slices.SortedFunc(slices.Values(w.listed), byName)
	for i := 1; i < len(w.tensors); i++ {
		if name := w.tensors[i].name; name == w.tensors[i-1].name {
			return nil, fmt.Errorf("two tensors are named %q; %s", name, saveStateDict)
		}
	}
	return w, nil
}

func byName(a, b *tensor) int { return cmp.Compare(a.name, b.name) }

// join puts a dot between two names, unless one is empty.
func join(prefix, name string) string {
	if prefix == "" || name == "" {
		return prefix + name
	}
	return prefix + "." + name
}

// parent drops the last of a name's dotted parts.
func parent(name string) string { return name[:max(strings.LastIndex(name, "."), 0)] }

func within(name, prefix string) bool { return strings.HasPrefix(name+".", prefix+".") }

// withPrefix returns the tensors whose names start with prefix.
func (w *weights) withPrefix(prefix string) []*tensor {
	start, _ := slices.BinarySearchFunc(w.tensors, &tensor{name: prefix}, byName)
	rest := w.tensors[start:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].name, prefix) })]
}

// tensor returns nil if there is none of that name.
func (w *weights) tensor(name string) *tensor {
	if found := w.withPrefix(name); len(found) > 0 && found[0].name == name {
		return found[0]
	}
	return nil
}

// check reports a tensor that is absent, or is not floating-point numbers of the given shape.
func (w *weights) check(name string, shape ...int) error {
	t := w.tensor(name)
	switch {
	case t == nil:
		return fmt.Errorf("tensor %q of shape %v is missing", name, shape)
	case t.problem == "" && !slices.Equal(t.shape, shape):
		return fmt.Errorf("tensor %q has shape %v, but its layer needs %v", name, t.shape, shape)
	}
	return t.check()
}
