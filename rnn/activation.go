package rnn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Function is a kind of [Activation].
type Function string

// The functions that a cell can apply.
const (
	Sigmoid     Function = "sigmoid"
	Tanh        Function = "tanh"
	ReLU        Function = "relu"
	Linear      Function = "linear"
	HardSigmoid Function = "hard-sigmoid" // Alpha*x + Beta, clipped to [0, 1]
)

// An Activation is an elementwise function. Only [HardSigmoid] has an Alpha and a Beta.
type Activation struct {
	Function    Function
	Alpha, Beta float32
}

// Activations are a cell's three functions. One left zero is the standard one:
// sigmoid for the gates, tanh for the other two.
type Activations struct {
	Gate      Activation // σ, on the input, forget and output gates
	Candidate Activation // g, on the new cell content
	Output    Activation // act, on the cell state
}

// Resolved returns a with the standard function wherever it was left zero.
func (a Activations) Resolved() Activations {
	return Activations{
		Gate:      cmp.Or(a.Gate, Activation{Function: Sigmoid}),
		Candidate: cmp.Or(a.Candidate, Activation{Function: Tanh}),
		Output:    cmp.Or(a.Output, Activation{Function: Tanh}),
	}
}

// Standard reports whether the functions are sigmoid, tanh and tanh.
func (a Activations) Standard() bool { return a.Resolved() == Activations{}.Resolved() }

// String gives GATE,CELL as the --activations flag spells it, and the output
// function too where it differs from the candidate's.
func (a Activations) String() string {
	a = a.Resolved()
	if a.Candidate == a.Output {
		return fmt.Sprintf("%v,%v", a.Gate, a.Candidate)
	}
	return fmt.Sprintf("%v,%v,%v", a.Gate, a.Candidate, a.Output)
}

var activationsByName = map[string]Activation{
	"sigmoid":             {Function: Sigmoid},
	"tanh":                {Function: Tanh},
	"relu":                {Function: ReLU},
	"linear":              {Function: Linear},
	"keras2-hard-sigmoid": {HardSigmoid, 0.2, 0.5},
	"keras3-hard-sigmoid": {HardSigmoid, 1.0 / 6, 0.5},
}

// ParseActivation returns the activation of the given name: sigmoid, tanh, relu,
// linear, keras2-hard-sigmoid or keras3-hard-sigmoid.
func ParseActivation(name string) (Activation, error) {
	a, ok := activationsByName[name]
	if !ok {
		return a, fmt.Errorf("unknown activation %q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(activationsByName)), ", "))
	}
	return a, nil
}

// String gives the name that [ParseActivation] takes, if there is one.
func (a Activation) String() string {
	for name, known := range activationsByName {
		if a == known {
			return name
		}
	}
	return fmt.Sprintf("%s(%v %v)", a.Function, a.Alpha, a.Beta)
}

func (a Activations) validate() error {
	a = a.Resolved()
	for _, f := range []Activation{a.Gate, a.Candidate, a.Output} {
		if f.Function == HardSigmoid {
			if !finite(f.Alpha) || !finite(f.Beta) {
				return fmt.Errorf("%v needs a finite alpha and beta", f)
			}
		} else if f.Function == "" || activationsByName[string(f.Function)] != f {
			return fmt.Errorf("unknown activation %q; use sigmoid, tanh, relu or linear, or hard-sigmoid with alpha and beta", f)
		}
	}
	return nil
}
