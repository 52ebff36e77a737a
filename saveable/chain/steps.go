package chain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
)

const stepNames = "embedding:NAME, lstm, lstm:NAME, dense:NAME, dense:W+B, last, final, repeat:N, reverse, " +
	"merge:sum, merge:product, merge:average, masking:VALUE, mask-zero, masked:zero, masked:hold, " +
	"relu, tanh, sigmoid, softmax, log-softmax, linear, keras2-hard-sigmoid, keras3-hard-sigmoid, " +
	"hard-sigmoid:ALPHA:BETA, leaky-relu:ALPHA, elu, elu:ALPHA, selu, softplus, softsign and silu"

// escapedComma is a comma within a name.
const escapedComma = `\,`

func splitSteps(chain string) []string {
	var steps []string
	for _, piece := range strings.Split(chain, ",") {
		if last := len(steps) - 1; last >= 0 && strings.HasSuffix(steps[last], `\`) {
			steps[last] = strings.TrimSuffix(steps[last], `\`) + "," + piece
		} else {
			steps = append(steps, piece)
		}
	}
	return steps
}

func joinSteps(steps []string) string {
	var escaped []string
	for _, step := range steps {
		escaped = append(escaped, strings.ReplaceAll(step, ",", escapedComma))
	}
	return strings.Join(escaped, ",")
}

// Named lists the names that --layer and --chain give to a kind of step: "lstm", "dense" or "embedding".
func (o Options) Named(kind string) []string {
	var names []string
	if kind == "lstm" && o.Layer != "" {
		names = append(names, o.Layer)
	}
	for _, step := range splitSteps(o.Chain) {
		if stepKind, name := parseStep(step); stepKind == kind && name != "" {
			names = append(names, name)
		}
	}
	return names
}

func parseStep(step string) (kind, argument string) {
	kind, argument, _ = strings.Cut(step, ":")
	return strings.TrimSpace(kind), strings.TrimSpace(argument)
}

// A builder turns steps into a plan.
type builder struct {
	plan
	file *File
	opts Options

	sizedBy string // the last step that set the number of features, or "" if none has
	size    int
	// unsized are the layers at the bottom whose size only a later step shows, each
	// as a function of its output size.
	unsized []func(size int) rnn.Layer
	vector  string // the step that left a single vector, or "" if there is a sequence
	masked  bool
	scoped  []scoped
}

func (f *File) chained(opts Options) (*plan, error) {
	b := &builder{plan: plan{used: map[string]bool{}}, file: f, opts: opts}
	for _, step := range splitSteps(opts.Chain) {
		if err := b.add(strings.TrimSpace(step)); err != nil {
			return nil, err
		}
	}
	if len(b.parts) == 0 {
		return nil, b.refuse(errors.New("--chain has no lstm step"))
	}
	for _, s := range b.scoped {
		if left, ok := f.leftIn(s, func(tensor string) bool { return b.used[tensor] }); ok {
			b.incomplete = fmt.Errorf("%q also holds %q, which the --chain leaves out; if that is meant, give the matrix's own name, %s, and if it is the bias, give dense:W+B",
				s.given, left, wording.Quote(s.Weight))
			break
		}
	}
	return &b.plan, nil
}

// refuse adds the flags that would work.
func (b *builder) refuse(why error) error {
	return fmt.Errorf("%w%s", why, b.file.offers(b.file.Parts, b.opts))
}

func (b *builder) add(step string) error {
	kind, argument := parseStep(step)
	err := b.checkPlace(kind)
	switch {
	case err != nil:
	case kind == "lstm":
		return b.addLSTM(step, argument)
	case kind == "embedding" || kind == "dense":
		err = b.addMatrix(step, kind, argument)
	case step == "mask-zero":
		b.top().(*rnn.Embedding).MaskZero, b.masked = true, true
	case kind == "masked" && (argument == "zero" || argument == "hold"):
		b.top().(*rnn.LSTM).ZeroMasked = argument == "zero"
	default:
		err = b.addWeightless(step, kind, argument)
	}
	if err != nil {
		return b.refuse(fmt.Errorf("the --chain step %q %w", step, err))
	}
	return nil
}

// checkPlace checks that a kind of step can follow the ones so far.
func (b *builder) checkPlace(kind string) error {
	_, onEmbedding := b.top().(*rnn.Embedding)
	_, onLSTM := b.top().(*rnn.LSTM)
	switch {
	case kind == "embedding" && len(b.layers)+len(b.unsized) > 0:
		return errors.New("takes token ids, so it must come first")
	case kind == "mask-zero" && !onEmbedding:
		return errors.New("must follow an embedding step directly")
	case (kind == "final" || kind == "masked") && !onLSTM:
		return errors.New("must follow an lstm step directly")
	case kind == "repeat" && b.vector == "":
		return errors.New("needs a single vector; put last or final before it")
	case b.vector != "" && slices.Contains([]string{"lstm", "last", "reverse", "masking"}, kind):
		return fmt.Errorf("needs a sequence, but %q left a single vector; move that step, or add repeat:N", b.vector)
	}
	return nil
}

// connect checks that a step with weights can read what is below it.
func (b *builder) connect(step string, input, output int) error {
	if b.sizedBy != "" && b.size != input {
		return fmt.Errorf("takes %d features, but %q, before it, gives %d", input, b.sizedBy, b.size)
	}
	for _, layer := range slices.Backward(b.unsized) {
		b.layers = slices.Insert(b.layers, 0, layer(input))
		input = b.layers[0].InputSize()
	}
	b.sizedBy, b.size, b.unsized = step, output, nil
	return nil
}

func (b *builder) addLSTM(step, name string) (err error) {
	parts := lstms(b.file.Parts)
	if strings.Contains(step, ":") {
		if parts, err = b.file.named(name, b.opts); err != nil {
			return err
		}
	} else if len(parts) > 1 {
		return b.refuse(fmt.Errorf("the --chain step lstm needs a name, because the file holds %s", describe(parts)))
	}
	for _, p := range parts {
		if p.Err != nil {
			return p.Err
		}
		if slices.ContainsFunc(p.Tensors, func(name string) bool { return b.used[name] }) {
			return fmt.Errorf("--chain has the weights of %q twice; name each LSTM once", p.Name)
		}
		mismatch := b.connect(step, p.Layers.InputSize(), p.Layers.OutputSize())
		if err := b.addPart(p); err != nil {
			return err
		}
		if mismatch != nil {
			return b.refuse(fmt.Errorf("the --chain step %q %w", step, mismatch))
		}
		// Masks are Keras's, whose Bidirectional gives zeros where a plain LSTM holds its output.
		for _, l := range p.Layers {
			l.ZeroMasked = b.masked && len(l.Cells) == 2
		}
	}
	return nil
}

func (b *builder) addMatrix(step, kind, name string) error {
	m, err := b.file.denseMatrix(name)
	build := b.file.dense
	if kind == "embedding" {
		m, err = b.file.matrix(name, Embedding)
		build = b.file.embedding
	}
	if err != nil {
		return fmt.Errorf("cannot run: %w", err)
	}
	layer, load := build(m)
	if err := b.connect(step, layer.InputSize(), layer.OutputSize()); err != nil {
		return err
	}
	b.layers, b.loads = append(b.layers, layer), append(b.loads, load)
	for _, tensor := range m.tensors() {
		b.used[tensor] = true
	}
	if len(b.file.matrices(name)) > 0 { // and not W+B
		b.scoped = append(b.scoped, scoped{m, name})
	}
	return nil
}

func (b *builder) addWeightless(step, kind, argument string) error {
	layer, err := weightless(kind, argument)
	if err != nil {
		return err
	}
	switch kind {
	case "last", "final":
		b.vector, b.masked = step, false
	case "repeat":
		b.vector = ""
	case "masking":
		b.masked = true
	case "merge":
		if b.size%2 != 0 {
			return fmt.Errorf("combines two halves, but %q, before it, gives %d features", b.sizedBy, b.size)
		}
		if b.size /= 2; b.sizedBy != "" {
			b.sizedBy = step
		}
	}
	if b.sizedBy == "" {
		b.unsized = append(b.unsized, layer)
	} else {
		b.layers = append(b.layers, layer(b.size))
	}
	return nil
}

// mergeModes has Keras's names too.
var mergeModes = map[string]rnn.MergeMode{"sum": rnn.Sum, "product": rnn.Product, "mul": rnn.Product, "average": rnn.Average, "ave": rnn.Average}

// weightless parses a step that has no weights into a function from its output size to its layer.
func weightless(kind, argument string) (func(size int) rnn.Layer, error) {
	switch {
	case kind == "last" && argument == "":
		return func(size int) rnn.Layer { return &rnn.Last{Size: size} }, nil
	case kind == "final" && argument == "":
		return func(size int) rnn.Layer { return &rnn.Final{Size: size} }, nil
	case kind == "reverse" && argument == "":
		return func(size int) rnn.Layer { return &rnn.Reverse{Size: size} }, nil
	case kind == "merge" && mergeModes[argument] != "":
		return func(size int) rnn.Layer { return &rnn.Merge{Size: size, Mode: mergeModes[argument]} }, nil
	case kind == "repeat":
		steps, err := strconv.Atoi(argument)
		if err != nil || steps < 1 {
			return nil, errors.New("needs a number of steps, as in repeat:10")
		}
		return func(size int) rnn.Layer { return &rnn.Repeat{Size: size, Steps: steps} }, nil
	case kind == "masking":
		value, ok := numbers(cmp.Or(argument, "0"), 1)
		if !ok {
			return nil, errors.New("needs the value that marks a masked step, as in masking:-1")
		}
		return func(size int) rnn.Layer { return &rnn.Masking{Size: size, Value: value[0]} }, nil
	}
	a, ok := activation(kind, argument)
	if !ok {
		return nil, errors.New("is unknown; the steps are " + stepNames)
	}
	return func(size int) rnn.Layer { return &rnn.Activate{Size: size, Activation: a} }, nil
}

func activation(kind, argument string) (rnn.Activation, bool) {
	a := rnn.Activation{Function: rnn.Function(kind)}
	switch a.Function {
	case rnn.Softmax, rnn.LogSoftmax, rnn.SELU, rnn.Softplus, rnn.Softsign, rnn.SiLU:
		return a, argument == ""
	case rnn.ELU: // every framework's alpha is 1, while they disagree on the other two
		argument = cmp.Or(argument, "1")
		fallthrough
	case rnn.LeakyReLU:
		constants, ok := numbers(argument, 1)
		a.Alpha = constants[0]
		return a, ok
	case rnn.HardSigmoid:
		constants, ok := numbers(argument, 2)
		a.Alpha, a.Beta = constants[0], constants[1]
		return a, ok
	}
	a, err := rnn.ParseActivation(kind)
	return a, err == nil && argument == ""
}

// numbers parses n numbers that have colons between them.
func numbers(text string, n int) ([]float32, bool) {
	values, fields := make([]float32, n), strings.Split(text, ":")
	if len(fields) != n {
		return values, false
	}
	for i, field := range fields {
		v, err := strconv.ParseFloat(strings.TrimSpace(field), 32)
		if values[i] = float32(v); err != nil {
			return values, false
		}
	}
	return values, true
}
