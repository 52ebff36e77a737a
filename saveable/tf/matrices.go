package tf

import (
	"slices"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// matrices lists the embeddings and dense layers among the weights that no cell has.
func (r *reader) matrices() []chain.Matrix {
	inCell := map[string]bool{}
	for _, d := range r.drafts {
		for _, name := range d.Tensors {
			inCell[name] = true
		}
	}
	loose := slices.DeleteFunc(slices.Clone(r.weights), func(t *bundle.Tensor) bool { return inCell[t.Name] || !t.IsFloat() })
	byScope := map[string]weights{}
	for _, t := range loose {
		byScope[parent(t.Name)] = append(byScope[parent(t.Name)], t)
	}
	var matrices []chain.Matrix
	for _, t := range loose {
		if len(t.Shape) == 2 {
			matrices = append(matrices, r.matrix(t, byScope[parent(t.Name)]))
		}
	}
	// A bias may have the shape of a single row.
	biases := map[string]bool{}
	for _, m := range matrices {
		biases[m.Bias] = true
	}
	return slices.DeleteFunc(matrices, func(m chain.Matrix) bool { return biases[m.Weight] })
}

// matrix describes t as a layer named after its scope if that holds nothing more, and
// otherwise as a loose variable.
func (r *reader) matrix(t *bundle.Tensor, siblings weights) chain.Matrix {
	m := chain.Matrix{Name: t.Name, Kind: chain.Either, Weight: t.Name, Rows: t.Shape[0], Columns: t.Shape[1]}
	output := m.Columns
	if m.Transposed = r.meta.transposed[t.Name]; m.Transposed {
		output = m.Rows
	}
	scope := parent(t.Name)
	bias := siblings.get(join(scope, "bias"))
	if base(t.Name) != "kernel" {
		if bias = nil; len(siblings) == 2 {
			bias = siblings[1-slices.Index(siblings, t)]
		}
	}
	switch {
	case scope == "":
	case base(t.Name) == "embeddings":
		m.Name, m.Kind = scope, chain.Embedding
	case bias != nil && (slices.Equal(bias.Shape, []int{output}) || m.Rows > 1 && slices.Equal(bias.Shape, []int{1, output})):
		m.Name, m.Kind, m.Bias = scope, chain.Dense, bias.Name
	case base(t.Name) == "kernel" && bias == nil:
		m.Name, m.Kind = scope, chain.Dense
	}
	return m
}
