package rnn

import (
	"context"
	"fmt"
)

// A Backend computes stacks of LSTM layers. Callers check stacks and calls
// first, so a backend checks only its own limits.
type Backend interface {
	// Compile copies the stack's weights into a program. If it cannot run a
	// layer, the error is an [*UnsupportedError].
	Compile(stack Stack) (Program, error)
}

// A Program is a compiled stack. Any number of goroutines may run it at once.
type Program interface {
	// Run writes every element of call.Y and call.Final, or fails and leaves
	// them arbitrary. It returns ctx.Err() soon after ctx is done.
	Run(ctx context.Context, call Call) error
	// Close frees the program's resources. No Run may overlap or follow it.
	Close() error
}

// A Call is a batch and the room for its results. Y and Final are sized by the
// caller, and share no memory with X and Initial.
type Call struct {
	Batch, Steps int       // each at least 1
	Lengths      []int     // [Batch], from 0 to Steps, in any order; empty if all are Steps
	X            []float32 // [Batch, Steps, input size]; what lies past a length is ignored
	Initial      State     // zeros where empty

	Y     []float32 // [Batch, Steps, output size]; zero past each length
	Final State     // each sequence's state after its last step
}

// Length is the number of valid steps in sequence b.
func (c *Call) Length(b int) int {
	if len(c.Lengths) == 0 {
		return c.Steps
	}
	return c.Lengths[b]
}

// NewCall returns a call with X all zeros and room for the results.
func (s Stack) NewCall(batch, steps int) Call {
	return Call{
		Batch: batch, Steps: steps,
		X:     make([]float32, batch*steps*s.InputSize()),
		Y:     make([]float32, batch*steps*s.OutputSize()),
		Final: s.NewState(batch),
	}
}

// A Trainer computes a stack's gradients. One goroutine owns it.
type Trainer interface {
	// SetWeights takes new values from a stack shaped like the first.
	SetWeights(stack Stack) error
	// Forward is [Program.Run], and keeps what Backward needs.
	Forward(ctx context.Context, call Call) error
	// Backward differentiates the latest Forward, once.
	Backward(ctx context.Context, g Gradients) error
	// Close frees the trainer's resources.
	Close() error
}

// Gradients holds an objective's gradient with respect to each part of a [Call],
// shaped like that part. The caller fills Y and Final, and sizes the rest.
type Gradients struct {
	Y     []float32 // what lies past a length is ignored
	Final State     // zeros where empty

	X       []float32 // zero past each length; empty if it is not wanted
	Initial State
	Weights Stack // a clone of the stack, whose arrays are overwritten
}

// An UnsupportedError says which layer a backend cannot run, and why.
type UnsupportedError struct {
	Backend string
	Cell    string // the cell's name
	Feature string // such as "peepholes"
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("the %s backend cannot run %q, which has %s; use the auto or cpu backend", e.Backend, e.Cell, e.Feature)
}
