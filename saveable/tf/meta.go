package tf

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/tfgraph"
)

// A meta is a checkpoint's graph, indexed by the names that its variables are saved under.
type meta struct {
	*tfgraph.Graph
	savedAs    map[*tfgraph.Node]string   // by variable
	variables  map[string]*tfgraph.Node   // by saved name
	users      map[string][]*tfgraph.Node // the ops that take a variable as their weights
	transposed map[string]bool            // whether the model multiplies by a variable's transpose
	sizers     []*tfgraph.Node            // the cuDNN ops that state a geometry
	cudnn      map[string][]*run          // by buffer

	tracer
	sums     map[*step][]sum         // the additions of a step's output to something
	recorded map[*step]bool          // whether a loop collects the step's output as it is
	altered  map[*step]*tfgraph.Node // the op whose result a loop collects instead
}

// weightInputs says which input of an op is its kernel.
var weightInputs = map[string]int{"MatMul": 1, "LSTMBlockCell": 3, "BlockLSTM": 4, "CudnnRNN": 3, "CudnnRNNParamsToCanonical": 3}

var partitionSuffix = regexp.MustCompile(`/part_\d+$`)

func newMeta(g *tfgraph.Graph) *meta {
	m := &meta{
		Graph: g, savedAs: map[*tfgraph.Node]string{}, variables: map[string]*tfgraph.Node{},
		users: map[string][]*tfgraph.Node{}, cudnn: map[string][]*run{}, transposed: map[string]bool{},
		tracer: tracer{outputs: map[tfgraph.Value]strand{}, traced: map[query][]strand{}},
		sums:   map[*step][]sum{}, recorded: map[*step]bool{}, altered: map[*step]*tfgraph.Node{},
	}
	for _, n := range g.Nodes {
		if n.Is("CudnnRNNParamsSize", "CudnnRNNCanonicalToParams") {
			m.sizers = append(m.sizers, n)
		}
	}
	return m
}

// nameVariables matches variables to the saved weights. A saver may rename them.
func (m *meta) nameVariables(saved weights) {
	for _, n := range m.Nodes {
		if n.Is("Variable") {
			m.savedAs[n] = partitionSuffix.ReplaceAllString(n.Name, "")
		}
	}
	const firstSaved = 3 // after the prefix, the names and the slices
	renamed := map[*tfgraph.Node]string{}
	for _, n := range m.Nodes {
		if !n.Is("SaveV2") {
			continue
		}
		for i, name := range n.In(1).Strings() {
			// Of several savers, one that keeps the variable's own name counts.
			v, name := n.Arg(firstSaved+i), strings.TrimSuffix(name, ":0")
			if v.Is("Variable") && saved.get(name) != nil && (renamed[v.Node] == "" || name == m.savedAs[v.Node]) {
				renamed[v.Node] = name
			}
		}
	}
	maps.Copy(m.savedAs, renamed)
	for _, n := range m.Nodes {
		if n.Is("Variable") {
			m.variables[m.savedAs[n]] = n
		}
		if n.Is("MatMul", "BatchMatMul", "BatchMatMulV2") {
			m.noteTransposed(n.Arg(1), n.Bool("transpose_b", false) || n.Bool("adj_y", false))
			m.noteTransposed(n.Arg(0), !n.Bool("transpose_a", false) && !n.Bool("adj_x", false))
		}
		// Gradients multiply by the transposed kernel.
		if i, ok := weightInputs[n.Op]; ok && !n.Bool("transpose_a", false) && !n.Bool("transpose_b", false) {
			if names := m.weightNames(n.In(i)); len(names) > 0 {
				m.users[names[0]] = append(m.users[names[0]], n)
			}
		}
	}
}

// noteTransposed goes by a variable's first product. Those of its gradients come later.
func (m *meta) noteTransposed(factor tfgraph.Value, transposed bool) {
	if factor.Is("Reshape") { // tensordot's, which leaves a matrix as it is
		factor = factor.Arg(0)
	}
	if factor.Is("Transpose") {
		factor, transposed = factor.Arg(0), transposed == slices.Equal(factor.In(1).Ints(), []int{0, 1})
	}
	if names := m.weightNames(factor); len(names) == 1 {
		if _, seen := m.transposed[names[0]]; !seen {
			m.transposed[names[0]] = transposed
		}
	}
}

// weightNames returns the saved names of the variables that v is a copy of, under
// dropout or not. Several are blocks of rows.
func (m *meta) weightNames(v tfgraph.Value) []string {
	if v = v.Source(); droppedOut(v) != tfgraph.None {
		v = droppedOut(v).Source()
	}
	blocks := []tfgraph.Value{v}
	if v.Is("Concat") && len(v.Inputs) > 1 {
		blocks = v.Inputs[:len(v.Inputs)-1]
	}
	var names []string
	for _, block := range blocks {
		name, ok := m.savedAs[block.Source().Node]
		if !ok {
			return nil
		}
		names = append(names, name)
	}
	return slices.Compact(names)
}

// is reports whether v is these weights.
func (m *meta) is(v tfgraph.Value, w weights) bool {
	return len(w) > 0 && slices.Equal(m.weightNames(v), w.names())
}

// feedsGates reports whether the graph uses the kernel as only an LSTM would.
func (m *meta) feedsGates(c *cell) bool {
	return slices.ContainsFunc(m.users[c.kernel[0].Name], func(n *tfgraph.Node) bool {
		split := gateSplit(n)
		return n.Is("LSTMBlockCell", "BlockLSTM") || split != nil && n.Arg(0).Is("Concat") && len(outputCandidates(split)) > 0
	})
}

// computesWith returns an op that runs a model on the cell's kernel, or nil if the
// graph only stores the kernel.
func (m *meta) computesWith(c *cell) *tfgraph.Node {
	var found *tfgraph.Node
	if kernel := m.variables[c.kernel[0].Name]; kernel != nil {
		tfgraph.Walk(kernel, func(n *tfgraph.Node) []*tfgraph.Node {
			if found == nil && computeOp.MatchString(n.Op) {
				found = n
			}
			if found != nil || n.Is(shapeOps...) {
				return nil
			}
			return n.Consumers
		})
	}
	return found
}

var computeOp = regexp.MustCompile(`MatMul|Einsum|Conv\dD|LSTM|RNN|While$|If$|PartitionedCall$`)

// shapeOps give results that do not depend on their input's values.
var shapeOps = []string{"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}
