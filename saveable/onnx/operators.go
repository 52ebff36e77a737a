package onnx

import "github.com/lstmrt/lstmrt/rnn"

// An operator says how to evaluate an op, in every opset from firstOpset on.
type operator struct {
	evaluate    func(call) *value
	attributes  []string // any other is refused
	given       givenEffect
	manyOutputs bool
}

var operators map[string]operator

// The table is filled here because the operators refer to it, through their inputs.
func init() {
	op := func(evaluate func(call) *value, given givenEffect, attributes ...string) operator {
		return operator{evaluate: evaluate, given: given, attributes: attributes}
	}
	many := func(o operator) operator {
		o.manyOutputs = true
		return o
	}
	operators = map[string]operator{
		"Constant":        op(call.literal, computes, "value", "value_float", "value_floats", "value_int", "value_ints"),
		"ConstantOfShape": op(call.constantOfShape, computes, "value"),
		"Shape":           op(call.shape, computes, "start", "end"),
		"If":              many(op(call.branch, computes, "then_branch", "else_branch")),
		"Where":           op(call.where, computes),
		"Equal":           op(call.arithmetic, computes),
		"Less":            op(call.arithmetic, computes),
		"Not":             op(call.not, computes),
		"ReduceProd":      op(call.reduceProduct, computes, "axes", "keepdims", "noop_with_empty_axes"),

		"Identity":        op(func(c call) *value { return c.in(0) }, keepsShape),
		"Dropout":         op(call.dropout, computes, "ratio", "seed"),
		"Cast":            op(call.cast, keepsShape, "to", "saturate", "round_mode"),
		"CastLike":        op(call.castLike, keepsShape, "saturate", "round_mode"),
		"Reshape":         op(call.reshape, keepsOrder, "allowzero"),
		"Flatten":         op(call.flatten, keepsOrder, "axis"),
		"Squeeze":         op(call.squeeze, keepsOrder, "axes"),
		"Unsqueeze":       op(call.unsqueeze, keepsOrder, "axes"),
		"Transpose":       op(call.transpose, moves, "perm"),
		"Expand":          op(call.expand, moves),
		"Tile":            op(call.tile, moves),
		"Slice":           op(call.slice, moves, "starts", "ends", "axes"),
		"Gather":          op(call.gather, moves, "axis"),
		"Split":           many(op(call.split, moves, "axis", "split", "num_outputs")),
		"Concat":          op(call.concat, moves, "axis"),
		"ReverseSequence": op(call.reverseSequence, computes, "batch_axis", "time_axis"),
		"TopK":            many(op(call.sortLengths, computes, "axis", "k", "largest", "sorted")),
		"Scatter":         op(call.invertSort, computes, "axis"),
		"ScatterElements": op(call.invertSort, computes, "axis"),

		"LSTM": many(op(call.lstm, computes,
			"hidden_size", "direction", "layout", "clip", "input_forget", "activations", "activation_alpha", "activation_beta")),
		"MatMul":     op(call.matMul, computes),
		"Gemm":       op(call.gemm, computes, "alpha", "beta", "transA", "transB"),
		"Add":        op(call.arithmetic, computes),
		"Sub":        op(call.arithmetic, computes),
		"Mul":        op(call.arithmetic, computes),
		"Div":        op(call.arithmetic, computes),
		"ReduceSum":  op(call.reduce, computes, "axes", "keepdims", "noop_with_empty_axes"),
		"ReduceMean": op(call.reduce, computes, "axes", "keepdims", "noop_with_empty_axes"),
	}
	for name, a := range activations {
		operators[name] = op(call.activate, computes, a.attributes...)
	}
}

// activations gives each op's function, with the op's default constants.
var activations = map[string]struct {
	rnn.Activation
	attributes []string
}{
	"Sigmoid":     {rnn.Activation{Function: rnn.Sigmoid}, nil},
	"Tanh":        {rnn.Activation{Function: rnn.Tanh}, nil},
	"Relu":        {rnn.Activation{Function: rnn.ReLU}, nil},
	"HardSigmoid": {rnn.Activation{Function: rnn.HardSigmoid, Alpha: 0.2, Beta: 0.5}, []string{"alpha", "beta"}},
	"LeakyRelu":   {rnn.Activation{Function: rnn.LeakyReLU, Alpha: 0.01}, []string{"alpha"}},
	"Elu":         {rnn.Activation{Function: rnn.ELU, Alpha: 1}, []string{"alpha"}},
	"Selu":        {rnn.Activation{Function: rnn.SELU}, []string{"alpha", "gamma"}},
	"Softplus":    {rnn.Activation{Function: rnn.Softplus}, nil},
	"Softsign":    {rnn.Activation{Function: rnn.Softsign}, nil},
	"Swish":       {rnn.Activation{Function: rnn.SiLU}, []string{"alpha"}},
	"Softmax":     {rnn.Activation{Function: rnn.Softmax}, []string{"axis"}},
	"LogSoftmax":  {rnn.Activation{Function: rnn.LogSoftmax}, []string{"axis"}},
}
