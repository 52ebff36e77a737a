package h5

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// The attributes of a group that [Save] wrote. They are notes for messages: a run takes its
// settings from flags, because others may have put new values into the datasets.
const (
	attrPrefix      = "lstmrt_"
	attrChain       = attrPrefix + "chain"
	attrForgetBias  = attrPrefix + "forget-bias"
	attrActivations = attrPrefix + "activations" // only if they are not the standard ones
	attrDatasets    = attrPrefix + "datasets"    // one on each line
)

// Save writes a valid network's parameters as a group that holds nothing else, and returns
// the flags that [Read] needs to rebuild it. It refuses a setting that no flag gives.
// Layers keep their names unless those would not show which cells belong together.
// The rest of an existing HDF5 file is kept; a file of any other kind is replaced.
func Save(path, group string, net *rnn.Network) (advice []string, err error) {
	flags, err := chain.CellFlags(net)
	var stored *rnn.Network
	if err == nil {
		stored, err = readable(net)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %q: an HDF5 group holds only weights, and %w; use a .lstm file", path, err)
	}
	tree := new(hdf5.Group)
	export(tree.Group(group), stored)
	err = update(path, func(w io.Writer, old *io.SectionReader) error {
		if !hdf5.Match(old, old.Size()) {
			return hdf5.Write(w, tree)
		}
		if err := checkReplaceable(old, group, stored.Params()); err != nil {
			return fmt.Errorf("%w. The file is unchanged; remove it, or save to another file or group", err)
		}
		return merge(w, old, tree)
	})
	if err != nil {
		return nil, err
	}
	if flags = chain.Flags(stored, nil) + " " + flags; hdf5.Clean(group) != "" {
		flags = groupFlag(group) + " " + flags
	}
	advice = []string{"an HDF5 group holds only weights, and not the order of the layers, the forget bias or the activations; load it with " + flags}
	if !slices.Equal(stored.Params().Names(), net.Params().Names()) {
		advice = append(advice, fmt.Sprintf("the parameters are renamed, as in %q, so that their names show the layers", stored.LSTMs()[0].Cells[0].Name+"/kernel"))
	}
	return advice, nil
}

func export(g *hdf5.Group, net *rnn.Network) {
	g.Replace = true
	put(g, net.Params())
	opts := optionsFor(net)
	g.SetAttr(attrChain, opts.Chain)
	g.SetAttr(attrForgetBias, fmt.Sprint(*opts.ForgetBias))
	if opts.Activations != "" {
		g.SetAttr(attrActivations, opts.Activations)
	}
	g.SetAttr(attrDatasets, strings.Join(datasetNames(net.Params()), "\n"))
}

func datasetNames(p rnn.Params) []string {
	names := p.Names()
	for i, name := range names {
		names[i] = hdf5.Clean(name + suffix)
	}
	return names
}

func isExport(g *hdf5.Object) bool { return g.HasAttr(attrDatasets) }

// note is the text of an attribute, or empty.
func note(g *hdf5.Object, name string) string {
	data, err := g.Attr(name)
	if err != nil {
		return ""
	}
	text, _ := data.Text()
	return text
}

func recordedFlags(g *hdf5.Object) string {
	text := "The group was written for the flags:\n "
	for _, name := range []string{attrChain, attrForgetBias, attrActivations} {
		if value := note(g, name); value != "" {
			text += " --" + strings.TrimPrefix(name, attrPrefix) + "=" + wording.Quote(value)
		}
	}
	return text
}

// checkReplaceable allows a group that is absent, or holds only an earlier export or datasets of p's names.
func checkReplaceable(old *io.SectionReader, group string, p rnn.Params) error {
	root, err := hdf5.Open(old, old.Size())
	if err != nil {
		return err
	}
	g, err := root.Get(group)
	if errors.Is(err, hdf5.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	replaced := map[string]bool{} // a group's path ends in "/"
	for _, path := range slices.Concat(datasetNames(p), strings.Split(note(g, attrDatasets), "\n")) {
		for replaced[path] = true; strings.Contains(path, "/"); {
			path = path[:strings.LastIndex(path, "/")]
			replaced[path+"/"] = true
		}
	}
	if err := checkAttributes(g); err != nil {
		return err
	}
	return g.Walk(func(path string, o *hdf5.Object, err error) error {
		if err == nil && o.IsGroup() {
			path += "/"
		}
		if err != nil || !replaced[path] {
			return fmt.Errorf("the group %q also holds %q, which would be lost", g.Path(), path)
		}
		return checkAttributes(o)
	})
}

func checkAttributes(o *hdf5.Object) error {
	names, err := o.AttrNames()
	if i := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, attrPrefix) }); i >= 0 {
		return fmt.Errorf("%q has the attribute %q, which would be lost", o.Path(), names[i])
	}
	return err
}
