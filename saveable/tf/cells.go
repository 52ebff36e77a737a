package tf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A cell is the variables of one direction of one recurrent layer.
type cell struct {
	scope string
	place place
	ours  bool // its name is one that lstmrt gives, and TensorFlow does not
	// kernel and projection are blocks of rows. The others hold at most one tensor.
	kernel, projection, bias, recurrentBias weights
	peepholes                               [3]weights
	tensors                                 weights // all the above, or all that a foreign cell has

	other string // what it is, if it is no LSTM
	err   error  // why it cannot run

	input, hidden, output int
	steps                 []*step // its uses in the graph
	runs                  []*run
}

func unsupported(scope, variant, evidence string) error {
	return fmt.Errorf("%q has %s, which is not supported: %s", scope, variant, evidence)
}

// findCells finds the recurrent cells among the weights, whatever their kind.
func (r *reader) findCells() {
	var doubtful []*cell
	for _, t := range r.weights {
		switch c := r.spelledCell(t); {
		case c == nil:
		case r.meta.feedsGates(c) || lstmClass.MatchString(class(c.scope)) || c.ours:
			r.cells = append(r.cells, c)
		case c.err != nil || slices.Contains(r.opts.Named("dense"), c.scope) || denseClass.MatchString(class(c.scope)) || r.meta.computesWith(c) != nil:
		case c.place.layerScope == parent(c.scope) && c.place.layerScope != "" || len(c.peepholes[0]) > 0:
			r.cells = append(r.cells, c)
		// Only a graph can tell a cell with a name of its own from a dense layer.
		case r.opts.ForgetBias != nil || class(parent(c.scope)) == "rnn" || strings.Contains(class(c.scope), "lstm"):
			doubtful = append(doubtful, c)
		}
	}
	if len(r.cells) == 0 {
		r.cells = doubtful
	}
	r.addForeignCells()
	for _, c := range r.cells {
		if scope, variant := scopeOfClass(c.scope, variantClasses); variant != "" {
			c.err = unsupported(c.scope, variant, fmt.Sprintf("its variables are named after %q", base(scope)))
		}
	}
}

// spelledCell returns the cell whose kernel t would be, going by its name.
func (r *reader) spelledCell(t *bundle.Tensor) *cell {
	for _, s := range spellings {
		scope, ok := strings.CutSuffix(t.Name, "/"+s.kernel)
		if !ok || r.foreignScope(t) != "" {
			continue
		}
		c := &cell{scope: scope, place: placeOf(scope)}
		take := func(name string) weights {
			blocks := r.weights.blocks(scope + "/" + name)
			c.tensors = append(c.tensors, blocks...)
			return blocks
		}
		c.kernel, c.bias, c.projection = take(s.kernel), take(s.bias), take(s.projection)
		for i, name := range s.peepholes {
			c.peepholes[i] = take(name)
		}
		if r.params {
			c.recurrentBias = take("recurrent_bias")
			r.recognise(c)
		}
		c.err = c.measure()
		return c
	}
	return nil
}

// blocks returns the weight of this name and, after NAME_0, also NAME_1 and so on.
func (w weights) blocks(name string) weights {
	var blocks weights
	stem, numbered := strings.CutSuffix(name, "_0")
	for t := w.get(name); t != nil; t = w.get(fmt.Sprintf("%s_%d", stem, len(blocks))) {
		if blocks = append(blocks, t); !numbered {
			break
		}
	}
	return blocks
}

// shape is that of the blocks one below the other, or nil if they do not stack.
func (w weights) shape() []int {
	var shape []int
	for _, t := range w {
		if shape == nil {
			shape = slices.Clone(t.Shape)
		} else if shape[0] += t.Shape[0]; !slices.Equal(shape[1:], t.Shape[1:]) {
			return nil
		}
	}
	return shape
}

// measure works out the cell's sizes and checks every shape against them.
func (c *cell) measure() error {
	kernel := c.kernel.shape()
	if len(kernel) != 2 || kernel[1] == 0 || kernel[1]%rnn.Gates != 0 {
		return fmt.Errorf("%q has the shape %v, but an LSTM's kernel has four blocks of columns; coupled gates, which have three, are not supported", c.kernel[0].Name, kernel)
	}
	c.hidden, c.output = kernel[1]/rnn.Gates, kernel[1]/rnn.Gates
	if projection := c.projection.shape(); len(projection) == 2 {
		c.output = projection[1]
	}
	if c.input = kernel[0] - c.output; c.input < 1 || c.output < 1 {
		return fmt.Errorf("%q has %d rows, which leaves none for the input beside the %d for the cell's output", c.kernel[0].Name, kernel[0], c.output)
	}
	if len(c.bias) == 0 && !c.ours {
		return fmt.Errorf("%q has no bias beside it; save all the variables of the cell", c.kernel[0].Name)
	}
	check := func(w weights, shape ...int) error {
		if len(w) > 0 && !slices.Equal(w.shape(), shape) {
			return fmt.Errorf("%q has the shape %v, but the kernel %v needs %v", w[0].Name, w.shape(), kernel, shape)
		}
		return nil
	}
	err := cmp.Or(check(c.bias, kernel[1]), check(c.recurrentBias, kernel[1]), check(c.projection, c.hidden, c.output))
	for _, p := range c.peepholes {
		if err = cmp.Or(err, check(p, c.hidden)); len(p) != len(c.peepholes[0]) {
			return fmt.Errorf("%q has only some of the three peepholes; save all the variables of the cell", c.scope)
		}
	}
	for _, t := range c.tensors {
		if !t.IsFloat() {
			return fmt.Errorf("%q is %s; weights must be floating-point", t.Name, t.Type)
		}
	}
	return err
}

