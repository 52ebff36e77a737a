package torch

import (
	"fmt"
	"strings"

	"github.com/lstmrt/lstmrt/saveable/chain"
)

// matrices lists what may be an nn.Embedding or an nn.Linear.
func (w *weights) matrices() []chain.Matrix {
	var all []chain.Matrix
	for _, t := range w.listed {
		prefix := parent(t.name)
		if len(t.shape) != 2 || t.name != join(prefix, "weight") {
			continue
		}
		m := chain.Matrix{
			Name: prefix, Aliases: w.locate(prefix, t).aliases(), Kind: chain.Either,
			Weight: t.name, Rows: t.shape[0], Columns: t.shape[1], Transposed: true,
		}
		if bias := w.tensor(join(prefix, "bias")); bias != nil {
			m.Kind, m.Bias = chain.Dense, bias.name
		} else if t.owner.has("in_features") {
			m.Kind = chain.Dense
		} else if t.owner.has("num_embeddings") {
			m.Kind = chain.Embedding
		}
		all = append(all, m)
	}
	return all
}

// readMatrix reads the weight or the bias of a matrix that is to run.
func (w *weights) readMatrix(name string) ([]float32, error) {
	t := w.tensor(name)
	if t == nil {
		return nil, fmt.Errorf("tensor %q is training state, and no weight", name)
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	if prefix := parent(name); name == join(prefix, "weight") {
		if err := w.checkMatrix(prefix, t); err != nil {
			return nil, fmt.Errorf("%q is no plain nn.Linear or nn.Embedding: %w", prefix, err)
		}
	}
	return w.read(name)
}

func (w *weights) checkMatrix(prefix string, weight *tensor) error {
	switch {
	case weight.owner.has("max_norm"):
		return fmt.Errorf("max_norm rescales its rows; apply that to %q, and %s", weight.name, saveStateDict)
	case weight.owner.has("num_embeddings") && weight.owner.has("mode"):
		return fmt.Errorf("it is an EmbeddingBag; run it in PyTorch, and give its output to the LSTM")
	}
	for _, t := range w.withPrefix(prefix + ".") {
		switch name := strings.TrimPrefix(t.name, prefix+"."); {
		case name == "bias":
			if err := w.check(t.name, weight.shape[0]); err != nil {
				return err
			}
		case name == "weight" || strings.Contains(name, ".") && parameterName.MatchString(name): // or a module within it
		default:
			return foreignTensor(t.name)
		}
	}
	return nil
}
