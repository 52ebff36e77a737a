package keras

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
)

// isLegacy reports whether a file is Keras's older kind of HDF5: a model or its weights.
func isLegacy(root *hdf5.Object) bool {
	return slices.ContainsFunc([]string{"model_config", "layer_names", "layer_names0"}, root.HasAttr)
}

func readLegacy(root *hdf5.Object) (*model, error) {
	m, weights := &model{source: "model_config"}, root
	var err error
	if root.HasAttr("keras_version") {
		text, err := attrText(root, "keras_version")
		if m.version = version(text); err != nil {
			return nil, err
		}
	}
	if m.version.major() == 1 {
		return nil, fmt.Errorf("files of Keras %q are not supported; load it in Keras 2 and save it again", m.version)
	}
	if root.HasAttr("model_config") {
		if m.root, err = legacyConfig(root); err != nil {
			return nil, err
		}
		if weights, err = root.Get("model_weights"); err != nil {
			return nil, err
		}
	}
	groups, err := attrList(weights, "layer_names")
	if err != nil {
		return nil, err
	}
	if _, err := weights.Get(modelsOwn); err == nil {
		groups = append(groups, modelsOwn)
	}
	byGroup := map[string][]*variable{}
	for _, name := range groups {
		if byGroup[name], err = legacyVariables(weights, name); err != nil {
			return nil, err
		}
		m.variables = append(m.variables, byGroup[name]...)
		m.layers = append(m.layers, legacyLayers(name, byGroup[name])...)
	}
	if m.root != nil {
		for _, l := range m.root.children {
			bindLegacy(l, byGroup[l.name])
		}
	}
	if optimizer, err := root.Get("optimizer_weights"); err == nil {
		// The optimizer is only listed, so nothing in it stands in the way.
		_ = optimizer.Walk(func(_ string, o *hdf5.Object, err error) error {
			if err == nil && o.IsDataset() {
				if v, err := datasetVariable(o); err == nil {
					m.variables = append(m.variables, v.training())
				}
			}
			return nil
		})
	}
	return m, nil
}

// modelsOwn is the group of the weights that belong to no layer.
const modelsOwn = "top_level_model_weights"

func legacyConfig(root *hdf5.Object) (*layer, error) {
	text, err := attrText(root, "model_config")
	if err != nil {
		return nil, err
	}
	entry, err := parseJSON([]byte(text))
	if err != nil {
		return nil, damaged("model_config", err)
	}
	return parseModel(entry)
}

func attrText(o *hdf5.Object, name string) (string, error) {
	data, err := o.Attr(name)
	if err != nil {
		return "", err
	}
	return data.Text()
}

// attrList reads a list of names, which Keras splits into NAME0, NAME1... if it is long.
func attrList(o *hdf5.Object, name string) (all []string, err error) {
	var pieces []string
	for o.HasAttr(fmt.Sprint(name, len(pieces))) && len(pieces) < maxLayers {
		pieces = append(pieces, fmt.Sprint(name, len(pieces)))
	}
	if len(pieces) == 0 {
		pieces = []string{name}
	}
	for _, piece := range pieces {
		data, err := o.Attr(piece)
		if err != nil {
			return nil, err
		}
		list, err := data.Strings()
		if all = append(all, list...); err != nil {
			return nil, err
		}
		if len(all) > 4*maxLayers {
			return nil, fmt.Errorf("the attribute %q is past the limit of %d names", name, 4*maxLayers)
		}
	}
	return all, nil
}

func datasetVariable(o *hdf5.Object) (*variable, error) {
	data, err := o.Data()
	if err != nil {
		return nil, err
	}
	return newVariable(strings.TrimPrefix(o.Path(), "/"), data.Type(), data.Shape, data.Floats), nil
}

var (
	// Old versions put the layer's name before a variable's, and TensorFlow a counter after it.
	legacyAttribute = regexp.MustCompile(`(recurrent_kernel|kernel|bias|embeddings|[a-z_]*peephole_weights)(_\d+)?(:\d+)?$|^param_\d+$`)
	// What follows a layer's name in a scope: its cells, and before them a direction.
	cellScope   = regexp.MustCompile(`(/stacked_rnn_cells(_\d+)?)?(/(\w*_)?lstm_cell(_\d+)?|/(gru|simple_rnn)_cell(_\d+)?)?$`)
	withinScope = regexp.MustCompile(`(/(forward|backward)_[^/]*)?` + cellScope.String())
)

