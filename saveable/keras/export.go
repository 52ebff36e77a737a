package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/rnn"
)

// An exporter turns a network's layers into a functional model's.
type exporter struct {
	functional
	rest  []rnn.Layer
	given map[rnn.Layer]string // the names of the layers that have one

	steps  bool // whether the output so far has them
	masked bool // whether the network has a mask here
	// reversed says that Keras's mask is no longer the network's.
	reversed bool
	// zeroed is a layer whose masked steps Keras makes zero and the network does not.
	// That does no harm if the next LSTM passes over them.
	zeroed *rnn.LSTM
}

func export(net *rnn.Network) (config object, weights *hdf5.Group, err error) {
	e := &exporter{rest: net.Layers, steps: true, given: map[rnn.Layer]string{}}
	e.classes, e.names, e.tried = map[string]int{}, map[string]bool{}, map[string]int{}
	e.nameLayers(net)
	shape, dtype := e.shape(net.InputSize()), "float32"
	if net.Vocabulary() > 0 {
		shape, dtype = shape[:2], "int32"
	}
	e.add(entry("InputLayer", object{"batch_shape": shape, "dtype": dtype}), "", shape)
	for len(e.rest) > 0 {
		at, layer := len(net.Layers)-len(e.rest), e.rest[0]
		e.rest = e.rest[1:]
		if err := e.addLayer(layer); err != nil {
			return nil, nil, fmt.Errorf("the keras format cannot hold layer %d (%s): %w; save a .lstm file instead", at, rnn.Kind(layer), err)
		}
	}
	if err := e.checkZeroed(); err != nil {
		return nil, nil, fmt.Errorf("the keras format cannot hold the output: %w; save a .lstm file instead", err)
	}
	return e.config(), &e.weights, nil
}

// nameLayers keeps each name that Keras allows. Only then do the layers that share one get a counter.
func (e *exporter) nameLayers(net *rnn.Network) {
	wish := func(layer rnn.Layer) string {
		switch l := layer.(type) {
		case *rnn.Embedding:
			return legalName(l.Name)
		case *rnn.Dense:
			return legalName(l.Name)
		case *rnn.LSTM:
			if !l.Separate {
				return legalName(cmp.Or(l.Name, "lstm"))
			}
		}
		return ""
	}
	for _, again := range []bool{false, true} {
		for _, l := range net.Layers {
			if name := wish(l); name != "" && e.given[l] == "" && (again || !e.names[name]) {
				e.given[l] = e.claim(name)
			}
		}
	}
}

func (e *exporter) shape(size int) []any {
	if e.steps {
		return []any{nil, nil, size}
	}
	return []any{nil, size}
}

// next takes the next layer if it is a T that passes the test, which may be nil.
func next[T rnn.Layer](e *exporter, test func(T) bool) (layer T, ok bool) {
	if len(e.rest) > 0 {
		if layer, ok = e.rest[0].(T); ok && (test == nil || test(layer)) {
			e.rest = e.rest[1:]
			return layer, true
		}
	}
	return layer, false
}

func (e *exporter) addLayer(layer rnn.Layer) error {
	plain := func(class string, config object) *hdf5.Group {
		return e.add(entry(class, config), e.given[layer], e.shape(layer.OutputSize()))
	}
	switch l := layer.(type) {
	case *rnn.Embedding:
		group := plain("Embedding", object{"input_dim": l.Vocabulary, "output_dim": l.Size, "mask_zero": l.MaskZero})
		putVariables(group, l.Size, [][]float32{l.Table}, nil)
		e.masked = l.MaskZero
	case *rnn.Masking:
		plain("Masking", object{"mask_value": float64(l.Value)})
		e.masked, e.reversed = true, false
		return e.checkZeroed()
	case *rnn.Dense:
		activation, kernel, bias := e.denseActivation(l)
		group := plain("Dense", object{"units": l.Output, "activation": activation, "use_bias": len(bias) > 0})
		putVariables(group, l.Output, [][]float32{kernel}, bias)
	case *rnn.Activate:
		switch a := l.Activation; {
		case activationName(a) != "":
			plain("Activation", object{"activation": activationName(a)})
		case a.Function == rnn.LeakyReLU && a.Alpha >= 0:
			plain("LeakyReLU", object{"negative_slope": a.Alpha})
		case a.Function == rnn.ELU:
			plain("ELU", object{"alpha": a.Alpha})
		default:
			return fmt.Errorf("there is no activation %v in Keras 3", a)
		}
	case *rnn.Repeat:
		e.steps = true
		plain("RepeatVector", object{"n": l.Steps})
	case *rnn.Last:
		e.keepOneStep()
		all := object{"class_name": "__slice__", "config": object{"start": nil, "stop": nil, "step": nil}}
		e.add(op("GetItem", object{}), "", e.shape(l.Size), []any{all, -1})
		return e.checkZeroed()
	case *rnn.Reverse:
		if lstm, ok := next[*rnn.LSTM](e, nil); ok {
			return e.addLSTM(lstm, true)
		}
		e.reversed = e.masked
		e.add(op("Flip", object{"axis": 1}), "", e.shape(l.Size))
	case *rnn.LSTM:
		return e.addLSTM(l, false)
	default:
		return errors.New("only the directions of a bidirectional LSTM can be merged")
	}
	return nil
}

