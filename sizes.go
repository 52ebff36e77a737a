package lstmrt

import (
	"cmp"

	"github.com/lstmrt/lstmrt/rnn"
)

// An extent holds the sizes of the largest arrays that layers read or write for one sequence.
type extent struct {
	perStep int // for each step of the input, up to the first last or final
	fixed   int // from there on, whatever the input's length
	repeats int // the steps of the last repeat, if there is one
}

func measure(net *rnn.Network) extent {
	e, steps := extent{perStep: net.InputSize()}, 0
	for _, layer := range net.Layers {
		switch l := layer.(type) {
		case *rnn.Last, *rnn.Final:
			steps = 1
		case *rnn.Repeat:
			steps, e.repeats = l.Steps, l.Steps
		}
		if steps == 0 {
			e.perStep = max(e.perStep, layer.OutputSize())
		}
		e.fixed = max(e.fixed, steps*layer.OutputSize())
	}
	return e
}

// Check returns the error that [Model.Run] would give for a bad input, and computes
// nothing. It lets a caller that joins inputs into one batch leave the bad ones out.
func (m *Model) Check(in Input) error {
	_, err := m.check(&in)
	return err
}

// OutputSteps is the number of steps in the output for an input of so many: the
// same number, that of a repeat, or 1 if the output has no steps.
func (m *Model) OutputSteps(inputSteps int) int {
	if !m.sequences {
		return 1
	}
	return cmp.Or(m.repeats, inputSteps)
}

// LargestArray is the most values that any layer reads or writes for one sequence of
// so many steps. The memory of a call is a small multiple of that, and of the state.
func (m *Model) LargestArray(steps int) int { return max(steps*m.perStep, m.fixed) }
