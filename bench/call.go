package bench

import (
	"fmt"
	"math/rand/v2"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

const seed = 1

// maxValues bounds a call's input, and the outputs of all its layers together.
const maxValues = 1 << 28

// NewInput returns the input that a network is timed on: random features, or ids
// that no mask skips. A single step also starts from a random state, as it does in a
// running stream, since a state of zeros needs no recurrent product.
func NewInput(net *rnn.Network, batch, steps int) (lstmrt.Input, error) {
	stack, outputs, longest := net.LSTMs(), 0, steps
	for _, layer := range stack {
		outputs += len(layer.Cells) * max(layer.Cells[0].Hidden, layer.Cells[0].Output)
	}
	for _, layer := range net.Layers {
		if l, ok := layer.(*rnn.Repeat); ok && steps > 0 {
			longest = max(longest, l.Steps)
		}
	}
	if err := checkSize(batch, longest, max(net.Widest(), outputs)); err != nil {
		return lstmrt.Input{}, err
	}
	in, rng := lstmrt.Input{Batch: batch, Steps: steps}, rand.New(rand.NewPCG(seed, 1))
	if ids := net.Vocabulary(); ids > 0 {
		for range batch * steps {
			in.IDs = append(in.IDs, ids-1-rng.IntN(max(ids-1, 1)))
		}
	} else {
		in.X = make([]float32, batch*steps*net.InputSize())
		rnntest.Fill(rng, in.X)
	}
	if steps == 1 {
		in.State = rnntest.RandomState(rng, stack, batch)
	}
	return in, nil
}

// NewCall is [NewInput] for a stack, with room for the results.
func NewCall(stack rnn.Stack, batch, steps int) (rnn.Call, error) {
	in, err := NewInput(stack.Network(), batch, steps)
	if err != nil {
		return rnn.Call{}, err
	}
	call := stack.NewCall(batch, steps)
	call.X, call.Initial = in.X, in.State
	return call, nil
}

// InputOf returns a call's input.
func InputOf(call rnn.Call) lstmrt.Input {
	return lstmrt.Input{X: call.X, Batch: call.Batch, Steps: call.Steps, Lengths: call.Lengths, State: call.Initial}
}

// flops counts the matrix arithmetic of a call.
func flops(net *rnn.Network, in lstmrt.Input) (total float64) {
	if len(in.Lengths) == 0 {
		return float64(in.Batch) * sequenceFlops(net, in.Steps)
	}
	for _, length := range in.Lengths {
		total += sequenceFlops(net, length)
	}
	return total
}

func sequenceFlops(net *rnn.Network, steps int) (total float64) {
	for _, layer := range net.Layers {
		switch l := layer.(type) {
		case *rnn.LSTM:
			total += float64(steps) * float64(rnn.Stack{l}.FlopsPerStep())
		case *rnn.Dense:
			total += float64(steps) * 2 * float64(len(l.Kernel))
		}
		steps = stepsAfter(layer, steps)
	}
	return total
}

// stepsAfter is the steps in a layer's output, given those in its input. A vector is one.
func stepsAfter(layer rnn.Layer, steps int) int {
	switch l := layer.(type) {
	case *rnn.Last, *rnn.Final:
		return 1
	case *rnn.Repeat:
		return l.Steps
	}
	return steps
}

func checkSize(batch, steps, width int) error {
	if batch < 1 || steps < 1 {
		return fmt.Errorf("the batch is %d and the steps are %d; each must be at least 1", batch, steps)
	}
	if batch > maxValues/width/steps {
		return fmt.Errorf("a batch of %d with %d steps of %d values exceeds the limit of %d values; use a smaller batch or fewer steps", batch, steps, width, maxValues)
	}
	return nil
}
