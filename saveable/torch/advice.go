package torch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// advice says how to use the export, given the Python that reads its file.
func (e *export) advice(load string) []string {
	names := map[rnn.Layer]string{}
	for _, s := range e.steps {
		names[s.layer] = s.name
		for _, l := range s.stack {
			names[l] = s.name
		}
	}
	advice := []string{
		"The file holds weights alone. In PyTorch, load it into your own module, or into this one:\n\n" + e.class() +
			"\nmodel = Model()\nmodel.load_state_dict(" + load + ")\n",
		"lstmrt opens it with " + chain.Flags(e.net, func(l rnn.Layer) string { return names[l] }),
	}
	if slices.ContainsFunc(e.net.LSTMs(), func(l *rnn.LSTM) bool { return l.Separate }) {
		advice = append(advice, "The two directions are separate stacks, so half of each upper weight_ih is zero. Training in PyTorch would connect them.")
	}
	return advice
}

// class is the source of a module that computes the network on a batch of full-length sequences.
func (e *export) class() string {
	base, superArguments := "nn.Module", ""
	var modules []step
	var forward []string
	var below step
	for _, s := range e.steps {
		class, arguments := s.constructor()
		if forward, below = append(forward, s.forward(below)...), s; class != "" && s.name == "" {
			base, superArguments = class, arguments
		} else if class != "" {
			modules = append(modules, s)
		}
	}
	constructor := append([]string{"super().__init__(" + superArguments + ")"}, registrations(modules)...)
	const indent = "\n        "
	return fmt.Sprintf("import torch\nfrom torch import nn\n\nclass Model(%s):\n    def __init__(self):%s\n\n    def forward(self, x):%s\n", base,
		indent+strings.Join(constructor, indent), indent+strings.Join(forward, indent)+indent+"return x")
}

// registrations adds the modules, each after those that hold it.
func registrations(modules []step) []string {
	slices.SortStableFunc(modules, func(a, b step) int { return strings.Count(a.name, ".") - strings.Count(b.name, ".") })
	var lines []string
	added := map[string]bool{"": true}
	var add func(name, module string)
	add = func(name, module string) {
		holder := parent(name)
		if !added[holder] {
			add(holder, "nn.Module()")
		}
		if added[name] = true; isAttribute(name) {
			lines = append(lines, fmt.Sprintf("self.%s = %s", name, module))
		} else {
			lines = append(lines, fmt.Sprintf("%s.add_module(%q, %s)", reference(holder), name[strings.LastIndex(name, ".")+1:], module))
		}
	}
	for _, s := range modules {
		class, arguments := s.constructor()
		add(s.name, class+"("+arguments+")")
	}
	return lines
}

var (
	identifiers = regexp.MustCompile(`^[A-Za-z]\w*(\.[A-Za-z]\w*)*$`)
	keyword     = regexp.MustCompile(`\b(False|None|True|and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|` +
		`for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b`)
)

func isAttribute(name string) bool {
	return identifiers.MatchString(name) && !keyword.MatchString(name)
}

func reference(name string) string {
	if name == "" || isAttribute(name) {
		return join("self", name)
	}
	return fmt.Sprintf("self.get_submodule(%q)", name)
}

// constructor returns no class for a layer without weights.
func (s step) constructor() (class, arguments string) {
	option := func(text string, needed bool) {
		if needed {
			arguments += ", " + text
		}
	}
	switch l := s.layer.(type) {
	case *rnn.Embedding:
		return "nn.Embedding", fmt.Sprintf("%d, %d", l.Vocabulary, l.Size)
	case *rnn.Dense:
		class, arguments = "nn.Linear", fmt.Sprintf("%d, %d", l.Input, l.Output)
		option("bias=False", len(l.Bias) == 0)
	case *rnn.LSTM:
		g := s.geometry()
		class, arguments = "nn.LSTM", fmt.Sprintf("%d, %d", g.Input, g.Hidden)
		if s.isCell() {
			class = "nn.LSTMCell"
		}
		option(fmt.Sprint("num_layers=", g.Layers), g.Layers > 1)
		option("bias=False", !s.hasBias())
		option("batch_first=True", !s.isCell())
		option("bidirectional=True", g.Bidirectional)
		option(fmt.Sprint("proj_size=", g.Projection), g.Projection > 0)
	}
	return class, arguments
}

// forward is the lines that apply the step to x. An LSTM leaves its final state in h.
func (s step) forward(below step) []string {
	const unmasked = `, "nn.LSTM cannot skip masked steps; take them out of each sequence first"`
	call := reference(s.name)
	if s.name == "" {
		call = "super().forward"
	}
	var value string
	switch l := s.layer.(type) {
	case *rnn.LSTM:
		if s.isCell() {
			return []string{"state, steps = None, []", "for step in x.unbind(1):", "    state = " + call + "(step, state)", "    steps.append(state[0])",
				"x, h = torch.stack(steps, 1), state[0][None]"}
		}
		return []string{"x, (h, c) = " + call + "(x)"}
	case *rnn.Masking:
		return []string{fmt.Sprintf("assert (x != %v).any(-1).all()%s", l.Value, unmasked)}
	case *rnn.Embedding:
		if value = call + "(x)"; l.MaskZero {
			return []string{"assert (x != 0).all()" + unmasked, "x = " + value}
		}
	case *rnn.Dense:
		value = call + "(x)"
	case *rnn.Last:
		value = "x[:, -1]"
	case *rnn.Final:
		if value = "h[-1]"; below.geometry().Bidirectional {
			value = "torch.cat([h[-2], h[-1]], -1)"
		}
	case *rnn.Repeat:
		value = fmt.Sprintf("x[:, None].repeat(1, %d, 1)", l.Steps)
	case *rnn.Reverse:
		value = "x.flip(1)"
	case *rnn.Merge:
		value = fmt.Sprintf(merges[l.Mode], l.Size)
	case *rnn.Activate:
		value = strings.NewReplacer("ALPHA", fmt.Sprint(l.Activation.Alpha), "BETA", fmt.Sprint(l.Activation.Beta)).Replace(activations[l.Activation.Function])
	}
	return []string{"x = " + value}
}

var merges = map[rnn.MergeMode]string{
	rnn.Sum:     "x[..., :%[1]d] + x[..., %[1]d:]",
	rnn.Product: "x[..., :%[1]d] * x[..., %[1]d:]",
	rnn.Average: "(x[..., :%[1]d] + x[..., %[1]d:]) / 2",
}

var activations = map[rnn.Function]string{
	rnn.Linear: "x", rnn.Sigmoid: "x.sigmoid()", rnn.Tanh: "x.tanh()", rnn.ReLU: "x.relu()",
	rnn.HardSigmoid: "(ALPHA * x + BETA).clamp(0, 1)", rnn.Softmax: "x.softmax(-1)", rnn.LogSoftmax: "x.log_softmax(-1)",
	rnn.LeakyReLU: "nn.functional.leaky_relu(x, ALPHA)", rnn.ELU: "nn.functional.elu(x, ALPHA)", rnn.SELU: "nn.functional.selu(x)",
	rnn.Softplus: "nn.functional.softplus(x)", rnn.Softsign: "nn.functional.softsign(x)", rnn.SiLU: "nn.functional.silu(x)",
}
