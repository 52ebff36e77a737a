package chain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
)

// searchLimit bounds the work of a suggestion, whose orders grow factorially.
const searchLimit = 1 << 16

// A link is one way to use a part or a matrix in a chain.
type link struct {
	step          string
	owner         int // equal for the two ways to use one matrix
	input, output int // input is 0 for an embedding
	part          *Part
	tensors       []string
}

// A suggestion is a chain that fits the shapes.
type suggestion struct {
	steps   string
	parts   []Part
	leftOut []string // the weights that it does not run
}

// suggest returns the longest chain that the shapes allow. Among equals
// it prefers the usual order: an embedding, LSTMs, dense layers, each as the file lists them.
func (f *File) suggest() (best suggestion) {
	if f.Whole != nil {
		return best
	}
	s := search{links: f.links(), taken: map[int]bool{}}
	s.extend(nil)
	var spelled []string
	runs := map[string]bool{}
	for _, l := range s.best {
		if spelled = append(spelled, l.step); l.part != nil {
			best.parts = append(best.parts, *l.part)
		}
		for _, name := range l.tensors {
			runs[bare(name)] = true
		}
	}
	for _, t := range f.Tensors {
		if t.Role != rnn.Optimizer && !runs[bare(t.Name)] {
			best.leftOut = append(best.leftOut, strconv.Quote(t.Name))
		}
	}
	best.steps = joinSteps(spelled)
	return best
}

func (f *File) links() []link {
	var likely, lstm, dense, unlikely []link
	for i, p := range f.Parts {
		if p.Other == "" && p.Err == nil {
			lstm = append(lstm, link{"lstm:" + p.Name, -1 - i, p.Layers.InputSize(), p.Layers.OutputSize(), &f.Parts[i], p.Tensors})
		}
	}
	vectors := map[int][]string{} // by size
	for _, t := range f.otherWeights() {
		if len(t.Shape) == 1 {
			vectors[t.Shape[0]] = append(vectors[t.Shape[0]], bare(t.Name))
		}
	}
	for _, m := range f.Matrices {
		if m.Kind == Either && m.Rows == 1 && !m.Transposed {
			vectors[m.Columns] = append(vectors[m.Columns], m.Name)
		}
	}
	for i, m := range f.Matrices[:min(len(f.Matrices), rnn.MaxLayers)] {
		name := m.Name
		if _, shared := f.leftIn(scoped{m, name}, func(tensor string) bool { return slices.Contains(m.tensors(), tensor) }); shared {
			name = m.Weight
		}
		embedding := link{step: "embedding:" + name, owner: i, output: m.Columns, tensors: m.tensors()}
		if m.Kind == Embedding || m.Kind == Either && strings.Contains(strings.ToLower(m.Name), "emb") {
			likely = append(likely, embedding)
			continue
		}
		if m.Kind == Either {
			unlikely = append(unlikely, embedding)
		}
		l := link{step: "dense:" + name, owner: i, tensors: m.tensors()}
		l.input, l.output = m.sizes()
		// A loose variable may have its bias in another.
		if biases := vectors[l.output]; len(biases) > 0 && biases[0] != m.Name && m.Name == bare(m.Weight) && m.Bias == "" {
			l.step, l.tensors, vectors[l.output] = l.step+"+"+biases[0], append(l.tensors, biases[0]), biases[1:]
		}
		dense = append(dense, l)
	}
	return slices.Concat(likely, lstm, unlikely, dense)
}

type search struct {
	links, best []link
	taken       map[int]bool
	tried       int
}

func (s *search) extend(chain []link) {
	if len(chain) > len(s.best) && slices.ContainsFunc(chain, func(l link) bool { return l.part != nil }) {
		s.best = slices.Clone(chain)
	}
	for _, l := range s.links {
		if s.tried++; s.tried > searchLimit {
			return
		}
		if !s.taken[l.owner] && (len(chain) == 0 || l.follows(chain[len(chain)-1])) {
			s.taken[l.owner] = true
			s.extend(append(chain, l))
			s.taken[l.owner] = false
		}
	}
}

// follows also heeds what the file shows about two LSTMs.
func (l link) follows(below link) bool {
	if l.part != nil && below.part != nil && (l.part.detourFrom(*below.part) != nil || below.part.Follows == l.part.Name && l.part.Name != "") {
		return false
	}
	return l.input == below.output
}
