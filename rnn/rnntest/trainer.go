package rnntest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

// A TrainingBackend makes trainers.
type TrainingBackend interface {
	NewTrainer(stack rnn.Stack) (rnn.Trainer, error)
}

// RunTrainer holds a backend's trainers to finite differences of the reference, on
// all [Variants] but the named ones.
func RunTrainer(t *testing.T, backend TrainingBackend, unsupported ...string) {
	s := trainerSuite{backend, variantsBut(unsupported)}
	t.Run("variants", s.eachVariant)
	t.Run("random stacks", seeded(24, s.randomStack))
	t.Run("reused", seeded(6, s.reused))
	t.Run("out of turn", seeded(1, s.outOfTurn))
}

type trainerSuite struct {
	backend  TrainingBackend
	variants []Variant
}

// NewTrainer makes a trainer for the length of a test.
func NewTrainer(t testing.TB, backend TrainingBackend, stack rnn.Stack) rnn.Trainer {
	t.Helper()
	trainer, err := backend.NewTrainer(stack)
	return closedAfter(t, trainer, err)
}

// RandomGradients draws the gradients of a call's results, whose padding is NaN, and
// fills the room for the others with NaN.
func RandomGradients(rng *rand.Rand, stack rnn.Stack, call rnn.Call) rnn.Gradients {
	room := stack.NewCall(call.Batch, call.Steps)
	g := rnn.Gradients{Y: room.Y, Final: RandomState(rng, stack, call.Batch), X: room.X, Initial: room.Final, Weights: stack.Clone()}
	Fill(rng, g.Y)
	for b := range call.Batch {
		poison(Sequence(g.Y, b, call.Batch)[call.Length(b)*stack.OutputSize():])
	}
	for _, values := range inputsOf(g.X, g.Initial, g.Weights) {
		poison(values)
	}
	return g
}

// Differentiate makes a forward and a backward pass, and returns all their results as one array.
func Differentiate(t testing.TB, trainer rnn.Trainer, call rnn.Call, g rnn.Gradients) []float32 {
	t.Helper()
	if err := errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(slices.Concat(inputsOf(call.Y, call.Final, nil), inputsOf(g.X, g.Initial, g.Weights))...)
}

// inputsOf lists the arrays that have a gradient, or their gradients.
func inputsOf(x []float32, state rnn.State, stack rnn.Stack) [][]float32 {
	arrays := [][]float32{x}
	for _, layer := range state {
		arrays = append(arrays, layer.H, layer.C)
	}
	for _, layer := range stack {
		for _, slot := range rnn.Slots(layer) {
			arrays = append(arrays, *slot.Values)
		}
	}
	return arrays
}

// CheckGradients compares a trainer's results with the reference's, and each array of its
// gradients with the reference's slope along a random direction. The call must have a state.
func CheckGradients(t testing.TB, rng *rand.Rand, trainer rnn.Trainer, stack rnn.Stack, call rnn.Call) {
	t.Helper()
	g := RandomGradients(rng, stack, call)
	Check(t, forwardPass{trainer}, stack, call)
	if err := trainer.Backward(t.Context(), g); err != nil {
		t.Fatal(err)
	}
	for b := range call.Batch {
		if slices.ContainsFunc(Sequence(g.X, b, call.Batch)[call.Length(b)*stack.InputSize():], func(v float32) bool { return v != 0 }) {
			t.Errorf("the gradient of x is not zero past the length of sequence %d", b)
		}
	}
	gradients := inputsOf(g.X, g.Initial, g.Weights)
	objective := func() float64 {
		return Objective(stack.Network(), Input{X: call.X, Batch: call.Batch, Steps: call.Steps, Lengths: call.Lengths, State: call.Initial}, g.Y, g.Final)
	}
	for i, values := range inputsOf(call.X, call.Initial, stack) {
		if len(values) == 0 {
			continue
		}
		if got, want := Slopes(rng, values, gradients[i], ShortStep, objective); !(math.Abs(got-want) <= Tolerance) {
			t.Errorf("lengths %v, array %d of x, state and weights: the slope is %g, want %g", call.Lengths, i, got, want)
		}
	}
}

// A forwardPass is a trainer as a program. It spoils the caller's x and y once it
// has seen them, since a trainer must keep what it needs.
type forwardPass struct{ rnn.Trainer }

func (f forwardPass) Run(ctx context.Context, call rnn.Call) error {
	own := call
	own.X, own.Y = slices.Clone(call.X), slices.Clone(call.Y)
	err := f.Forward(ctx, own)
	copy(call.Y, own.Y)
	poison(own.X)
	poison(own.Y)
	return err
}

// ShortStep suits [Objective], and seldom crosses the corner of a clip or a ReLU.
const ShortStep = 1e-6

