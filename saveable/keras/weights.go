package keras

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
)

// isWeights reports whether a file is a .weights.h5, in which each object has its variables under vars.
func isWeights(root *hdf5.Object) bool {
	vars, err := root.Get("vars")
	return err == nil && vars.IsGroup()
}

// Files from Windows have backslashes in their paths, and early ones another name for a model's layers.
var plainPath = strings.NewReplacer(`\`, "/", "_layer_checkpoint_dependencies", "layers")

// A weightsTree is the objects in a .weights.h5, by path.
type weightsTree struct {
	store
	owners map[string]*owner
	names  map[string]string // "" where the file has none
}

// readWeights reads a .weights.h5, or all its shards, for a config that may be nil.
func readWeights(config *layer, files ...*hdf5.Object) (*model, error) {
	t := &weightsTree{owners: map[string]*owner{}, names: map[string]string{}}
	for _, root := range files {
		if err := root.Walk(t.visit); err != nil {
			return nil, err
		}
	}
	for _, o := range t.owners {
		sortPaths(o.variables, func(v *variable) string { return v.Name })
	}
	byPath := t.gather(slices.Collect(maps.Values(t.owners)))
	for _, l := range t.layers {
		named := l.path
		if path.Base(path.Dir(named)) == "layers" {
			l.class = withoutCounter(path.Base(named))
		} else if parent, ok := strings.CutSuffix(named, "/layer"); ok && parent != "" {
			named = parent // a TimeDistributed
		}
		if l.name = t.names[named]; l.name == "" && named != "" {
			l.name = path.Base(named)
		}
	}
	if config != nil {
		t.bind(config, "", byPath)
	}
	return &model{store: t.store, root: config}, nil
}

func (t *weightsTree) visit(name string, o *hdf5.Object, err error) error {
	name = "/" + plainPath.Replace(name)
	training := slices.ContainsFunc(strings.Split(name, "/"), trainingObject.MatchString)
	switch {
	case err != nil && training:
		return nil
	case err != nil:
		return err
	case o.IsGroup() && path.Base(name) == "vars":
		t.names[strings.TrimSuffix(name, "/vars")], _ = attrText(o, "name")
	case o.IsDataset():
		v, err := datasetVariable(o)
		if err != nil {
			return err
		}
		if t.variables = append(t.variables, v); training {
			v.training()
		}
		if at, ok := strings.CutSuffix(path.Dir(name), "/vars"); ok && !v.isTraining() {
			if t.owners[at] == nil {
				t.owners[at] = &owner{path: at}
			}
			t.owners[at].variables = append(t.owners[at].variables, v)
		}
	}
	return nil
}

var counter = regexp.MustCompile(`_\d+$`)

func withoutCounter(name string) string { return counter.ReplaceAllString(name, "") }

// bind gives each layer at and below l its variables.
func (t *weightsTree) bind(l *layer, at string, byPath map[string]*stored) {
	if s := byPath[at]; s != nil && len(l.children) == 0 {
		l.variables = s.variables
	}
	if l.is("TimeDistributed") {
		t.bind(l.children[0], at+"/layer", byPath)
		return
	}
	if len(l.children) == 0 {
		return
	}
	present, peers := map[string][]string{}, map[string][]*layer{}
	for name := range t.names {
		if group, ok := strings.CutPrefix(name, at+"/layers/"); ok && !strings.Contains(group, "/") {
			present[withoutCounter(group)] = append(present[withoutCounter(group)], group)
		}
	}
	for _, child := range l.children {
		peers[snakeCase(child.class)] = append(peers[snakeCase(child.class)], child)
	}
	for class, layers := range peers {
		sortPaths(present[class], func(group string) string { return group })
		for i, child := range layers {
			group := groupName(class, i)
			if len(present[class]) == len(layers) { // early versions count in twos
				group = present[class][i]
			}
			t.bind(child, at+"/layers/"+group, byPath)
		}
	}
}

// groupName is what Keras calls a model's layer that has so many of its class before it.
func groupName(class string, before int) string {
	if before == 0 {
		return class
	}
	return fmt.Sprint(class, "_", before)
}

var wordStarts = []*regexp.Regexp{regexp.MustCompile(`(.)([A-Z][a-z]+)`), regexp.MustCompile(`([a-z])([A-Z])`)}

// snakeCase spells a class as Keras does, so LeakyReLU is leaky_re_lu.
func snakeCase(class string) string {
	for _, start := range wordStarts {
		class = start.ReplaceAllString(class, "${1}_${2}")
	}
	return strings.ToLower(class)
}

const indexSuffix = ".weights.json"

var shardSuffix = regexp.MustCompile(`_\d{5}\.weights\.h5$`)

// shardIndex returns the file that lists the shards, given it or one of them.
func (s *source) shardIndex(name string) (string, bool) {
	index := shardSuffix.ReplaceAllString(name, indexSuffix)
	return index, strings.HasSuffix(index, indexSuffix) && s.isFile(index)
}

func (s *source) readShards(index string) (*model, error) {
	open := s.directory(path.Dir(index))
	entry, err := open.json(path.Base(index))
	if err != nil {
		return nil, err
	}
	shards := map[string]bool{}
	for _, value := range as[object](entry["weight_map"]) {
		for _, name := range append(as[[]any](value), value) {
			if name, ok := name.(string); ok {
				shards[name] = true
			}
		}
	}
	if len(shards) == 0 || len(shards) > maxLayers {
		return nil, damaged(index, errors.New("its weight_map names no files, or too many"))
	}
	var files []*hdf5.Object
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		if strings.ContainsAny(name, `/\:`) {
			return nil, fmt.Errorf("the shard %q lies outside the model's folder; keep the shards beside %q", name, index)
		}
		root, err := open.hdf5(name)
		if err != nil {
			return nil, err
		}
		files = append(files, root)
	}
	return readWeights(nil, files...)
}
