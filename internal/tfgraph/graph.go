// Package tfgraph gives the graph in a TensorFlow .meta file as linked nodes.
package tfgraph

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/tfpb"
)

// A Graph lists its nodes in the order of their creation.
type Graph struct {
	Nodes []*Node
}

// A Node is an op.
type Node struct {
	ID        int // the index in [Graph.Nodes]
	Name      string
	Op        string  // the same for all versions of an op, such as "Concat" for ConcatV2
	Inputs    []Value // without control dependencies
	Consumers []*Node

	attrs map[string]*tfpb.Attr
}

// A Value is one output of a node.
type Value struct {
	*Node
	Output int
}

// None stands for an input that is absent. Its op is "".
var None = Value{Node: &Node{ID: -1}}

// plainOps maps ops to the one that takes the same inputs and computes the same.
var plainOps = map[string]string{
	"AddV2": "Add", "BiasAdd": "Add", "RealDiv": "Div", "SelectV2": "Select", "ConcatV2": "Concat", "ReverseV2": "Reverse",
	"VariableV2": "Variable", "VarHandleOp": "Variable",
	"ReadVariableOp": "Identity", "RefIdentity": "Identity", "StopGradient": "Identity", "Snapshot": "Identity",
	"CheckNumerics": "Identity", "Print": "Identity", "EnsureShape": "Identity",
	"RefEnter": "Enter", "RefSwitch": "Switch",
	"TensorArrayReadV2": "TensorArrayRead", "TensorArrayReadV3": "TensorArrayRead",
	"TensorArrayWriteV2": "TensorArrayWrite", "TensorArrayWriteV3": "TensorArrayWrite",
	"TensorArrayGatherV2": "TensorArrayGather", "TensorArrayGatherV3": "TensorArrayGather",
	"TensorArrayScatterV2": "TensorArrayScatter", "TensorArrayScatterV3": "TensorArrayScatter",
	"CudnnRNNV2": "CudnnRNN", "CudnnRNNV3": "CudnnRNN",
	"CudnnRNNParamsToCanonicalV2": "CudnnRNNParamsToCanonical", "CudnnRNNCanonicalToParamsV2": "CudnnRNNCanonicalToParams",
}

// Parse reads a binary MetaGraphDef. It needs no op to be known, and ignores the
// collections. A Concat's axis is always its last input.
func Parse(meta []byte) (*Graph, error) {
	var m tfpb.MetaGraph
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(meta, &m); err != nil {
		return nil, errors.New("it is no binary MetaGraphDef")
	}
	defs := m.GetGraph().GetNode()
	if len(defs) == 0 {
		return nil, errors.New("it has no graph")
	}
	g, byName := &Graph{Nodes: make([]*Node, len(defs))}, make(map[string]*Node, len(defs))
	for i, def := range defs {
		g.Nodes[i] = &Node{ID: i, Name: def.GetName(), Op: def.GetOp(), attrs: def.GetAttr()}
		byName[def.GetName()] = g.Nodes[i]
	}
	for i, n := range g.Nodes {
		if err := n.link(defs[i].GetInput(), byName); err != nil {
			return nil, err
		}
		if n.Op == "Concat" && len(n.Inputs) > 0 {
			n.Inputs = append(n.Inputs[1:], n.Inputs[0])
		}
		if plain, ok := plainOps[n.Op]; ok {
			n.Op = plain
		}
	}
	return g, nil
}

// ParseSavedModel is [Parse] for the first graph in a saved_model.pb.
func ParseSavedModel(data []byte) (*Graph, error) {
	const metaGraphs = 2 // the field's number
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if number == metaGraphs && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			meta, _ := protowire.ConsumeBytes(data[tag:])
			return Parse(meta)
		}
		data = data[size:]
	}
	return nil, errors.New("it is no binary SavedModel")
}

func (n *Node) link(inputs []string, byName map[string]*Node) error {
	for _, input := range inputs {
		if strings.HasPrefix(input, "^") {
			continue
		}
		name, number, numbered := strings.Cut(input, ":")
		output, err := strconv.ParseUint(number, 10, 24)
		from := byName[name]
		if from == nil || numbered && err != nil {
			return fmt.Errorf("op %q reads %q, which is not in the graph", n.Name, input)
		}
		n.Inputs = append(n.Inputs, Value{from, int(output)})
		from.Consumers = append(from.Consumers, n)
	}
	return nil
}

// String names the op for a message.
func (n *Node) String() string { return fmt.Sprintf("the %+q op %q", n.Op, n.Name) }

// Is reports whether the node is one of these ops.
func (n *Node) Is(ops ...string) bool { return slices.Contains(ops, n.Op) }

// In returns an input, or [None]. A negative index counts from the end.
func (n *Node) In(i int) Value {
	if i < 0 {
		i += len(n.Inputs)
	}
	if i < 0 || i >= len(n.Inputs) {
		return None
	}
	return n.Inputs[i]
}

// Out returns an output.
func (n *Node) Out(i int) Value { return Value{n, i} }

// Int returns an attribute, or 0.
func (n *Node) Int(attr string) int { return int(n.attrs[attr].GetI()) }

// Text returns an attribute, or "".
func (n *Node) Text(attr string) string { return string(n.attrs[attr].GetS()) }

// Type returns an attribute that is a data type, by its usual name.
func (n *Node) Type(attr string) string { return tfpb.TypeName(n.attrs[attr].GetType()) }

// Bool returns an attribute, or the op's default if the file leaves it out.
func (n *Node) Bool(attr string, byDefault bool) bool {
	if a, ok := n.attrs[attr]; ok {
		return a.GetB()
	}
	return byDefault
}

// Float returns an attribute, or the op's default if the file leaves it out.
func (n *Node) Float(attr string, byDefault float32) float32 {
	if a, ok := n.attrs[attr]; ok {
		return a.GetF()
	}
	return byDefault
}

// Walk visits the start and whatever next gives for a visited node, each once and nearest first.
func Walk(start *Node, next func(*Node) []*Node) {
	seen := map[*Node]bool{start: true}
	for queue := []*Node{start}; len(queue) > 0; queue = queue[1:] {
		for _, n := range next(queue[0]) {
			if !seen[n] {
				seen[n], queue = true, append(queue, n)
			}
		}
	}
}
