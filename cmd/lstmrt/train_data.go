package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

const targetName = "target"

// trainingData maps a file's arrays to what a network is trained on.
func trainingData(arrays map[string]array.Array, net *rnn.Network, loss rnn.Loss) (data train.Data, err error) {
	target, ok := arrays[targetName]
	if !ok {
		return data, fmt.Errorf("there is no array named %s among %.40q; save what the model should give under that name, as in numpy.savez(file, x=x, target=y)",
			targetName, slices.Sorted(maps.Keys(arrays)))
	}
	delete(arrays, targetName)
	model, err := lstmrt.New(net, lstmrt.WithBackend("cpu"))
	if err != nil {
		return data, err
	}
	defer model.Close()
	if data.Input, err = exchange.Input(model, arrays); err != nil {
		return data, err
	}
	values, classes := targetShapes(net, loss, &data.Input)
	fits := func(shapes [][]int) bool {
		return slices.ContainsFunc(shapes, func(shape []int) bool { return slices.Equal(shape, target.Shape) })
	}
	switch asValues, asClasses := fits(values), fits(classes); {
	case asValues && asClasses && oneHot(target):
		err = fmt.Errorf("target of shape %v could hold a class for each step, or a one-hot row for each sequence; save it as %v for the first, or as classes [%d] for the second",
			target.Shape, append(slices.Clone(target.Shape), 1), data.Batch)
	case asValues && (!asClasses || slices.ContainsFunc(target.Floats, fractional) || labels(target, net)):
		data.Targets = target.Float32s()
	case asClasses:
		data.Classes, err = classesOf(target, net, &data.Input)
	case len(classes) > 0:
		err = fmt.Errorf("target has shape %v, but the model needs classes of shape %s, or probabilities of shape %s", target.Shape, either(classes), either(values))
	default:
		err = fmt.Errorf("target has shape %v, but the model's output needs %s; for another number of outputs, the model needs a dense head, as docs/training.md shows", target.Shape, either(values))
	}
	return data, err
}

// targetShapes lists the shapes that a target may have: for each sequence's last step, or for every step.
func targetShapes(net *rnn.Network, loss rnn.Loss, in *lstmrt.Input) (values, classes [][]int) {
	rows := [][]int{{in.Batch}}
	if net.ReturnsSequences() {
		rows = append(rows, []int{in.Batch, net.OutputSteps(in.Steps)})
	}
	var single [][]int
	for _, shape := range rows {
		values = append(values, append(slices.Clone(shape), net.OutputSize()))
		single = append(single, shape, append(slices.Clone(shape), 1))
	}
	switch {
	case net.OutputSize() == 1:
		return single, nil
	case loss == rnn.CrossEntropy:
		return values, single
	}
	return values, nil
}

func either(shapes [][]int) string {
	var items []string
	for _, shape := range shapes {
		items = append(items, fmt.Sprint(shape))
	}
	return strings.Join(items, " or ")
}

func fractional(v float32) bool { return v > 0 && v < 1 }

// labels reports whether a target holds several labels at once, as a model that ends in a sigmoid takes them.
func labels(target array.Array, net *rnn.Network) bool {
	last, ok := net.Layers[len(net.Layers)-1].(*rnn.Activate)
	return ok && last.Activation.Function == rnn.Sigmoid && slices.Max(target.Float32s()) <= 1
}

// oneHot reports whether each row holds a single 1 among zeros.
func oneHot(a array.Array) bool {
	for row := range slices.Chunk(a.Float32s(), a.Shape[len(a.Shape)-1]) {
		if sorted := slices.Sorted(slices.Values(row)); sorted[0] != 0 || sorted[len(row)-2] != 0 || sorted[len(row)-1] != 1 {
			return false
		}
	}
	return true
}

// classesOf converts a target, whatever lies past the lengths.
func classesOf(target array.Array, net *rnn.Network, in *lstmrt.Input) ([]int, error) {
	target.Floats, target.Ints = slices.Clone(target.Floats), slices.Clone(target.Ints)
	if steps := (len(target.Floats) + len(target.Ints)) / in.Batch; steps > 1 {
		for b, length := range in.Lengths {
			from, to := b*steps+min(max(net.OutputSteps(length), 0), steps), (b+1)*steps
			if target.Ints != nil {
				clear(target.Ints[from:to])
			} else {
				clear(target.Floats[from:to])
			}
		}
	}
	classes, err := target.Integers()
	if err != nil {
		return nil, fmt.Errorf("target has the shape of classes, but its %w; for values, use --loss mse", err)
	}
	return classes, nil
}
