package h5

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// weightName matches the datasets that are surely not just data.
var weightName = regexp.MustCompile(`(?i):0$|(^|/)(kernel|weights?|bias(es)?|embeddings?)$`)

// guess reads a file when the user names no group. Nothing tells a group that the user made
// from a scope in the parameters' names, so names stay whole unless something shows otherwise.
func (c contents) guess(opts chain.Options) (*rnn.Checkpoint, error) {
	weights, data := c.setDataAside()
	checkpoint, err := weights.assembleSoleGroup(opts)
	if err != nil {
		if choices := weights.choices(); len(choices) > 1 {
			err = extend(err, "Or name the group to read:\n  "+wording.ListFunc(choices, "\n  ", groupFlag))
		}
		return nil, err
	}
	checkpoint.Tensors = append(checkpoint.Tensors, data.variables().Tensors...)
	return checkpoint, nil
}

func groupFlag(group string) string { return "--group " + wording.Quote("/"+hdf5.Clean(group)) }

// setDataAside parts the root's members that hold weights from the rest, if names with ":0" show which they are.
func (c contents) setDataAside() (weights, data contents) {
	member := func(path string) string { return strings.SplitN(path, "/", 2)[0] }
	hasWeights, marked := map[string]bool{}, false
	for path := range c.datasets {
		if weightName.MatchString(path) {
			hasWeights[member(path)], marked = true, marked || strings.HasSuffix(path, suffix)
		}
	}
	weights, data = c.within(""), c.within("")
	for path := range c.datasets {
		if marked && !hasWeights[member(path)] {
			delete(weights.datasets, path)
		} else {
			delete(data.datasets, path)
		}
	}
	return weights, data
}

// assembleSoleGroup starts names at one of the groups around all the datasets: the one
// that [Save] wrote, or else the outermost in which the user's own names fit.
func (c contents) assembleSoleGroup(opts chain.Options) (*rnn.Checkpoint, error) {
	around := c.enclosing()
	if i := slices.IndexFunc(around, func(prefix string) bool { return c.exports[prefix] != nil }); i >= 0 {
		return c.within(around[i]).assemble(opts)
	}
	checkpoint, err := c.assemble(opts)
	if err != nil && (opts.Layer != "" || len(opts.Named("lstm")) > 0) {
		for _, prefix := range around[1:] {
			if checkpoint, err := c.within(prefix).assemble(opts); err == nil {
				return checkpoint, nil
			}
		}
	}
	return checkpoint, err
}

// enclosing lists the groups that hold all the datasets, as prefixes, from the root inwards.
func (c contents) enclosing() []string {
	prefixes := []string{""}
	paths := slices.Sorted(maps.Keys(c.datasets))
	if len(paths) == 0 {
		return prefixes
	}
	first, last := paths[0], paths[len(paths)-1]
	for i := 0; i < min(len(first), len(last)) && first[i] == last[i]; i++ {
		if first[i] == '/' {
			prefixes = append(prefixes, first[:i+1])
		}
	}
	return prefixes
}

// choices lists the groups that [Save] wrote, and those where the datasets part ways that each hold an LSTM.
func (c contents) choices() []string {
	around := c.enclosing()
	fork := around[len(around)-1]
	branches := map[string]map[string]*hdf5.Data{}
	for path, d := range c.within(fork).datasets {
		if name, rest, ok := strings.Cut(path, "/"); ok {
			prefix := fork + name + "/"
			if branches[prefix] == nil {
				branches[prefix] = map[string]*hdf5.Data{}
			}
			branches[prefix][rest] = d
		}
	}
	groups := slices.Collect(maps.Keys(c.exports))
	for prefix, datasets := range branches {
		if c.exports[prefix] == nil && (contents{datasets: datasets}).holdsOneLSTM() {
			groups = append(groups, prefix)
		}
	}
	slices.Sort(groups)
	return groups
}

// holdsOneLSTM sees whether assembling gets as far as reading values.
func (c contents) holdsOneLSTM() bool {
	reached := errors.New("reached")
	v := c.variables()
	v.Read = func(string) ([]float32, error) { return nil, reached }
	_, err := v.Assemble(chain.Options{Chain: "lstm", ForgetBias: new(float32)})
	return errors.Is(err, reached)
}
