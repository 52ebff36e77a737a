package torch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// locate gives the place of the module that has a prefix, from one of its tensors.
func (w *weights) locate(prefix string, t *tensor) place {
	where, parameter := w.places[t], strings.TrimPrefix(t.name, prefix)
	where.key = where.key[:max(len(where.key)-len(parameter), 0)]
	return where
}

// aliases are the names that a user may give: with or without the entry, and with or
// without the parts that DataParallel and torch.compile add.
func (p place) aliases() []string {
	unwrapped := strings.Join(slices.DeleteFunc(strings.Split(p.key, "."), func(part string) bool {
		return part == "module" || part == "_orig_mod"
	}), ".")
	return []string{p.key, unwrapped, join(p.entry, p.key), join(p.entry, unwrapped)}
}

// find returns the part of that name, or else those that have it as an alias, or else those below it.
func find(parts []chain.Part, places map[string]place, name string) []chain.Part {
	for _, matches := range []func(chain.Part) bool{
		func(p chain.Part) bool { return p.Name == name },
		func(p chain.Part) bool { return slices.Contains(places[p.Name].aliases(), name) },
		func(p chain.Part) bool {
			return slices.ContainsFunc(places[p.Name].aliases(), func(alias string) bool { return strings.HasPrefix(alias, name+".") })
		},
	} {
		if found := slices.DeleteFunc(slices.Clone(parts), func(p chain.Part) bool { return !matches(p) }); len(found) > 0 {
			return stacked(found)
		}
	}
	return nil
}

// stacked makes the numbered modules of a ModuleList feed each other, for a user who names the list.
func stacked(parts []chain.Part) []chain.Part {
	for i, p := range parts {
		list := parent(p.Name)
		if k, err := strconv.Atoi(strings.TrimPrefix(p.Name, list+".")); err == nil && k > 0 {
			parts[i].Follows = join(list, strconv.Itoa(k-1))
		}
	}
	return parts
}

// dropEntry gives layers that all come from one entry the names that its state dict has,
// so that an export loads into the same module.
func dropEntry(net *rnn.Network, places map[string]place) {
	var names []*string
	for _, layer := range net.Layers {
		if name := nameOf(layer); name != nil {
			names = append(names, name)
		}
	}
	if slices.ContainsFunc(names, func(name *string) bool { return places[*name].entry != places[*names[0]].entry }) {
		return
	}
	for _, name := range names {
		if where, ok := places[*name]; ok {
			*name = where.key
		}
	}
}

// nameOf returns nil for a layer without weights.
func nameOf(layer rnn.Layer) *string {
	switch l := layer.(type) {
	case *rnn.Embedding:
		return &l.Name
	case *rnn.Dense:
		return &l.Name
	case *rnn.LSTM:
		return &l.Name
	}
	return nil
}
