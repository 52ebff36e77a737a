package keras

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// A translator turns a model's layers into a network's.
type translator struct {
	*model
	layers []rnn.Layer
	loads  []func() error
	used   map[string]bool // tensors

	// What the layers so far give.
	rank   int // 3 for sequences, 2 for vectors or ids, 0 before anything says
	length int // the number of steps, or 0 if it is free
	size   int
	mask   *mask // nil if the network has none here

	distributed bool // within a TimeDistributed

	// Of the whole model.
	takesIDs, timeMajor bool
}

// A mask is one that the network carries along.
type mask struct {
	from int // the index of the layer that made it
	// lost, if set, says how Keras has come to carry another mask, or none.
	lost string
}

// translate returns the network that a whole model is, and the functions that load its weights.
func (m *model) translate() (*rnn.Network, []func() error, error) {
	t := &translator{model: m, used: map[string]bool{}}
	// A model need not record its input's shape, but its first kernel has as many rows.
	for l := range m.root.leaves() {
		if len(l.variables) > 0 && l.variables[0].isMatrix() {
			t.size, t.takesIDs = l.variables[0].Shape[0], l.is("Embedding")
			break
		}
	}
	for l := range m.root.leaves() {
		if directions, _, err := m.version.directions(l); err == nil && directions[0].timeMajor {
			t.timeMajor = true
		}
	}
	if err := t.addModel(m.root); err != nil {
		return nil, nil, err
	}
	return &rnn.Network{Layers: t.layers}, t.loads, nil
}

func (t *translator) addModel(model *layer) error {
	c := model.settings()
	c.ignore("layers", "input_layers", "output_layers", "build_input_shape")
	if err := c.done(); err != nil {
		return model.wrap(err)
	}
	if !model.is("Sequential") {
		return t.addGraph(newGraph(model))
	}
	for _, l := range model.children {
		if err := t.add(call{layer: l}); err != nil {
			return err
		}
	}
	return nil
}

func (t *translator) addGraph(g graph) error {
	path, err := g.path(g.layer == t.root)
	if err != nil {
		return err
	}
	reader := map[tensor]int{} // the index of the network's layer that reads each tensor
	for _, c := range path {
		if len(c.inputs) > 0 {
			reader[c.inputs[0]] = len(t.layers)
		}
		if err := t.checkKeywords(g, c, reader); err != nil {
			return c.wrap(err)
		}
		if err := t.add(c); err != nil {
			return err
		}
	}
	return nil
}

// checkKeywords accepts the arguments of a call that leave it as it would be in a Sequential.
func (t *translator) checkKeywords(g graph, c call, reader map[tensor]int) error {
	keywords := &config{unread: c.keywords}
	given, stated := keywords.has("mask"), keywords.take("mask")
	switch {
	case stated != nil:
		of, value, overFeatures, ok := g.maskTest(stated)
		if at, known := reader[of]; !ok || !known || !t.hasMask(at, value, overFeatures) {
			return errors.New("it is called with a mask of its own; only the mask of an Embedding or a Masking before it is supported")
		}
	case t.version.major() < 3 && given:
		t.loseMask("%q is called with mask=None", c.name)
	case t.version.major() >= 3 && len(c.inputs) > 1:
		t.loseMask("Keras 3 gives %q no mask along with its initial_state", c.name)
	}
	if c.isOp() {
		return nil // add reads its arguments, or refuses it by name
	}
	if len(c.operands) > 0 {
		return fmt.Errorf("it is called with the argument %s, which is not supported", brief(c.operands[0]))
	}
	if !c.hasNoise() {
		keywords.ignore("training")
	}
	keywords.off("training", "initial_state", "constants")
	return keywords.done()
}

// hasMask reports whether the mask in force is the one that a layer makes by a test.
func (t *translator) hasMask(from int, value float64, overFeatures bool) bool {
	if t.mask == nil || t.mask.from != from {
		return false
	}
	if masking, ok := t.layers[from].(*rnn.Masking); ok {
		return overFeatures && masking.Value == float32(value)
	}
	return !overFeatures && value == 0
}

func (t *translator) loseMask(format string, name string) {
	if t.mask != nil {
		t.mask.lost = fmt.Sprintf(format, name)
	}
}

// add translates one layer, and names it in any error.
func (t *translator) add(c call) error {
	if c.output > 0 && !c.isRecurrent() {
		return c.wrap(fmt.Errorf("it has several outputs; %s", onlyChains))
	}
	if err := t.noteInput(c.layer); err != nil {
		return c.wrap(err)
	}
	for _, v := range c.variables {
		if t.used[v.Name] {
			return c.wrap(errShared)
		}
		t.used[v.Name] = true
	}
	switch {
	case c.isModel():
		return t.addModel(c.layer)
	case c.isRecurrent():
		p := t.recurrentPart(c.layer)
		if p.Err != nil {
			return p.Err
		}
		return c.wrap(t.addRecurrent(c, p))
	}
	settings := c.settings()
	if err := t.addPlain(c, settings); err != nil {
		return c.wrap(err)
	}
	return c.wrap(settings.done())
}