func legacyVariables(weights *hdf5.Object, layer string) (variables []*variable, err error) {
	group, err := weights.Get(layer)
	if err != nil {
		return nil, err
	}
	list, err := attrList(group, "weight_names")
	if err != nil {
		return nil, err
	}
	for _, name := range list {
		dataset, err := group.Get(name)
		if err != nil {
			return nil, err
		}
		v, err := datasetVariable(dataset)
		if err != nil {
			return nil, err
		}
		v.scope, v.attribute = path.Dir("/"+name), path.Base(name)
		if match := legacyAttribute.FindStringSubmatch(v.attribute); match != nil {
			v.attribute = match[1]
		}
		variables = append(variables, v)
	}
	return variables, nil
}

// legacyLayers splits a group, which may be a whole nested model, by the scopes of its variables.
func legacyLayers(group string, variables []*variable) (layers []*stored) {
	byScope := map[string]*stored{}
	for _, v := range variables {
		if v.isTraining() {
			continue
		}
		scope := v.scope
		// A layer may itself be called forward_lstm.
		if within := withinScope.FindString(scope); !strings.HasPrefix(within+"/", "/"+group+"/") {
			scope = strings.TrimSuffix(scope, within)
		}
		l := byScope[scope]
		if l == nil {
			l = &stored{path: "/" + group + "/" + path.Base(scope), name: path.Base(scope)}
			byScope[scope], layers = l, append(layers, l)
		}
		l.variables = append(l.variables, v)
	}
	for _, l := range layers {
		l.variables, l.bidirectional = forwardFirst(l.variables)
	}
	if len(layers) == 1 {
		layers[0].path, layers[0].name = "/"+group, group
	}
	return layers
}

// forwardFirst undoes the order of a Bidirectional whose forward half is frozen: Keras lists trainable weights first.
func forwardFirst(variables []*variable) (ordered []*variable, bidirectional bool) {
	backward := func(v *variable) int { return strings.Count(v.scope, "/backward_") }
	ordered = slices.SortedStableFunc(slices.Values(variables), func(a, b *variable) int { return cmp.Compare(backward(a), backward(b)) })
	return ordered, len(ordered) > 0 && backward(ordered[0]) != backward(ordered[len(ordered)-1])
}

// bindLegacy shares a group's variables among the layers in it. Their scopes
// say whose they are, unless TensorFlow renamed those; then their order does.
func bindLegacy(top *layer, variables []*variable) {
	leaves := slices.Collect(top.leaves())
	if len(leaves) == 1 {
		leaves[0].variables, _ = forwardFirst(variables)
		return
	}
	if bindByScope(top, variables) {
		return
	}
	frozen := map[*layer]int{}
	top.markFrozen(frozen, 0)
	slices.SortStableFunc(leaves, func(a, b *layer) int { return cmp.Compare(frozen[a], frozen[b]) })
	shares := map[*layer][]*variable{}
	for _, l := range leaves {
		n := l.variableCount()
		if n > len(variables) {
			return
		}
		shares[l], variables = variables[:n], variables[n:]
	}
	// Any left over are of an unsupported layer, and then the order says nothing.
	if len(variables) == 0 {
		for l, share := range shares {
			l.variables = share
		}
	}
}

func bindByScope(top *layer, variables []*variable) bool {
	byName := map[string][]*variable{}
	for _, v := range variables {
		for _, name := range slices.Compact(slices.Sorted(strings.SplitSeq(v.scope, "/"))) {
			byName[name] = append(byName[name], v)
		}
	}
	shares, taken := map[*layer][]*variable{}, map[*variable]bool{}
	for l := range top.leaves() {
		if l.variableCount() == 0 {
			continue
		}
		share := byName[l.name]
		if len(share) == 0 { // Keras 2 names a TimeDistributed's variables after the wrapper
			share = byName[l.label]
		}
		if len(share) != l.variableCount() || slices.ContainsFunc(share, func(v *variable) bool { return taken[v] }) {
			return false
		}
		for _, v := range share {
			taken[v] = true
		}
		shares[l] = share
	}
	for l, share := range shares {
		l.variables, _ = forwardFirst(share)
	}
	return true
}

// markFrozen gives 1 to the layers that do not train, and 0 to the others.
func (l *layer) markFrozen(frozen map[*layer]int, mark int) {
	if l.config["trainable"] == false {
		mark = 1
	}
	frozen[l] = mark
	for _, child := range l.children {
		child.markFrozen(frozen, mark)
	}
}

// variableCount is how many variables a supported layer has, and 0 for any other.
func (l *layer) variableCount() (n int) {
	switch {
	case l.is("Embedding"), l.is("Dense") && !l.settings().flag("use_bias", true):
		return 1
	case l.is("Dense"):
		return 2
	case !l.isRecurrent():
		return 0
	}
	directions, _, _ := version("").directions(l)
	for _, d := range directions {
		for _, c := range d.cells {
			if n += 2; c.bias {
				n++
			}
			if c.peepholes {
				n += peepholeCount
			}
		}
	}
	return n
}
