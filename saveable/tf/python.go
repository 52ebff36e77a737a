package tf

import (
	"fmt"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
)

// This file spells layers as Python for TensorFlow 1.14. Every name in it is a valid
// scope, so Go quotes it as Python does.

func embeddingCode(l *rnn.Embedding) string {
	return fmt.Sprintf("x = tf.nn.embedding_lookup(tf.get_variable(%q, [%d, %d]), x)", rnn.Slots(l)[0].Name, l.Vocabulary, l.Size)
}

func denseCode(l *rnn.Dense) string {
	bias := ""
	if len(l.Bias) == 0 {
		bias = ", use_bias=False"
	}
	return fmt.Sprintf("x = tf.layers.dense(x, %d%s, name=%q)", l.Output, bias, l.Name)
}

func cellCode(c *rnn.Cell) string {
	class, arguments := "tf.nn.rnn_cell.LSTMCell", []string{fmt.Sprint(c.Hidden)}
	add := func(needed bool, format string, value any) {
		if needed {
			arguments = append(arguments, fmt.Sprintf(format, value))
		}
	}
	add(c.HasPeepholes(), "use_peepholes=%s", "True")
	add(c.CellClip != 0, "cell_clip=%v", c.CellClip)
	add(len(c.Projection) > 0, "num_proj=%d", c.Output)
	add(c.ProjectionClip != 0, "proj_clip=%v", c.ProjectionClip)
	add(!c.Activations.Standard(), "activation=%s", functions[c.Activations.Resolved().Output.Function])
	switch name := base(c.Name); name {
	case basicCell:
		class = "tf.nn.rnn_cell.BasicLSTMCell"
	case cudnnCell:
		class = "tf.contrib.cudnn_rnn.CudnnCompatibleLSTMCell"
	default:
		add(name != fullCell, "name=%q", name)
	}
	return class + "(" + strings.Join(arguments, ", ") + ")"
}

func cudnnCode(g rnn.Geometry, scope string) string {
	direction := ""
	if g.Bidirectional {
		direction = `, direction="bidirectional"`
	}
	return fmt.Sprintf("x, _ = tf.contrib.cudnn_rnn.CudnnLSTM(%d, %d%s, name=%q)(x, sequence_lengths=lengths, time_major=False, training=False)",
		g.Layers, g.Hidden, direction, scope)
}

var functions = map[rnn.Function]string{
	rnn.Sigmoid: "tf.sigmoid", rnn.Tanh: "tf.tanh", rnn.ReLU: "tf.nn.relu", rnn.Linear: "tf.identity",
	rnn.Softmax: "tf.nn.softmax", rnn.LogSoftmax: "tf.nn.log_softmax", rnn.SELU: "tf.nn.selu",
	rnn.Softplus: "tf.nn.softplus", rnn.Softsign: "tf.nn.softsign", rnn.SiLU: "tf.nn.swish",
}

func activationCode(a rnn.Activation) string {
	switch a.Function {
	case rnn.HardSigmoid:
		return fmt.Sprintf("x = tf.clip_by_value(%v * x + %v, 0, 1)", a.Alpha, a.Beta)
	case rnn.LeakyReLU:
		return fmt.Sprintf("x = tf.nn.leaky_relu(x, %v)", a.Alpha)
	case rnn.ELU:
		return fmt.Sprintf("x = tf.keras.activations.elu(x, %v)", a.Alpha)
	default:
		return fmt.Sprintf("x = %s(x)", functions[a.Function])
	}
}

var merges = map[rnn.MergeMode]string{rnn.Sum: "%s + %s", rnn.Product: "%s * %s", rnn.Average: "(%s + %s) / 2"}

func weightlessCode(layer, below rnn.Layer) string {
	const lastStep = "tf.gather_nd(x, tf.stack([tf.range(tf.size(lengths)), lengths - 1], 1))"
	switch l := layer.(type) {
	case *rnn.Activate:
		return activationCode(l.Activation)
	case *rnn.Reverse:
		return "x = tf.reverse_sequence(x, lengths, seq_axis=1)"
	case *rnn.Repeat:
		return fmt.Sprintf("x, lengths = tf.tile(x[:, None], [1, %[1]d, 1]), tf.fill(tf.shape(lengths), %[1]d)", l.Steps)
	case *rnn.Merge:
		return "x = " + fmt.Sprintf(merges[l.Mode], fmt.Sprintf("x[..., :%d]", l.Size), fmt.Sprintf("x[..., %d:]", l.Size))
	case *rnn.Final:
		if lstm, ok := below.(*rnn.LSTM); ok && len(lstm.Cells) == 2 {
			return fmt.Sprintf("x = tf.concat([%s[:, :%[2]d], x[:, 0, %[2]d:]], 1)", lastStep, l.Size/2)
		}
	}
	return "x = " + lastStep
}
