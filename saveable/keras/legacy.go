package keras

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
)

const legacyConfigAttr = "model_config"

// maxListed bounds the layers and the variables that a legacy file names.
const maxListed = 4 * maxLayers

// isLegacy reports whether a file is Keras's older kind of HDF5: a model or its weights.
func isLegacy(root *hdf5.Object) bool {
	return slices.ContainsFunc([]string{legacyConfigAttr, "layer_names", "layer_names0"}, root.HasAttr)
}

func readLegacy(root *hdf5.Object) (*model, error) {
	m, weights := &model{source: legacyConfigAttr}, root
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
	if root.HasAttr(legacyConfigAttr) {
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
		if m.variables = append(m.variables, byGroup[name]...); len(m.variables) > maxListed {
			return nil, fmt.Errorf("it is past the limit of %d variables", maxListed)
		}
		m.layers = append(m.layers, legacyLayers(name, byGroup[name])...)
	}
	if m.root != nil {
		bindGroups(m.root.children, groups, byGroup)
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
	text, err := attrText(root, legacyConfigAttr)
	if err != nil {
		return nil, err
	}
	entry, err := parseJSON([]byte(text))
	if err != nil {
		return nil, damaged(legacyConfigAttr, err)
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
		if len(all) > maxListed {
			return nil, fmt.Errorf("the attribute %q is past the limit of %d names", name, maxListed)
		}
	}
	return all, nil
}

func datasetVariable(o *hdf5.Object) (*variable, error) {
	data, err := o.Data()
	if err != nil {
		return nil, err
	}
	v := newVariable(strings.TrimPrefix(o.Path(), "/"), data.Type(), data.Shape)
	v.dataset = data
	return v, nil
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
