package lstmrt

// Check returns the error that [Model.Run] would give for a bad input, and computes
// nothing. It lets a caller that joins inputs into one batch leave the bad ones out.
func (m *Model) Check(in Input) error {
	_, err := m.check(&in)
	return err
}

// OutputSteps is the number of steps in the output for an input of so many: the
// same number, that of a repeat, or 1 if the output has no steps.
func (m *Model) OutputSteps(inputSteps int) int { return m.outputSteps(inputSteps) }

// LargestArray bounds the values that any layer reads or writes for one sequence of
// so many steps. The memory of a call is a small multiple of that, and of the state.
func (m *Model) LargestArray(steps int) int { return max(steps, m.repeats) * m.widest }
