package bench

import (
	"fmt"
	"math/rand/v2"

	"github.com/lstmrt/lstmrt/rnn"
)

const seed = 1

// maxValues bounds a call's input, and the outputs of all its layers together.
const maxValues = 1 << 28

// NewCall returns the call that every contender is timed on. Its input is
// random. A single step also starts from a random state, as it does in a
// running stream, since a state of zeros needs no recurrent product.
func NewCall(stack rnn.Stack, batch, steps int) (rnn.Call, error) {
	outputs := 0
	for _, layer := range stack {
		outputs += len(layer.Cells) * max(layer.Cells[0].Hidden, layer.Cells[0].Output)
	}
	if err := checkSize(batch, steps, max(stack.InputSize(), outputs)); err != nil {
		return rnn.Call{}, err
	}
	call := stack.RandomCall(batch, steps, seed)
	if steps == 1 {
		call.Initial = stack.NewState(batch)
		rng := rand.New(rand.NewPCG(seed, 2))
		for _, layer := range call.Initial {
			for _, values := range [][]float32{layer.H, layer.C} {
				for i := range values {
					values[i] = 2*rng.Float32() - 1
				}
			}
		}
	}
	return call, nil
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
