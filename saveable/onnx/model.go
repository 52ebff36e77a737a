package onnx

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

// firstOpset is the first whose LSTM and whose broadcasting are today's.
const firstOpset = 7

// namesKey is the metadata in which an export keeps what node names, being unique, cannot:
// a JSON object that gives for each node the name of its layer, and then those of its cells.
const namesKey = "lstmrt.names"

// A model is a file's graphs, indexed.
type model struct {
	*store
	opset        int64
	root         *graph
	lstms        []*node // in subgraphs too
	firstOfOp    map[string]*node
	initializers []*onnxpb.Tensor
	names        map[string][]string
}

// A graph is one scope of names.
type graph struct {
	*onnxpb.Graph
	outer   *graph
	origins map[string]origin
}

// An origin is what defines a name: one of a tensor, an input, and a node's output.
type origin struct {
	tensor *onnxpb.Tensor
	input  *onnxpb.Port
	node   *node
	output int
}

type node struct {
	*onnxpb.Node
	graph     *graph
	subgraphs map[string]*graph
}

func openModel(s *store) (*model, error) {
	file, err := s.open(s.name)
	if err != nil {
		return nil, err
	}
	var proto *onnxpb.Model
	if proto, s.bytes, err = decode(file); err != nil {
		return nil, err
	}
	m := &model{store: s, firstOfOp: map[string]*node{}}
	for _, set := range proto.OpsetImport {
		if isStandard(set.Domain) {
			m.opset = set.Version
		}
	}
	if m.opset == 0 || len(proto.Graph.GetOutput()) == 0 {
		return nil, errors.New("it has no graph or no opset, so it is cut short or no ONNX model; copy or export the model again")
	}
	for _, e := range proto.MetadataProps {
		if e.Key != namesKey {
			continue
		}
		if err := json.Unmarshal([]byte(e.Value), &m.names); err != nil {
			return nil, fmt.Errorf("its metadata %q is damaged (%w); copy or export the model again", namesKey, err)
		}
	}
	m.root = m.index(proto.Graph, nil)
	return m, nil
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (m *model) index(proto *onnxpb.Graph, outer *graph) *graph {
	g := &graph{Graph: proto, outer: outer, origins: map[string]origin{}}
	for _, input := range proto.Input {
		g.origins[input.Name] = origin{input: input}
	}
	for _, t := range proto.Initializer { // old exporters list these as inputs too
		g.origins[t.Name] = origin{tensor: t}
	}
	m.initializers = append(m.initializers, proto.Initializer...)
	for _, p := range proto.Node {
		n := &node{Node: p, graph: g, subgraphs: map[string]*graph{}}
		for i, name := range p.Output {
			g.origins[name] = origin{node: n, output: i}
		}
		for _, a := range p.Attribute {
			if a.G != nil {
				n.subgraphs[a.Name] = m.index(a.G, g)
			}
		}
		if n.op() == "LSTM" {
			m.lstms = append(m.lstms, n)
		}
		m.firstOfOp[p.OpType] = cmp.Or(m.firstOfOp[p.OpType], n)
	}
	return g
}

func (g *graph) find(name string) origin {
	for ; g != nil && name != ""; g = g.outer {
		if o, ok := g.origins[name]; ok {
			return o
		}
	}
	damaged("nothing defines the value %q; copy or export the model again", name)
	return origin{}
}

func (n *node) op() string {
	if isStandard(n.Domain) {
		return n.OpType
	}
	return n.Domain + "." + n.OpType
}

// label is the node's name, or that of its first output if it has none.
func (n *node) label() string { return cmp.Or(n.Name, cmp.Or(n.Output...)) }

func (n *node) String() string { return fmt.Sprintf("%q node %q", n.op(), n.label()) }

// input returns the name of an input, which is empty if the node omits it.
func (n *node) input(i int) string {
	if i < len(n.Input) {
		return n.Input[i]
	}
	return ""
}

func (n *node) attribute(name string) *onnxpb.Attribute {
	for _, a := range n.Attribute {
		if a.Name == name {
			return a
		}
	}
	return nil
}

func (n *node) integer(name string, otherwise int64) int64 {
	if a := n.attribute(name); a != nil {
		return a.GetI()
	}
	return otherwise
}

func (n *node) float(name string, otherwise float32) float32 {
	if a := n.attribute(name); a != nil {
		return a.GetF()
	}
	return otherwise
}

// layerName is the name of the layer that a node starts.
func (m *model) layerName(n *node) string {
	if names := m.names[n.label()]; len(names) > 0 {
		return names[0]
	}
	return n.label()
}
