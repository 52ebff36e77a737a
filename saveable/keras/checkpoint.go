package keras

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/keraspb"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// objectGraph is the tensor in which a checkpoint lists its objects.
const objectGraph = "_CHECKPOINTABLE_OBJECT_GRAPH"

// maxPath bounds the length of an object's path, and with it how deep objects nest.
const maxPath = 1024

func graphTensor(b *bundle.Bundle) *bundle.Tensor {
	if i := slices.IndexFunc(b.Tensors, func(t *bundle.Tensor) bool { return t.Name == objectGraph }); i >= 0 {
		return b.Tensors[i]
	}
	return nil
}

// checkpoint returns the object-based checkpoint that a name stands for, or nil.
func (s *source) checkpoint(name string) *bundle.Bundle {
	prefix, err := tf.Locate(s.fsys, name)
	if err != nil {
		return nil
	}
	b, err := bundle.Open(s.fsys, prefix)
	if err != nil || graphTensor(b) == nil {
		return nil
	}
	return b
}

// objects is a checkpoint's graph, less the training state.
type objects struct {
	store
	nodes  []*keraspb.ObjectGraph_Node
	paths  map[int32]string // the shortest to each node
	byPath map[string]*stored
}

func readCheckpoint(b *bundle.Bundle) (*model, error) {
	o, err := readObjects(b)
	if err != nil {
		return nil, err
	}
	return &model{store: o.store}, nil
}

func readObjects(b *bundle.Bundle) (*objects, error) {
	tensor := graphTensor(b)
	if tensor == nil {
		return nil, fmt.Errorf("its variables have no %s; save the model again with TensorFlow 2", objectGraph)
	}
	data, err := b.Text(tensor, maxConfig)
	if err != nil {
		return nil, err
	}
	var graph keraspb.ObjectGraph
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &graph); err != nil || len(graph.GetNodes()) == 0 {
		return nil, damaged(objectGraph, cmp.Or(err, errors.New("it is empty")))
	}
	o := &objects{nodes: graph.GetNodes(), paths: map[int32]string{0: ""}}
	byKey := map[string]*variable{}
	for _, t := range b.Tensors {
		v := newVariable(t.Name, t.Type, t.Shape)
		v.bundle, v.tensor = b, t
		o.variables, byKey[t.Name] = append(o.variables, v), v
	}
	owners, err := o.walk(byKey)
	if err != nil {
		return nil, err
	}
	o.byPath = o.gather(owners)
	for _, l := range o.layers {
		l.name = scopeName(l)
	}
	return o, nil
}

// attributeOrder is the order in which Keras makes variables.
var attributeOrder = []string{"embeddings", "kernel", "recurrent_kernel", "bias",
	"input_gate_peephole_weights", "forget_gate_peephole_weights", "output_gate_peephole_weights"}

// walk goes through the graph breadth first, as TensorFlow does to name its keys. A
// variable that it does not reach is training state.
func (o *objects) walk(byKey map[string]*variable) (owners []*owner, err error) {
	reached, owned := map[*variable]bool{}, map[*variable]bool{}
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := &owner{path: o.paths[queue[0]]}
		for _, child := range o.nodes[queue[0]].GetChildren() {
			id, name := child.GetNode(), child.GetName()
			if id < 0 || int(id) >= len(o.nodes) || len(parent.path)+len(name) > maxPath {
				return nil, damaged(objectGraph, fmt.Errorf("object %d does not exist, or its path is past the limit of %d bytes", id, maxPath))
			}
			if trainingObject.MatchString(name) || o.isOptimizer(id) {
				continue
			}
			if _, seen := o.paths[id]; !seen {
				o.paths[id], queue = parent.path+"/"+name, append(queue, id)
			}
			values := o.nodes[id].GetValues()
			if len(values) == 0 {
				continue
			}
			// Lists, such as a model's trainable_variables, own nothing.
			if v := byKey[values[0].GetCheckpointKey()]; v != nil && !v.isTraining() {
				if reached[v] = true; !owned[v] && strings.Trim(name, "0123456789") != "" {
					v.attribute, v.scope = strings.TrimPrefix(name, "_"), path.Dir("/"+values[0].GetFullName())
					parent.variables, owned[v] = append(parent.variables, v), true
				}
			}
		}
		slices.SortStableFunc(parent.variables, func(a, b *variable) int {
			return cmp.Compare(uint(slices.Index(attributeOrder, a.attribute)), uint(slices.Index(attributeOrder, b.attribute)))
		})
		if len(parent.variables) > 0 {
			owners = append(owners, parent)
		}
	}
	for _, v := range o.variables {
		if !reached[v] {
			v.training()
		}
	}
	return owners, nil
}

var stepCounter = regexp.MustCompile(`^_?iter(ations)?$`)

// isOptimizer recognises one under any name, by the counter that comes first among its children.
func (o *objects) isOptimizer(id int32) bool {
	const counterWithin = 8
	children := o.nodes[id].GetChildren()
	children = children[:min(len(children), counterWithin)]
	has := func(match func(string) bool) bool {
		return slices.ContainsFunc(children, func(c *keraspb.ObjectGraph_Child) bool { return match(c.GetName()) })
	}
	return has(stepCounter.MatchString) && has(func(name string) bool {
		return strings.HasSuffix(name, "learning_rate") || name == "_variables" || name == "_trainable_variables"
	})
}

// scopeName finds a layer's name in the scope of its variables, where it usually is.
func scopeName(l *stored) string {
	scope := l.variables[0].scope
	if l.bidirectional {
		scope = withinScope.ReplaceAllString(scope, "")
	} else {
		scope = cellScope.ReplaceAllString(scope, "")
	}
	return scope[strings.LastIndex(scope, "/")+1:]
}