// foreignScope returns the scope of the GRU, Keras layer or the like that t belongs to, or "".
func (r *reader) foreignScope(t *bundle.Tensor) string {
	scope := parent(t.Name)
	if r.weights.get(join(scope, "recurrent_kernel")) != nil {
		return scope
	}
	if named, _ := scopeOfClass(scope, otherClasses); named != "" && !lstmClass.MatchString(class(scope)) {
		return named
	}
	if part := base(scope); part == "gates" || part == "candidate" {
		if outer := parent(scope); len(r.weights.under(join(outer, "gates"))) > 0 && len(r.weights.under(join(outer, "candidate"))) > 0 {
			return outer
		}
	}
	return ""
}

// addForeignCells adds the recurrent cells that have no kernel and bias of an LSTM.
func (r *reader) addForeignCells() {
	claimed := map[*bundle.Tensor]bool{}
	byScope := map[string]*cell{}
	for _, c := range r.cells {
		byScope[c.scope] = c
		for _, t := range c.tensors {
			claimed[t] = true
		}
	}
	for _, t := range r.weights {
		scope := r.foreignScope(t)
		if variant, _ := scopeOfClass(parent(t.Name), variantClasses); strings.HasSuffix(class(variant), "lstmcell") {
			scope = variant
		}
		if scope == "" || claimed[t] || base(t.Name) == opaqueName {
			continue
		}
		if byScope[scope] == nil {
			byScope[scope] = r.foreignCell(scope)
			r.cells = append(r.cells, byScope[scope])
		}
		byScope[scope].tensors = append(byScope[scope].tensors, t)
	}
}

func (r *reader) foreignCell(scope string) *cell {
	c := &cell{scope: scope, place: placeOf(scope)}
	keras := r.weights.blocks(scope + "/recurrent_kernel").shape()
	switch {
	case variantClasses[class(scope)] != "":
	case len(keras) == 2 && keras[1] == rnn.Gates*keras[0]:
		c.err = fmt.Errorf("%q is a Keras LSTM layer, which is not supported in a checkpoint of tf.train.Saver; restore it in Keras, and give the file that model.save or save_weights writes", scope)
	case len(keras) == 2 && keras[1] != 3*keras[0]:
		c.other = "a Keras RNN layer"
	default:
		c.other = cmp.Or(otherClasses[class(scope)], gru)
	}
	return c
}

// portable returns the cell without its weights, and the sources of its settings.
func (c *cell) portable(metaName string) (rnn.Cell, chain.Sources) {
	portable := rnn.Cell{Name: c.scope, Input: c.input, Hidden: c.hidden, Output: c.output, ForgetBias: 1}
	sources := chain.Sources{ForgetBias: chain.Ask, Activations: chain.Assume, Clips: chain.Assume}
	switch {
	case len(c.steps) > 0:
		s := c.steps[0].settings
		portable.ForgetBias, portable.Activations = s.forgetBias, s.activations
		portable.CellClip, portable.ProjectionClip = s.cellClip, s.projectionClip
		return portable, chain.Sources{ForgetBias: metaName, Activations: metaName, Clips: metaName}
	case c.ours:
		portable.ForgetBias = 0
	case class(c.scope) == cudnnCellClass:
		portable.ForgetBias = 0
		return portable, chain.Sources{}
	case blockClass.MatchString(class(c.scope)):
		sources.Activations = ""
		// The releases that used older names left the clip at the op's default.
		if base(c.kernel[0].Name) != "kernel" {
			portable.CellClip = blockCellClip
		}
	}
	return portable, sources
}

// load reads the cell's weights.
func (c *cell) load(b store, into *rnn.Cell) (err error) {
	read := func(values *[]float32, w weights) {
		if err == nil && len(w) > 0 {
			*values, err = b.Read(w...)
		}
	}
	read(&into.Kernel, c.kernel)
	read(&into.Bias, c.bias)
	read(&into.RecurrentBias, c.recurrentBias)
	read(&into.Projection, c.projection)
	read(&into.InputPeephole, c.peepholes[0])
	read(&into.ForgetPeephole, c.peepholes[1])
	read(&into.OutputPeephole, c.peepholes[2])
	return err
}
