package train

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A form is a loss's formula.
type form int

const (
	squares     form = iota
	categorical      // cross-entropy of the softmax of logits
	binary           // cross-entropy of the sigmoid of each logit
)

// A loss holds a network's output against targets.
type loss struct {
	form form
	// network shares the trained one's layers, but for a final activation that the form
	// includes: its gradient would be lost where a probability rounds to 0 or 1.
	network *rnn.Network
	shape   shape
	kernels *cpu.Backend
	dy      []float32
}

func newLoss(net *rnn.Network, name rnn.Loss) (*loss, error) {
	kernels, err := cpu.New(cpu.Options{Threads: 1})
	l := &loss{network: net, shape: shapeOf(net), kernels: kernels}
	if name == MSE {
		return l, err
	}
	at, function := finalActivation(net)
	if function == rnn.Softmax || function == rnn.LogSoftmax || function == rnn.Sigmoid {
		l.network = &rnn.Network{Layers: slices.Delete(slices.Clone(net.Layers), at, at+1)}
	}
	if l.form = categorical; function == rnn.Sigmoid || net.OutputSize() == 1 && l.network == net {
		l.form = binary
	}
	return l, err
}

// finalActivation finds the activation, if any, that gives a network's outputs their values.
func finalActivation(net *rnn.Network) (int, rnn.Function) {
	for at, layer := range slices.Backward(net.Layers) {
		switch l := layer.(type) {
		case *rnn.Last, *rnn.Reverse, *rnn.Repeat:
		case *rnn.Activate:
			if l.Activation.Function != rnn.Linear {
				return at, l.Activation.Function
			}
		default:
			return 0, ""
		}
	}
	return 0, ""
}

// measure returns the mean loss of the scored rows of y, and its gradient.
func (l *loss) measure(y []float32, d *dataset, scored []pair) (float64, []float32) {
	width := d.output
	if l.dy = spare.Resize(l.dy, len(y)); len(scored)*width < len(y) {
		clear(l.dy)
	}
	terms := float64(len(scored))
	if l.form != categorical {
		terms *= float64(width)
	}
	total, scale := 0.0, float32(1/terms)
	for _, p := range scored {
		want := label{class: -1}
		if len(d.Classes) > 0 {
			want.class = d.Classes[p.target]
		} else {
			want.values = d.Targets[p.target*width:][:width]
		}
		switch y, dy := y[p.output*width:][:width], l.dy[p.output*width:][:width]; l.form {
		case squares:
			total += squaredError(y, want.values, dy, scale)
		case categorical:
			total += l.softmaxEntropy(y, want, dy, scale)
		case binary:
			total += sigmoidEntropy(y, want, dy, scale)
		}
	}
	return total / terms, l.dy
}

// A label is one row of targets: a class, or else values.
type label struct {
	class  int
	values []float32
}

// The following return the loss of one row, and put scale times its gradient into dy.

func squaredError(y, want, dy []float32, scale float32) float64 {
	want, dy, scale = want[:len(y)], dy[:len(y)], 2*scale
	var total float32
	for i, v := range y {
		d := v - want[i]
		dy[i] = scale * d
		total += d * d
	}
	return float64(total)
}

func (l *loss) softmaxEntropy(logits []float32, want label, dy []float32, scale float32) float64 {
	p := dy[:copy(dy, logits)]
	l.kernels.Activate(rnn.Activation{Function: rnn.Softmax}, p, len(p))
	// Any probability that has not underflowed gives the log of the softmax's denominator.
	const tiny = 1e-30
	known := want.class
	if known < 0 || p[known] < tiny {
		known = max(slices.Index(p, slices.Max(p)), 0)
	}
	logSum := float64(logits[known]) - math.Log(float64(p[known]))
	if want.class >= 0 {
		p[want.class]--
		for i := range dy {
			dy[i] *= scale
		}
		return logSum - float64(logits[want.class])
	}
	total, mass := 0.0, float32(0)
	for i, q := range want.values {
		total, mass = total+float64(q)*(logSum-float64(logits[i])), mass+q
	}
	for i, q := range want.values {
		dy[i] = scale * (mass*p[i] - q)
	}
	return total
}

func sigmoidEntropy(logits []float32, want label, dy []float32, scale float32) float64 {
	total := 0.0
	for i, logit := range logits {
		z, q := float64(logit), 0.0
		switch {
		case want.class < 0:
			q = float64(want.values[i])
		case len(logits) == 1:
			q = float64(want.class)
		case i == want.class:
			q = 1
		}
		e := math.Exp(-math.Abs(z))
		p := 1 / (1 + e)
		if z < 0 {
			p *= e
		}
		total += max(z, 0) - z*q + math.Log1p(e)
		dy[i] = scale * float32(p-q)
	}
	return total
}
