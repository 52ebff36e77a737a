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

// The functions that only an [Activate] layer can apply.
const (
	Softmax    Function = "softmax"     // over the features
	LogSoftmax Function = "log-softmax" // over the features
	LeakyReLU  Function = "leaky-relu"  // Alpha*x below zero
	ELU        Function = "elu"         // Alpha*(exp(x)-1) below zero
	SELU       Function = "selu"
	Softplus   Function = "softplus"
	Softsign   Function = "softsign"
	SiLU       Function = "silu"
)

// The constants of [SELU], which is SELUScale times an [ELU] with SELUAlpha.
const (
	SELUScale = 1.0507009873554805
	SELUAlpha = 1.6732632423543772
)

var cellFunctions = []Function{Sigmoid, Tanh, ReLU, Linear, HardSigmoid}

// An Activation is a function with its constants, which are zero if it has none.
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
	if a.Alpha == 0 && a.Beta == 0 {
		return string(a.Function)
	}
	return fmt.Sprintf("%s(%v %v)", a.Function, a.Alpha, a.Beta)
}

func (a Activations) validate() error {
	a = a.Resolved()
	for _, f := range []Activation{a.Gate, a.Candidate, a.Output} {
		if !slices.Contains(cellFunctions, f.Function) {
			return fmt.Errorf("a cell cannot apply the activation %q; use one of %v", f.Function, cellFunctions)
		}
		if err := f.validate(); err != nil {
			return err
		}
	}
	return nil
}

func (a Activation) validate() error {
	bare := Activation{Function: a.Function}
	switch a.Function {
	case HardSigmoid:
		bare = a
	case LeakyReLU, ELU:
		bare.Alpha = a.Alpha
	case Sigmoid, Tanh, ReLU, Linear, Softmax, LogSoftmax, SELU, Softplus, Softsign, SiLU:
	default:
		return fmt.Errorf("unknown activation %q", a.Function)
	}
	if !finite(a.Alpha) || !finite(a.Beta) || a != bare {
		return fmt.Errorf("the activation %s cannot have alpha %v and beta %v", a.Function, a.Alpha, a.Beta)
	}
	return nil
}
