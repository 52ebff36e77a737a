package tf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// OpaqueFormat is the name of the format that [SaveOpaque] writes.
const OpaqueFormat = "tf-opaque"

// Save writes the checkpoint that tf.train.Saver restores on a CPU, into cells with
// their default forget bias. It holds no graph, so the advice has the Python code that
// builds one, and the flags that load it here. A checkpoint at the prefix is replaced.
func Save(prefix string, net *rnn.Network) (advice []string, err error) {
	return save(prefix, net, (*export).addCells)
}

// SaveOpaque is [Save] for a GPU's CudnnLSTM. As TensorFlow does, it writes each
// opaque_kernel and its canonical form too, because a default Saver restores both.
func SaveOpaque(prefix string, net *rnn.Network) (advice []string, err error) {
	return save(prefix, net, (*export).addOpaque)
}

// An export is a network on its way to a checkpoint.
type export struct {
	variables []array.Named
	code      []string             // the Python lines that compute x from x
	names     map[rnn.Layer]string // as --chain takes them
	scopes    map[string]bool      // those taken, true for a stack's
	flagged   rnn.Stack            // the cells whose settings only flags can give
}

// A stackAdder exports as many layers from the bottom of a stack as one call in Python runs.
type stackAdder func(*export, rnn.Stack) (layers int, err error)

func save(prefix string, net *rnn.Network, addStack stackAdder) ([]string, error) {
	e := &export{names: map[rnn.Layer]string{}, scopes: map[string]bool{}}
	err := cmp.Or(net.Validate(), checkPrefix(prefix))
	if err == nil {
		err = e.add(net, addStack)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %q: %w", prefix, err)
	}
	if err := bundle.Save(prefix, e.variables); err != nil {
		return nil, err
	}
	// A file with the prefix's own name would be opened in place of the checkpoint.
	if err := os.Remove(prefix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return e.advice(prefix, net), nil
}

func checkPrefix(prefix string) error {
	info, err := os.Stat(prefix)
	if _, name := filepath.Split(prefix); name == "" || err == nil && !info.Mode().IsRegular() || memberSuffix.MatchString(name) {
		return errors.New("a checkpoint is several files; give the prefix that they share, such as model.ckpt")
	}
	return nil
}

func (e *export) add(net *rnn.Network, addStack stackAdder) error {
	for i := 0; i < len(net.Layers); {
		layers, err := 1, error(nil)
		switch l := net.Layers[i].(type) {
		case *rnn.LSTM:
			layers, err = addStack(e, stackAt(net.Layers[i:]))
		case *rnn.Masking:
			err = maskRefused("a masking layer")
		case *rnn.Embedding:
			if e.addEmbedding(l); l.MaskZero {
				err = maskRefused(fmt.Sprintf("the embedding %q, with mask-zero,", l.Name))
			}
		case *rnn.Dense:
			e.addDense(l)
		default:
			e.code = append(e.code, weightlessCode(l, net.Layers[max(i-1, 0)]))
		}
		if err != nil {
			return err
		}
		i += layers
	}
	return nil
}

func maskRefused(layer string) error {
	return fmt.Errorf("%s masks steps at any position, which TensorFlow 1's RNNs cannot; export to keras, or leave the mask out with --chain", layer)
}

// stackAt returns the LSTMs at the bottom of some layers that share their name and directions.
func stackAt(layers []rnn.Layer) rnn.Stack {
	var stack rnn.Stack
	for _, layer := range layers {
		l, ok := layer.(*rnn.LSTM)
		if !ok || len(stack) > 0 && (l.Name != stack[0].Name || len(l.Cells) != len(stack[0].Cells)) {
			break
		}
		stack = append(stack, l)
	}
	return stack
}

func (e *export) addVariable(name string, values []float32, shape ...int) {
	if len(values) > 0 {
		e.variables = append(e.variables, array.Named{Name: name, Array: array.Array{Shape: shape, Floats: values}})
	}
}

func (e *export) addSlots(slots []rnn.Slot) {
	for _, s := range slots {
		e.addVariable(s.Name, *s.Values, s.Shape...)
	}
}

func (e *export) addEmbedding(l *rnn.Embedding) {
	renamed := *l
	renamed.Name = e.claim(l.Name, "embedding", false)
	e.names[l], e.code = renamed.Name, append(e.code, embeddingCode(&renamed))
	e.addSlots(rnn.Slots(&renamed))
}

func (e *export) addDense(l *rnn.Dense) {
	renamed := *l
	renamed.Name = e.claim(l.Name, "dense", false)
	e.names[l], e.code = renamed.Name, append(e.code, denseCode(&renamed))
	e.addSlots(rnn.Slots(&renamed))
}

var notInScope = regexp.MustCompile(`[^A-Za-z0-9_.\-/]`)

// validScope changes a name as little as TensorFlow's rules for op names allow.
func validScope(name string) string {
	parts := strings.FieldsFunc(notInScope.ReplaceAllString(name, "_"), func(r rune) bool { return r == '/' })
	return strings.TrimLeft(strings.Join(parts, "/"), "_-/")
}

// claim returns a free scope for a layer. Nothing else may lie within a stack's scope.
func (e *export) claim(name, fallback string, isStack bool) string {
	scope := cmp.Or(validScope(name), fallback)
	flat := strings.ReplaceAll(scope, "/", "_")
	for n := 1; e.taken(scope, isStack); n++ {
		scope = fmt.Sprintf("%s_%d", flat, n)
	}
	e.scopes[scope] = isStack
	return scope
}

func (e *export) taken(scope string, isStack bool) bool {
	for other, otherIsStack := range e.scopes {
		if other == scope || isStack && otherIsStack && (within(scope, other) || within(other, scope)) {
			return true
		}
	}
	return false
}

func (e *export) advice(prefix string, net *rnn.Network) []string {
	advice := []string{
		"The checkpoint holds no graph. In TensorFlow 1.14, with a batch-major x and int32 lengths, build this one and restore it with tf.train.Saver():\n  " +
			strings.Join(e.code, "\n  "),
	}
	switch flags, err := e.flags(net); {
	case err != nil:
		advice = append(advice, fmt.Sprintf("lstmrt cannot load the same model from it: %v. Keep a .lstm file for that.", err))
	case flags != "":
		advice = append(advice, "lstmrt loads it with:\n  "+flags)
	}
	dir, name := path.Split(filepath.ToSlash(prefix))
	if named := latest(hostfs.FS{}, dir); len(named) > 0 && !slices.Contains(named, name) {
		advice = append(advice, fmt.Sprintf("%q still names %q as the latest checkpoint, so give this one by its prefix.", dir+stateFile, path.Base(named[0])))
	}
	return advice
}

func (e *export) flags(net *rnn.Network) (string, error) {
	var flags []string
	if len(e.code) > 1 {
		flags = append(flags, chain.Flags(net, func(l rnn.Layer) string { return e.names[l] }))
	}
	if len(e.flagged) > 0 {
		settings, err := chain.CellFlags(e.flagged.Network())
		if err != nil {
			return "", err
		}
		flags = append(flags, settings)
	}
	return strings.Join(flags, " "), nil
}
