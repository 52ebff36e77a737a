package keras

import (
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

var (
	linear          = rnn.Activation{Function: rnn.Linear}
	hardSigmoid2, _ = rnn.ParseActivation("keras2-hard-sigmoid")
	hardSigmoid3, _ = rnn.ParseActivation("keras3-hard-sigmoid")
)

// activations has Keras 3's functions by name.
var activations = map[string]rnn.Activation{
	"linear":       linear,
	"sigmoid":      {Function: rnn.Sigmoid},
	"tanh":         {Function: rnn.Tanh},
	"relu":         {Function: rnn.ReLU},
	"hard_sigmoid": hardSigmoid3,
	"softmax":      {Function: rnn.Softmax},
	"log_softmax":  {Function: rnn.LogSoftmax},
	"leaky_relu":   {Function: rnn.LeakyReLU, Alpha: 0.2},
	"elu":          {Function: rnn.ELU, Alpha: 1},
	"selu":         {Function: rnn.SELU},
	"softplus":     {Function: rnn.Softplus},
	"softsign":     {Function: rnn.Softsign},
	"silu":         {Function: rnn.SiLU},
}

// otherNames has the names that come from Keras 2 and from tf.nn.
var otherNames = map[string]string{"swish": "silu", "softmax_v2": "softmax", "log_softmax_v2": "log_softmax"}

// activation reads a setting that holds a function's name, or an activation layer.
func (v version) activation(c *config, key string) rnn.Activation {
	value := c.take(key)
	if entry, ok := value.(object); ok {
		switch l := newLayer(entry); {
		case l.isActivation() && !l.is("Softmax"):
			inner := l.settings()
			a := v.activationOf(l, inner)
			c.fail(l.wrap(inner.done()))
			return a
		case l.is("function"):
			value = entry["config"]
		}
	}
	if value == nil {
		return linear
	}
	name := as[string](value)
	if other, ok := otherNames[name]; ok {
		name = other
	}
	a, known := activations[name]
	switch {
	case !known:
		c.reject(key, value)
	case a == hardSigmoid3 && v.major() == 2:
		return hardSigmoid2
	case a == hardSigmoid3 && v.major() < 2:
		c.fail(fmt.Errorf("its hard_sigmoid has the slope 0.2 in Keras 2 and 1/6 in Keras 3, and the file's keras_version %q does not say which", v))
	}
	return a
}

func (l *layer) isActivation() bool { return l.is("Activation", "ReLU", "LeakyReLU", "ELU", "Softmax") }

// activationOf reads an activation layer, but for a softmax's axis.
func (v version) activationOf(l *layer, c *config) rnn.Activation {
	switch l.class {
	case "ReLU":
		c.off("threshold")
		if limit := c.take("max_value"); limit != nil {
			c.reject("max_value", limit)
		}
		if slope := c.number("negative_slope", 0); slope != 0 {
			return rnn.Activation{Function: rnn.LeakyReLU, Alpha: float32(slope)}
		}
		return activations["relu"]
	case "LeakyReLU":
		return rnn.Activation{Function: rnn.LeakyReLU, Alpha: float32(c.number("alpha", c.number("negative_slope", 0.3)))}
	case "ELU":
		return rnn.Activation{Function: rnn.ELU, Alpha: float32(c.number("alpha", 1))}
	case "Softmax":
		return activations["softmax"]
	}
	return v.activation(c, "activation")
}

// isAxis reports whether a setting names one axis, of so many, alone or in a list.
func isAxis(value any, axis, rank int) bool {
	if list := as[[]any](value); len(list) == 1 {
		value = list[0]
	}
	number, ok := value.(float64)
	return ok && slices.Contains([]float64{float64(axis), float64(axis - rank)}, number)
}
