package keras

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A model is what any container holds.
type model struct {
	store
	root    *layer // its config, with the variables bound; nil if the file has none
	version version
	source  string // where the config is, such as "config.json"
}

// assemble builds the network that the options ask for.
func (m *model) assemble(name string, opts chain.Options) (*rnn.Checkpoint, error) {
	if len(m.layers) > maxLayers {
		return nil, fmt.Errorf("%q has weights for %d layers; the limit is %d", name, len(m.layers), maxLayers)
	}
	c := catalog{File: &chain.File{Name: name, Format: Format, Framework: "Keras"}, aliases: map[string][]string{}}
	byName := map[string]*variable{}
	for _, v := range m.variables {
		if byName[v.Name] != nil {
			return nil, damaged(name, fmt.Errorf("it lists %q twice", v.Name))
		}
		c.Tensors, byName[v.Name] = append(c.Tensors, v.Tensor), v
	}
	c.Read = func(tensor string) ([]float32, error) { return readValues(byName[tensor]) }
	c.Find = c.find
	c.addStored(m, c.addDescribed(m))

	var unreadable error // which is no refusal
	if m.root != nil && m.root.isModel() {
		c.Whole = func() (*rnn.Network, error) {
			net, loads, err := m.translate()
			for i := 0; i < len(loads) && err == nil; i++ {
				unreadable = loads[i]()
				err = unreadable
			}
			return net, err
		}
	}
	checkpoint, err := c.Assemble(opts)
	refused, isRefused := errors.AsType[*rnn.RefusedError](err)
	switch {
	case err != nil && !isRefused || unreadable != nil:
		return nil, fmt.Errorf("%q: %w", name, cmp.Or(unreadable, err))
	case isRefused && m.root != nil && c.Whole == nil && opts.Layer+opts.Chain == "":
		refused.Err = fmt.Errorf("%w\nThe model is of the class %q, whose code the file does not hold.", refused.Err, m.root.class) //nolint:revive,staticcheck // a sentence of its own
	case err == nil:
		checkpoint.Frozen = m.frozenIn(checkpoint.Network)
	}
	return checkpoint, err
}

// A catalog lists a model's layers for --layer and --chain.
type catalog struct {
	*chain.File
	aliases map[string][]string // by a part's name
}

// addDescribed lists the layers that the config describes, and returns their variables.
func (c *catalog) addDescribed(m *model) map[*variable]bool {
	described := map[*variable]bool{}
	if m.root == nil || !m.root.isModel() {
		return described
	}
	for l := range m.root.leaves() {
		if len(l.variables) == 0 {
			continue
		}
		for _, v := range l.variables {
			described[v] = true
		}
		c.aliases[l.label] = []string{l.name}
		switch {
		case l.isRecurrent():
			c.Parts = append(c.Parts, m.recurrentPart(l))
		case l.is("Dense") && c.addMatrix(l.label, l.variables, chain.Dense):
		case l.is("Embedding") && c.addMatrix(l.label, l.variables, chain.Embedding):
		default:
			c.addOther(l.label, l.variables, "the "+l.kind()+" layer")
		}
	}
	return described
}

// addStored lists the other layers, going by their shapes.
func (c *catalog) addStored(m *model, described map[*variable]bool) {
	layers := slices.DeleteFunc(slices.Clone(m.layers), func(s *stored) bool { return described[s.variables[0]] })
	uses := map[string]int{}
	for name := range c.aliases {
		uses[name]++
	}
	for _, s := range layers {
		uses[s.name]++
	}
	for _, s := range layers {
		name := s.name
		if name == "" || uses[name] > 1 {
			name = cmp.Or(strings.TrimPrefix(s.path, "/"), "model")
		}
		c.aliases[name] = []string{s.name, strings.TrimPrefix(s.path, "/")}
		if s.class == "" { // then the path ends in the name of the user's attribute
			c.aliases[name] = append(c.aliases[name], path.Base(s.path))
		}
		if s.record != nil && s.record.isRecurrent() {
			s.record.label, s.record.variables = name, s.variables
			c.Parts = append(c.Parts, m.recurrentPart(s.record))
		} else if !c.addLSTM(name, s) && !c.addMatrix(name, s.variables, s.matrixKind()) {
			c.addOther(name, s.variables, s.guess())
		}
	}
}

