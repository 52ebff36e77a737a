package keras

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/hdf5"
)

// A functional is a Keras 3 model being written: a chain of layers, and their weights.
type functional struct {
	layers  []object
	weights hdf5.Group
	classes map[string]int  // how many layers each has
	names   map[string]bool // in use, or kept for the network's layers
	tried   map[string]int  // the counter from which claim goes on, for each wish
	output  object          // the last layer's tensor
}

// entry is how a config refers to one of Keras's layers.
func entry(class string, config object) object {
	return object{"module": "keras.layers", "class_name": class, "config": config, "registered_name": nil}
}

// op is entry for one of Keras's operations.
func op(class string, config object) object {
	return object{"module": "keras.src.ops.numpy", "class_name": class, "config": config, "registered_name": class}
}

// notInNames matches what Keras or TensorFlow's scopes forbid.
var notInNames = regexp.MustCompile(`^[^A-Za-z0-9.]+|[^A-Za-z0-9_.-]`)

func legalName(name string) string {
	if name = notInNames.ReplaceAllString(name, "_"); name != "" && name[0] == '_' {
		return "layer" + name
	}
	return name
}

// claim returns a name that no other layer has.
func (f *functional) claim(wish string) string {
	for i := f.tried[wish]; ; i++ {
		if name := groupName(wish, i); !f.names[name] {
			f.names[name], f.tried[wish] = true, i+1
			return name
		}
	}
}

// add calls a layer on the last one's output, with any further arguments. It returns the
// group for the layer's weights. An empty name stands for a new one.
func (f *functional) add(e object, name string, shape []any, arguments ...any) *hdf5.Group {
	class := snakeCase(as[string](e["class_name"]))
	if name == "" {
		name = f.claim(class)
	}
	config := as[object](e["config"])
	e["name"], config["name"], e["inbound_nodes"] = name, name, []any{}
	if f.output != nil {
		e["inbound_nodes"] = []any{object{"args": append([]any{f.output}, arguments...), "kwargs": object{}}}
	}
	f.layers = append(f.layers, e)
	f.output = object{"class_name": "__keras_tensor__", "config": object{
		"shape": shape, "dtype": cmp.Or(as[string](config["dtype"]), "float32"), "keras_history": []any{name, 0, 0},
	}}
	if e["registered_name"] != nil {
		return nil // an operation is none of the model's layers
	}
	group := f.weights.Group("layers/" + groupName(class, f.classes[class]))
	group.Group("vars").SetAttr("name", name)
	f.classes[class]++
	return group
}

// putVariables stores matrices and then a bias, if there is one, all with the same columns.
func putVariables(owner *hdf5.Group, columns int, matrices [][]float32, bias []float32) {
	for i, values := range matrices {
		owner.Put("vars/"+strconv.Itoa(i), []int{len(values) / columns, columns}, values)
	}
	if len(bias) > 0 {
		owner.Put("vars/"+strconv.Itoa(len(matrices)), []int{columns}, bias)
	}
}

// config is the finished model's.
func (f *functional) config() object {
	const name = "model"
	f.weights.Group("vars").SetAttr("name", name)
	end := func(e object) []any { return []any{e["name"], 0, 0} }
	return object{
		"module": "keras.src.models.functional", "class_name": "Functional", "registered_name": "Functional",
		"config": object{
			"name": name, "layers": f.layers,
			"input_layers": end(f.layers[0]), "output_layers": end(f.layers[len(f.layers)-1]),
		},
	}
}