// Slopes moves values by a step along a random direction, and returns how fast the objective
// changes: by the gradient, and by measurement. Both are relative to 1 plus the gradient's norm.
// The mask values of [RandomNetwork], 0 and -1, stay as they are, since the objective jumps there.
func Slopes(rng *rand.Rand, values, gradient []float32, step float32, objective func() float64) (predicted, measured float64) {
	original, direction := slices.Clone(values), make([]float32, len(values))
	defer copy(values, original)
	Fill(rng, direction)
	for _, side := range []float32{step, -step} {
		for i, v := range original {
			if v != 0 && v != -1 {
				values[i] = v + side*direction[i]
			}
			if moved := float64(values[i]) - float64(v); !math.IsNaN(moved) {
				predicted += moved * float64(gradient[i]) / float64(2*side)
			}
		}
		measured += objective() / float64(2*side)
	}
	scale := 1 + math.Sqrt(dot(widen(gradient, 0, len(values)), gradient))
	return predicted / scale, measured / scale
}

// FlatState joins the h and c of every layer.
func FlatState(state rnn.State) (flat []float32) {
	for _, layer := range state {
		flat = slices.Concat(flat, layer.H, layer.C)
	}
	return flat
}

func dot(a []float64, b []float32) (sum float64) {
	for i, v := range a {
		sum += v * float64(b[i])
	}
	return sum
}

func (s trainerSuite) eachVariant(t *testing.T) {
	for i, v := range s.variants {
		t.Run(v.Name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(i), 1))
			for _, projection := range []int{5, 0} {
				stack := variedStack(rnn.Geometry{Input: 3, Hidden: 18, Projection: projection, Layers: 2, Bidirectional: true}, v)
				call := stack.RandomCall(3, 3, 1)
				call.Lengths, call.Initial = []int{1, 0, 3}, RandomState(rng, stack, 3)
				CheckGradients(t, rng, NewTrainer(t, s.backend, stack), stack, call)
			}
		})
	}
}

func (s trainerSuite) randomStack(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	CheckGradients(t, rng, NewTrainer(t, s.backend, stack), stack, RaggedCall(rng, stack, 1+rng.IntN(4), 1+rng.IntN(4)))
}

// reused holds a trainer that has seen other weights and calls to a new one, which is
// given zeros for every empty array.
func (s trainerSuite) reused(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	trainer := NewTrainer(t, s.backend, stack)
	for round := range 4 {
		if err := trainer.SetWeights(stack.Randomize(rng.Uint64())); err != nil {
			t.Fatal(err)
		}
		call := RaggedCall(rng, stack, 1+rng.IntN(9), 1+rng.IntN(6))
		if round == 1 {
			clear(call.Lengths)
		}
		g := RandomGradients(rng, stack, call)
		call.Initial, g.Final = stack.NewState(call.Batch), stack.NewState(call.Batch)
		Differentiate(t, NewTrainer(t, s.backend, stack), call, g)
		want := slices.Concat(inputsOf(nil, g.Initial, g.Weights)...)

		other := RandomGradients(rng, stack, call)
		other.Y, other.Final, other.X, call.Initial = g.Y, nil, nil, nil
		Differentiate(t, trainer, call, other)
		if d := rnn.Distance(slices.Concat(inputsOf(nil, other.Initial, other.Weights)...), want); d > Tolerance {
			t.Errorf("round %d: off a new trainer by %g", round, d)
		}
	}
}

func (s trainerSuite) outOfTurn(t *testing.T, rng *rand.Rand) {
	stack := RandomStack(rng, false, s.variants)
	trainer, call := NewTrainer(t, s.backend, stack), RaggedCall(rng, stack, 3, 4)
	g := RandomGradients(rng, stack, call)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for i, before := range []func() error{
		func() error { return nil },
		func() error { return errors.Join(trainer.Forward(t.Context(), call), trainer.Backward(t.Context(), g)) },
		func() error { return errors.Join(trainer.Forward(t.Context(), call), trainer.SetWeights(stack)) },
		func() error {
			if err := trainer.Forward(cancelled, call); !errors.Is(err, context.Canceled) {
				return fmt.Errorf("a cancelled pass returned: %w", err)
			}
			return nil
		},
	} {
		if err := before(); err != nil {
			t.Fatal(err)
		}
		if trainer.Backward(t.Context(), g) == nil {
			t.Errorf("case %d: a backward pass with no forward pass of its own was accepted", i)
		}
	}
	if trainer.SetWeights(rnn.Geometry{Input: 99, Hidden: 1, Layers: len(stack)}.Zeros("other")) == nil {
		t.Error("weights of another shape were accepted")
	}
	CheckGradients(t, rng, trainer, stack, call)
}
