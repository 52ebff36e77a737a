package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

const (
	float32Tolerance = 1e-5
	tf32Tolerance    = 1e-2

	// selfTestRuns makes the shape recur, so that the GPU's tuned paths are tested too.
	selfTestRuns = 8
)

// selfTest compares a backend with the float64 reference, on a ragged and an even batch through
// a bidirectional stack of odd sizes. It says where that ran and how close it came.
func selfTest(ctx context.Context, tf32 bool, options []lstmrt.Option) (string, error) {
	stack := rnn.Geometry{Input: 11, Hidden: 37, Layers: 2, Bidirectional: true}.Zeros("self-test").Randomize(1)
	ragged, even := stack.RandomCall(3, 9, 1), stack.RandomCall(3, 9, 2)
	ragged.Lengths = []int{4, 9, 1}
	reference, err := rnntest.Reference{}.Compile(stack)
	if err != nil {
		return "", err
	}
	if err := errors.Join(reference.Run(ctx, ragged), reference.Run(ctx, even)); err != nil {
		return "", err
	}
	model, err := lstmrt.New(stack.Network(), options...)
	if err != nil {
		return "", err
	}
	defer model.Close()
	var out lstmrt.Output
	distance, tolerance := 0.0, float32Tolerance
	for _, want := range slices.Repeat([]rnn.Call{ragged, even}, selfTestRuns) {
		if err := model.Run(ctx, lstmrt.Input{X: want.X, Batch: want.Batch, Steps: want.Steps, Lengths: want.Lengths}, &out); err != nil {
			return "", err
		}
		distance = max(distance, want.Distance(&rnn.Call{Y: out.Y, Final: out.State}))
	}
	placement := model.Placement()
	if tf32 && placement.GPU != "" {
		tolerance = tf32Tolerance
	}
	if distance > tolerance {
		return "", fmt.Errorf("it is off by %.2g, past the tolerance of %g; %v", distance, tolerance, placement)
	}
	return fmt.Sprintf("within %.2g; %v", distance, placement), nil
}
