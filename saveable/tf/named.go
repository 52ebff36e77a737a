package tf

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// Variables are tensors outside a checkpoint that are named as TensorFlow's variables
// are, with or without ":0", or as [rnn.Params] names them.
type Variables struct {
	File    string       // for messages
	Format  string       // as in [rnn.Checkpoint]
	Tensors []rnn.Tensor // their roles are ignored
	// Read returns the values of one of the Tensors. Only those that run are read.
	Read func(name string) ([]float32, error)
}

// Assemble builds a network by the rules for a checkpoint that has no .meta. If the
// variables cannot run as asked, the error is an [*rnn.RefusedError].
func (v Variables) Assemble(opts chain.Options) (*rnn.Checkpoint, error) {
	s := namedStore{read: v.Read, given: map[string]string{}}
	var tensors []*bundle.Tensor
	for _, t := range v.Tensors {
		name := strings.TrimSuffix(t.Name, ":0")
		if other, ok := s.given[name]; ok {
			return nil, fmt.Errorf("%q: %q and %q name the same variable; remove one", v.File, other, t.Name)
		}
		count, ok := array.Count(t.Shape...)
		if !ok {
			return nil, fmt.Errorf("%q: %q has the impossible shape %v", v.File, t.Name, t.Shape)
		}
		s.given[name], tensors = t.Name, append(tensors, &bundle.Tensor{Name: name, Type: t.Type, Shape: t.Shape, Len: count})
	}
	r := &reader{store: s, params: true, opts: opts}
	return r.assemble(&chain.File{Name: v.File, Format: v.Format}, tensors, new(tfgraph.Graph))
}

type namedStore struct {
	read  func(string) ([]float32, error)
	given map[string]string // the caller's names
}

func (s namedStore) Read(tensors ...*bundle.Tensor) (all []float32, err error) {
	for i, t := range tensors {
		values, err := s.read(s.given[t.Name])
		if err != nil {
			return nil, err
		}
		if i > 0 {
			values = slices.Concat(all, values)
		}
		all = values
	}
	return all, nil
}

func (namedStore) Verify(*bundle.Tensor) error { return nil }

// ourCell matches the cells that [rnn.Geometry.Zeros] and the other formats' readers name.
var ourCell = regexp.MustCompile(`(?s)^(.*?)(?:/cell_(\d{1,9}))?(?:/(fw|bw|forward|backward)(?:/cell_(\d{1,9}))?)?$`)

// recognise notices a cell that lstmrt named, and gives it its place.
func (r *reader) recognise(c *cell) {
	if c.place.layerScope != "" || lstmClass.MatchString(class(c.scope)) || slices.Contains(r.opts.Named("dense"), c.scope) {
		return
	}
	match := ourCell.FindStringSubmatch(c.scope)
	stack, layer, direction := match[1], match[2], match[3]
	if layer == "" && direction == "" {
		// Nothing but the user's word tells such a cell from a dense layer.
		c.ours = len(c.recurrentBias) > 0 || slices.Contains(r.opts.Named("lstm"), c.scope)
		if c.ours {
			c.place = place{stack: c.scope + "/<layer>"}
		}
		return
	}
	c.ours = true
	c.place = place{stack: stack + "/<layer>", layerScope: c.scope, outer: numbered(layer), inner: numbered(match[4]), directed: direction != ""}
	if strings.HasPrefix(direction, "b") {
		c.place.direction = backward
	}
}

func numbered(digits string) []int {
	if n, err := strconv.Atoi(digits); err == nil {
		return []int{n}
	}
	return nil
}
