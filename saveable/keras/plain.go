package keras

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/lstmrt/lstmrt/rnn"
)

// addPlain translates a layer that is neither recurrent nor a model.
func (t *translator) addPlain(l call, c *config) error {
	switch {
	case t.timeMajor && (l.is("RepeatVector", "Reshape", "Flip") || isSlice(l.layer)):
		return errAxes
	case l.is("Embedding"):
		return t.addEmbedding(l.layer, c)
	case l.is("Dense"):
		return t.addDense(l.layer, c)
	case l.is("TimeDistributed"):
		return t.addDistributed(l.layer, c)
	case l.isActivation():
		return t.addActivation(l.layer, c)
	case l.is("Masking"):
		return t.addMasking(c)
	case l.is("RepeatVector"):
		return t.emit(&rnn.Repeat{Size: t.size, Steps: c.size("n")})
	case l.is("Flatten", "Reshape"):
		return t.addReshape(l.layer, c)
	case isSlice(l.layer):
		return t.addSlice(l, c)
	case l.is("Flip"):
		if axis := c.take("axis"); t.rank != 3 || !isAxis(axis, 1, 3) {
			c.reject("axis", axis)
		}
		t.loseMask("Keras drops it at %q", l.name)
		return t.emit(&rnn.Reverse{Size: t.size})
	case l.isNoise():
		c.ignore("rate", "noise_shape", "seed", "stddev")
	case l.is("ActivityRegularization"):
		c.ignore("l1", "l2")
	case l.is("InputLayer"):
		c.ignore("sparse", "ragged", "optional")
	case l.is("Identity"):
		if t.version.major() == 2 {
			t.loseMask("Keras 2 drops it at the Identity %q", l.name)
		}
	default:
		return errUnsupported
	}
	return nil
}

// loadInto has the values of variables loaded, one array each.
func (t *translator) loadInto(variables []*variable, arrays ...*[]float32) {
	for i, v := range variables {
		t.loads = append(t.loads, func() (err error) {
			*arrays[i], err = readValues(v)
			return err
		})
	}
}

// checkTuning accepts LoRA, which Keras adds to the kernel when it saves a .keras file.
func checkTuning(l *layer, c *config) {
	if truth(c.take("lora_rank")) && len(l.variables) > 2 {
		c.fail(errors.New("its LoRA weights lie apart from its kernel; save the model as a .keras file, which merges them"))
	}
	c.ignore("lora_alpha")
	c.off("quantization_config")
}

func (t *translator) addEmbedding(l *layer, c *config) error {
	checkTuning(l, c)
	c.ignore("input_length", "sparse")
	e := &rnn.Embedding{Name: l.label, Vocabulary: c.size("input_dim"), Size: c.size("output_dim"), MaskZero: c.flag("mask_zero", false)}
	if len(t.layers) > 0 || t.rank > 2 {
		return errors.New("only an embedding of the model's input, with one id at each step, is supported")
	}
	if len(l.variables) != 1 || !l.variables[0].is(e.Vocabulary, e.Size) {
		return cmp.Or(c.err, misfit(l.variables, fmt.Sprintf("a table [%d %d]", e.Vocabulary, e.Size)))
	}
	if t.loadInto(l.variables, &e.Table); e.MaskZero {
		t.mask = new(mask)
	}
	return t.emit(e)
}

func (t *translator) addDense(l *layer, c *config) error {
	checkTuning(l, c)
	d := &rnn.Dense{Name: l.label, Input: t.size, Output: c.size("units")}
	bias, v := c.flag("use_bias", true), l.variables
	if fits := len(v) == 1 && !bias || len(v) == 2 && bias && v[1].is(d.Output); !fits || !v[0].is(d.Input, d.Output) {
		return cmp.Or(c.err, misfit(v, fmt.Sprintf("a kernel [%d %d] with use_bias %t", d.Input, d.Output, bias)))
	}
	t.loadInto(v, &d.Kernel, &d.Bias)
	if err := t.emit(d); err != nil {
		return err
	}
	return t.activate(t.version.activation(c, "activation"))
}

func (t *translator) activate(a rnn.Activation) error {
	if a == linear {
		return nil
	}
	return t.emit(&rnn.Activate{Size: t.size, Activation: a})
}

func (t *translator) addActivation(l *layer, c *config) error {
	if l.is("Softmax") {
		if axis := c.take("axis"); axis != nil && !isAxis(axis, cmp.Or(t.rank, 3)-1, cmp.Or(t.rank, 3)) {
			c.reject("axis", axis)
		}
		c.ignore("robust_masking")
		if t.mask != nil && !t.version.before2(4) {
			return errors.New("Keras applies the mask of the steps to its features; use Activation(\"softmax\") instead") //nolint:staticcheck // a name
		}
	}
	if l.is("ReLU") && t.version.isEarlyTF() {
		t.loseMask("early versions of tf.keras drop it at the ReLU %q", l.name)
	}
	return t.activate(t.version.activationOf(l, c))
}

func (t *translator) addMasking(c *config) error {
	value := c.number("mask_value", 0)
	if len(t.layers) == 0 && t.takesIDs && value == 0 {
		return nil // it changes no id, and an Embedding does not pass its mask on
	}
	t.mask = &mask{from: len(t.layers)}
	return t.emit(&rnn.Masking{Size: t.size, Value: float32(value)})
}

func (t *translator) addDistributed(l *layer, c *config) error {
	c.ignore("layer")
	if t.distributed || t.rank != 0 && t.rank != 3 {
		return fmt.Errorf("it needs a sequence of features to apply its %s to", l.children[0].kind())
	}
	t.rank, t.distributed = 2, true
	err := t.add(call{layer: l.children[0]})
	t.rank, t.distributed = 3, false
	return err
}

// addReshape accepts the shape that there is, and a vector as a sequence of one step.
func (t *translator) addReshape(l *layer, c *config) error {
	c.ignore("data_format")
	target := []any{-1.0}
	if l.is("Reshape") {
		target = as[[]any](c.take("target_shape"))
	}
	is := func(sizes ...int) bool {
		for i, size := range sizes {
			if len(target) != len(sizes) || target[i] != float64(size) && target[i] != -1.0 {
				return false
			}
		}
		return true
	}
	switch vector := t.rank == 2 && (len(t.layers) > 0 || t.distributed); {
	case vector && is(1, t.size):
		return t.emit(&rnn.Repeat{Size: t.size, Steps: 1})
	case t.rank == 3 && is(t.length, t.size):
		t.loseMask("Keras drops it at the Reshape %q", l.name)
	case !vector || !is(t.size):
		return errors.New("it changes the shape, which is not supported")
	}
	return nil
}

func isSlice(l *layer) bool { return l.is("GetItem", "SlicingOpLambda") }

// addSlice accepts x[:, -1] and x[:, -1, :].
func (t *translator) addSlice(l call, c *config) error {
	c.ignore("function")
	index := as[[]any](l.keywords["slice_spec"])
	if len(l.operands) == 1 {
		index = as[[]any](l.operands[0])
	}
	all := func(value any) bool {
		if entry := as[object](value); entry["class_name"] == "__slice__" {
			value = entry["config"]
		}
		return reflect.DeepEqual(value, object{"start": nil, "stop": nil, "step": nil})
	}
	if t.rank != 3 || len(index) < 2 || !all(index[0]) || index[1] != -1.0 || len(index) > 2 && !all(index[2]) || len(index) > 3 {
		return errors.New("the only supported slice is the last step, x[:, -1]")
	}
	return t.emit(&rnn.Last{Size: t.size})
}
