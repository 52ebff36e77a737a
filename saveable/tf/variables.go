package tf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/rnn"
)

// slotName matches the state of TensorFlow's own optimizers and averages, even
// where the variable that it belongs to was not saved.
var slotName = regexp.MustCompile(`/(Adam|AdamW|AdaMax|Nadam|Adadelta|Adagrad|AdagradDA|ProximalAdagrad|Ftrl|Momentum|MomentumW|RMSProp|ExponentialMovingAverage)(_\d+)?(/biased)?$` +
	`|^training(_\d+)?/(Adam|Adamax|Nadam|Adadelta|Adagrad|RMSprop|SGD)/`)

// weights are the tensors that are no training state, sorted by name.
type weights []*bundle.Tensor

// dropOutputIndex names tensors as their variables, where a saver was given {v.name: v}.
func dropOutputIndex(tensors []*bundle.Tensor) {
	taken := map[string]bool{}
	for _, t := range tensors {
		taken[t.Name] = true
	}
	for _, t := range tensors {
		if name := strings.TrimSuffix(t.Name, ":0"); !taken[name] {
			t.Name = name
		}
	}
}

// classify tells weights from training state.
func classify(tensors []*bundle.Tensor) ([]rnn.Tensor, weights) {
	all := weights(slices.SortedFunc(slices.Values(tensors), func(a, b *bundle.Tensor) int { return strings.Compare(a.Name, b.Name) }))
	var described []rnn.Tensor
	var found weights
	for _, t := range all {
		role := rnn.Optimizer
		if len(t.Shape) > 0 && !slotName.MatchString(t.Name) && !all.extends(t) {
			role, found = rnn.Unused, append(found, t)
		}
		described = append(described, rnn.Tensor{Name: t.Name, Type: t.Type, Shape: t.Shape, Role: role})
	}
	return described, found
}

// extends reports whether t is named SCOPE/VARIABLE/SLOT after a variable of its
// shape, as every optimizer names its slots. SCOPE is the optimizer's, if any.
func (w weights) extends(t *bundle.Tensor) bool {
	owns := func(name string) bool {
		owner := w.get(name)
		return owner != nil && slices.Equal(owner.Shape, t.Shape)
	}
	// A partitioned variable's SLOT may have slashes in it.
	for start, end := parent(t.Name), parent(t.Name); start != ""; start = parent(start) {
		if owns(start) || owns(end) {
			return true
		}
		_, end, _ = strings.Cut(end, "/")
	}
	return false
}

func (w weights) search(name string) (int, bool) {
	return slices.BinarySearchFunc(w, name, func(t *bundle.Tensor, name string) int { return strings.Compare(t.Name, name) })
}

func (w weights) get(name string) *bundle.Tensor {
	if i, ok := w.search(name); ok {
		return w[i]
	}
	return nil
}

// under returns the weights within a scope.
func (w weights) under(scope string) weights {
	if scope == "" {
		return w
	}
	first, _ := w.search(scope + "/")
	end, _ := w.search(scope + string('/'+1))
	return w[first:end]
}

func (w weights) names() []string {
	var names []string
	for _, t := range w {
		names = append(names, t.Name)
	}
	return names
}

// Scopes are not file paths: "." and "//" mean nothing in them.

func parent(name string) string { return name[:max(strings.LastIndex(name, "/"), 0)] }

func base(name string) string { return name[strings.LastIndex(name, "/")+1:] }

func join(scope, name string) string { return strings.TrimPrefix(scope+"/"+name, "/") }

func within(name, scope string) bool {
	return scope == "" || name == scope || strings.HasPrefix(name, scope+"/")
}
