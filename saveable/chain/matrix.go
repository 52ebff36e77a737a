package chain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// A Matrix is an embedding or a dense layer in a [File].
type Matrix struct {
	Name    string   // as a --chain step takes it; so it does Weight
	Aliases []string // any other names that it takes
	Kind    Kind
	// Weight and Bias name its tensors. Bias is empty if the file shows none.
	Weight, Bias string
	// Rows and Columns are the shape of Weight, which for an embedding is [vocabulary, features].
	Rows, Columns int
	// Transposed says that a dense layer is stored [out, in], as in PyTorch, and not [in, out].
	Transposed bool
}

// A Kind says what a [Matrix] is.
type Kind string

// The kinds of a [Matrix].
const (
	Embedding Kind = "an embedding"
	Dense     Kind = "a dense layer"
	Either    Kind = "a matrix" // the file does not show which
)

func (m Matrix) describe() string {
	return fmt.Sprintf("%s %q [%d %d]", m.Kind, m.Name, m.Rows, m.Columns)
}

func (m Matrix) tensors() []string {
	if m.Bias == "" {
		return []string{m.Weight}
	}
	return []string{m.Weight, m.Bias}
}

// sizes are those of the matrix as a dense layer.
func (m Matrix) sizes() (input, output int) {
	if m.Transposed {
		return m.Columns, m.Rows
	}
	return m.Rows, m.Columns
}

// bare drops what TensorFlow prints after a variable's or a scope's name.
func bare(name string) string { return strings.TrimSuffix(strings.TrimSuffix(name, ":0"), "/") }

// matrices returns those that a name stands for: the ones that have it, or else those below it.
func (f *File) matrices(name string) []Matrix {
	for _, matches := range []func(Matrix) bool{
		func(m Matrix) bool { return m.Name == name },
		func(m Matrix) bool {
			return m.Name == bare(name) || bare(m.Weight) == bare(name) || slices.Contains(m.Aliases, name)
		},
		func(m Matrix) bool {
			return slices.ContainsFunc(m.Aliases, func(alias string) bool { return below(alias, name) }) || below(m.Name, bare(name))
		},
	} {
		if found := slices.DeleteFunc(slices.Clone(f.Matrices), func(m Matrix) bool { return !matches(m) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func below(name, scope string) bool {
	return strings.HasPrefix(name, scope+".") || strings.HasPrefix(name, scope+"/")
}

// matrix returns the one matrix of a kind that a name stands for.
func (f *File) matrix(name string, kind Kind) (Matrix, error) {
	found := f.matrices(name)
	fit := slices.DeleteFunc(slices.Clone(found), func(m Matrix) bool { return m.Kind != kind && m.Kind != Either })
	switch {
	case len(fit) == 1:
		return fit[0], nil
	case len(found) == 0:
		return Matrix{}, fmt.Errorf("%s is not among the weights by the name %q; the file holds %s", kind, name, f.contents())
	}
	return Matrix{}, fmt.Errorf("it needs the name of %s, but %q stands for %s", kind, name, describeMatrices(found))
}

// A scoped is a matrix with the name that a step gave it, which may be that of a scope.
type scoped struct {
	Matrix
	given string
}

// leftIn returns a tensor that belongs to the named layer, by its scope, and does not run: a
// normalization, an adapter, or a bias that the reader could not pair with the matrix.
func (f *File) leftIn(s scoped, runs func(tensor string) bool) (string, bool) {
	if bare(s.given) == bare(s.Weight) {
		return "", false
	}
	// The name may be an alias of the matrix, or of a scope around it.
	scope := s.Name
	for _, alias := range append(slices.Clip(s.Aliases), s.Name) {
		if below(alias, bare(s.given)) {
			scope = strings.TrimSuffix(s.Name, alias[len(bare(s.given)):])
		}
	}
	_, output := s.sizes()
	for _, t := range f.under(scope) {
		// A lone number is training state, unless it could be the missing bias.
		mayBeBias := len(t.Shape) == 0 && s.Bias == "" && s.Kind == Either && output == 1
		if (t.Role != rnn.Optimizer || mayBeBias) && !runs(t.Name) {
			return t.Name, true
		}
	}
	return "", false
}

func describeMatrices(matrices []Matrix) string {
	var items []string
	for _, m := range matrices {
		items = append(items, m.describe())
	}
	return wording.List(items, ", ")
}

// denseMatrix takes NAME or W+B.
func (f *File) denseMatrix(name string) (Matrix, error) {
	weight, bias, loose := strings.Cut(name, "+")
	if !loose || len(f.matrices(name)) > 0 {
		return f.matrix(name, Dense)
	}
	m, err := f.matrix(strings.TrimSpace(weight), Dense)
	if err != nil {
		return m, err
	}
	bias = strings.TrimSpace(bias)
	i := slices.IndexFunc(f.Tensors, func(t rnn.Tensor) bool { return bare(t.Name) == bare(bias) })
	if i < 0 {
		return m, fmt.Errorf("no tensor is named %q; the file holds %s", bias, f.contents())
	}
	if _, output := m.sizes(); !isBias(f.Tensors[i], output) {
		return m, fmt.Errorf("the bias %q has the shape %v, but %s needs [%d]", bias, f.Tensors[i].Shape, m.describe(), output)
	}
	m.Bias = f.Tensors[i].Name
	return m, nil
}

// isBias allows the single row, or the lone number, that broadcasting lets people write.
func isBias(t rnn.Tensor, size int) bool {
	return slices.Equal(t.Shape, []int{size}) || slices.Equal(t.Shape, []int{1, size}) || size == 1 && len(t.Shape) == 0
}

// embedding returns the layer, and the function that loads its weights.
func (f *File) embedding(m Matrix) (rnn.Layer, func() error) {
	l := &rnn.Embedding{Name: m.Name, Vocabulary: m.Rows, Size: m.Columns}
	return l, func() (err error) {
		l.Table, err = f.Read(m.Weight)
		return err
	}
}

// dense returns the layer, and the function that loads its weights.
func (f *File) dense(m Matrix) (rnn.Layer, func() error) {
	l := &rnn.Dense{Name: cmp.Or(m.Name, "dense")}
	l.Input, l.Output = m.sizes()
	return l, func() (err error) {
		if l.Kernel, err = f.Read(m.Weight); err != nil {
			return err
		}
		if stored := l.Kernel; m.Transposed && m.Rows > 0 {
			l.Kernel = make([]float32, len(stored))
			saveable.Transpose(l.Kernel, stored, m.Rows)
		}
		if m.Bias != "" {
			l.Bias, err = f.Read(m.Bias)
		}
		return err
	}
}
