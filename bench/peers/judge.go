package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// The reference is slow, so only this many sequences of a batch are checked.
const sampled = 4

// A judge holds results to the float64 reference.
type judge struct {
	stack rnn.Stack
	call  rnn.Call
	want  func() (rnn.Call, error)
}

func newJudge(stack rnn.Stack, call rnn.Call) judge {
	return judge{stack, call, sync.OnceValues(func() (rnn.Call, error) {
		program, err := rnntest.Reference{}.Compile(stack)
		if err != nil {
			return rnn.Call{}, err
		}
		defer program.Close()
		want := sample(stack, call)
		return want, program.Run(context.Background(), want)
	})}
}

// verify runs an entrant once and returns its distance from the reference.
func (j judge) verify(e entrant, tolerance float64) (float64, error) {
	if err := e.Run(); err != nil {
		return 0, err
	}
	want, err := j.want()
	if err != nil {
		return 0, err
	}
	got := j.call
	got.Y, got.Final = e.Results()
	got = sample(j.stack, got)
	distance := want.Distance(&got)
	if distance > tolerance {
		return 0, fmt.Errorf("the results lie %.2g from the float64 reference; the limit is %g", distance, tolerance)
	}
	return distance, nil
}

// sample copies a few of a call's sequences, from the first to the last.
func sample(stack rnn.Stack, call rnn.Call) rnn.Call {
	few := rnn.Call{Batch: min(sampled, call.Batch), Steps: call.Steps}
	row := func(i int) int { return i * (call.Batch - 1) / max(1, few.Batch-1) }
	rows := func(values []float32, directions int) (picked []float32) {
		for d := range directions {
			for i := range few.Batch {
				picked = append(picked, rnntest.Sequence(values, d*call.Batch+row(i), directions*call.Batch)...)
			}
		}
		return picked
	}
	state := func(whole rnn.State) (picked rnn.State) {
		for k, layer := range whole {
			picked = append(picked, rnn.LayerState{H: rows(layer.H, len(stack[k].Cells)), C: rows(layer.C, len(stack[k].Cells))})
		}
		return picked
	}
	for i := range few.Batch {
		few.Lengths = append(few.Lengths, call.Length(row(i)))
	}
	few.X, few.Y, few.Initial, few.Final = rows(call.X, 1), rows(call.Y, 1), state(call.Initial), state(call.Final)
	return few
}