func (e *exporter) keepOneStep() { e.steps, e.masked, e.reversed = false, false, false }

func (e *exporter) checkZeroed() error {
	if e.zeroed != nil {
		return fmt.Errorf("%q repeats its output at masked steps, where a Bidirectional gives zeros", e.zeroed.Name)
	}
	return nil
}

// activationName is "" if Keras 3 has no such function.
func activationName(a rnn.Activation) string {
	for name, known := range activations {
		if a == known {
			return name
		}
	}
	return ""
}

// denseActivation takes the activation after a dense layer into it, if it can.
func (e *exporter) denseActivation(l *rnn.Dense) (name string, kernel, bias []float32) {
	after, ok := next(e, func(l *rnn.Activate) bool { return activationName(l.Activation) != "" || needsRescaling(l.Activation) })
	switch {
	case !ok:
		return "linear", l.Kernel, l.Bias
	case !needsRescaling(after.Activation):
		return activationName(after.Activation), l.Kernel, l.Bias
	}
	kernel, bias = slices.Clone(l.Kernel), make([]float32, l.Output)
	copy(bias, l.Bias)
	rescale(after.Activation, kernel, bias, 0, l.Output)
	return activationName(hardSigmoid3), kernel, bias
}

// addLSTM writes one of Keras's layers, which also stands for the separate stack, the step and the merge above the LSTM.
func (e *exporter) addLSTM(first *rnn.LSTM, backwards bool) error {
	if e.reversed {
		return fmt.Errorf("%q needs a mask that was reversed, and Keras does not reverse masks", first.Name)
	}
	stack := rnn.Stack{first}
	for {
		l, ok := next(e, func(l *rnn.LSTM) bool { return l.Separate })
		if !ok {
			break
		}
		stack = append(stack, l)
	}
	top, size := stack[len(stack)-1], stack.OutputSize()
	bidirectional, zero := len(top.Cells) == 2, top.ZeroMasked && e.masked
	e.reversed, e.zeroed = e.masked && backwards, nil
	if bidirectional && e.masked && !zero {
		e.zeroed = top
	}
	_, final := next[*rnn.Final](e, nil)
	last := false
	if !final { // A Last is left for later, unless the layer can do it.
		_, last = next(e, func(*rnn.Last) bool { return !bidirectional })
	}
	if final || last {
		e.keepOneStep()
		e.zeroed, zero = nil, zero && last
	}
	settings := object{"return_sequences": e.steps, "zero_output_for_mask": zero}
	name := e.given[first]
	if !bidirectional {
		half, put, err := exportDirection(stack, 0, name, backwards, settings)
		if err == nil {
			put(e.add(half, name, e.shape(size)))
		}
		return err
	}
	mode := e.mergeMode()
	if mode != "concat" {
		size /= 2
	}
	forward, putForward, err := exportDirection(stack, 0, "forward_"+name, backwards, settings)
	backward, putBackward, backwardErr := exportDirection(stack, 1, "backward_"+name, !backwards, settings)
	if err = cmp.Or(err, backwardErr); err != nil {
		return err
	}
	group := e.add(entry("Bidirectional", object{"merge_mode": mode, "layer": forward, "backward_layer": backward}), name, e.shape(size))
	putForward(group.Group("forward_layer"))
	putBackward(group.Group("backward_layer"))
	return nil
}

// mergeMode takes the merge that comes next, or after a Last, which it can come before just as well.
func (e *exporter) mergeMode() string {
	last, afterLast := next[*rnn.Last](e, nil)
	merge, ok := next[*rnn.Merge](e, nil)
	if afterLast {
		if ok {
			last = &rnn.Last{Size: merge.Size}
		}
		e.rest = append([]rnn.Layer{last}, e.rest...)
	}
	for name, mode := range mergeModes {
		if ok && mode == merge.Mode {
			return name
		}
	}
	return "concat"
}