var recurrentClasses = []string{"", "lstm", "cu_dnnlstm", "rnn", "bidirectional"}

func (c *catalog) addLSTM(name string, s *stored) bool {
	cells, directions := splitCells(s.variables), 1
	if s.bidirectional {
		directions = 2
	}
	unknown := func(w cellWeights) bool {
		return w.recurrent.attribute != "" && w.recurrent.attribute != "recurrent_kernel" ||
			len(w.peepholes) > 0 && !strings.Contains(w.peepholes[0].attribute, "peephole")
	}
	stack, load, err := newStack(name, cells, directions)
	if err != nil || !slices.Contains(recurrentClasses, s.class) || slices.ContainsFunc(cells, unknown) {
		return false
	}
	p := chain.Part{Name: name, Tensors: names(s.variables), Layers: stack, Load: load, Sources: map[string]chain.Sources{}}
	for _, l := range stack {
		for _, cell := range l.Cells {
			if !cells[0].isCuDNN() {
				p.Sources[cell.Name] = chain.Sources{Activations: chain.Ask}
			}
		}
	}
	c.Parts = append(c.Parts, p)
	return true
}

// matrixKind says what a layer is if it turns out to be a matrix, or "" if it is something else.
func (s *stored) matrixKind() chain.Kind {
	switch cmp.Or(s.class, s.variables[0].attribute) {
	case "dense", "kernel":
		return chain.Dense
	case "embedding", "embeddings":
		return chain.Embedding
	case "":
		return chain.Either
	}
	return ""
}

func (c *catalog) addMatrix(name string, variables []*variable, kind chain.Kind) bool {
	w := variables[0]
	if kind == "" || !w.isMatrix() {
		return false
	}
	m := chain.Matrix{Name: name, Aliases: c.aliases[name], Kind: kind, Weight: w.Name, Rows: w.Shape[0], Columns: w.Shape[1]}
	if len(variables) > 1 {
		bias := variables[1]
		if len(variables) > 2 || kind == chain.Embedding || !bias.is(m.Columns) || cmp.Or(bias.attribute, "bias") != "bias" {
			return false
		}
		m.Kind, m.Bias = chain.Dense, bias.Name
	}
	c.Matrices = append(c.Matrices, m)
	return true
}

func (c *catalog) addOther(name string, variables []*variable, what string) {
	c.Parts = append(c.Parts, chain.Part{Name: name, Tensors: names(variables), Other: what})
}

var plainWord = regexp.MustCompile(`^\w{1,64}$`)

// guess names a layer that cannot run.
func (s *stored) guess() string {
	v := s.variables
	recurrent := func(gates int) bool {
		return len(v) > 1 && v[1].isMatrix() && v[1].Shape[1] == gates*v[1].Shape[0] && v[0].isMatrix()
	}
	switch {
	case recurrent(3):
		return "a GRU"
	case plainWord.MatchString(s.class):
		return "the unsupported " + s.class + " layer"
	case recurrent(1):
		return "a SimpleRNN"
	case len(v[0].Shape) > 2:
		return "a convolution"
	}
	return "an unsupported layer"
}

// find returns the part of a name, or else those that have it as an alias, or lie below it.
func (c *catalog) find(name string) (found []chain.Part) {
	for _, matches := range []func(string) bool{
		func(part string) bool { return part == name },
		func(part string) bool { return slices.Contains(c.aliases[part], name) },
		func(part string) bool {
			return slices.ContainsFunc(c.aliases[part], func(alias string) bool { return strings.HasPrefix(alias, name+"/") })
		},
	} {
		if found = slices.DeleteFunc(slices.Clone(c.Parts), func(p chain.Part) bool { return !matches(p.Name) }); len(found) > 0 {
			break
		}
	}
	return found
}