// noteInput takes the first input shape that a layer records. Keras ignores later ones.
func (t *translator) noteInput(l *layer) error {
	shape := append(as[[]any](l.config["batch_input_shape"]), as[[]any](l.config["batch_shape"])...)
	if t.rank != 0 || len(shape) == 0 {
		return nil
	}
	if len(shape) != 2 && len(shape) != 3 && (l.is("InputLayer") || l.isRecurrent()) {
		return fmt.Errorf("its input has the shape %s; only [batch, steps, features] and [batch, steps] of ids are supported", brief(shape))
	}
	if t.rank = len(shape); t.rank > 1 {
		t.length = int(as[float64](shape[1]))
	}
	return nil
}

var errAxes = errors.New("it takes the second axis for the steps, though a layer with time_major takes the first")

// checkRecurrent refuses a sound layer that the layers around it make inexpressible.
func (t *translator) checkRecurrent(l *layer) error {
	directions, _, err := t.version.directions(l)
	switch {
	case err != nil:
		return err
	case t.timeMajor != directions[0].timeMajor:
		return errAxes
	case t.mask != nil && t.mask.lost != "":
		return fmt.Errorf("it does not get the mask of the layers below as it was, because %s; that is not supported", t.mask.lost)
	case t.mask != nil && len(directions[0].cells) > 1 && t.version.isStandalone() && t.version.before2(3):
		return errors.New("standalone Keras before 2.3 can give the state of the wrong one of stacked cells at a masked step; load the model in tf.keras, and save it again")
	case t.mask != nil && slices.ContainsFunc(directions, direction.misplacesZeros):
		return errors.New("with a mask and unroll=True, Keras zeroes the wrong steps of a backward direction; load its weights into the same model with unroll=False, and save that")
	case t.mask != nil && directions[0].zeroesFinal:
		return errors.New("as TensorFlow 1.13 saved it, a direction whose last step is masked gives zeros there, and its state in later versions; for the state, spell the model with --chain, using final")
	}
	return nil
}

func (t *translator) addRecurrent(c call, p chain.Part) error {
	if err := t.checkRecurrent(c.layer); err != nil {
		return err
	}
	stack, after := p.Layers, p.After
	if c.output > 0 {
		if c.output > 1 || len(stack) > 1 || len(stack[0].Cells) > 1 {
			return fmt.Errorf("the model goes on with its output %d; only the first, or the h of a single cell, is supported", c.output)
		}
		after = []rnn.Layer{&rnn.Final{Size: stack.OutputSize()}}
	}
	for _, lstm := range stack {
		// The simplest network: other formats and cuDNN need not know of masks that are not there.
		lstm.ZeroMasked = lstm.ZeroMasked && t.mask != nil
	}
	if len(p.Before) > 0 {
		t.loseMask("%q reverses the steps with go_backwards and Keras leaves the mask unreversed", c.name)
	}
	t.loads = append(t.loads, p.Load)
	return t.emit(slices.Concat(p.Before, stack.Network().Layers, after)...)
}

// emit appends layers to the network.
func (t *translator) emit(layers ...rnn.Layer) error {
	for _, l := range layers {
		_, embedding := l.(*rnn.Embedding)
		if len(t.layers) == 0 && !embedding && t.rank != 0 && t.rank != 3 && !t.distributed {
			return errors.New("the model's input is no sequence of features, [batch, steps, features]")
		}
		if len(t.layers) == 0 && !t.distributed {
			t.rank = 3
		}
		if !embedding && l.InputSize() != t.size {
			return fmt.Errorf("it takes %d features, but the layer before it gives %d", l.InputSize(), t.size)
		}
		switch l := l.(type) {
		case *rnn.Last, *rnn.Final:
			t.rank, t.mask = 2, nil
		case *rnn.Repeat:
			t.rank, t.length = 3, l.Steps
		}
		if kind := rnn.Kind(l); t.distributed && kind != "dense" && kind != "activate" {
			return errors.New("only dense and activation layers are supported within a TimeDistributed")
		}
		t.layers, t.size = append(t.layers, l), l.OutputSize()
	}
	return nil
}

func (l *layer) isNoise() bool {
	return l.is("Dropout", "SpatialDropout1D", "AlphaDropout", "GaussianDropout", "GaussianNoise")
}

// hasNoise reports whether training=True may change what a layer gives.
func (l *layer) hasNoise() bool {
	return !l.is("Dense", "Embedding", "Masking") && !l.isActivation()
}

func (l *layer) isOp() bool {
	// A legacy file records no module.
	return l.is("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "GetItem", "Flip") || strings.Contains(l.module, ".ops.")
}
