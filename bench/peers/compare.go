package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// An entrant is a library that is set up to repeat one call.
type entrant interface {
	Run() error
	// Results returns what the latest Run computed, batch-major.
	Results() (y []float32, final rnn.State)
	Close()
}

// A library can set up an entrant.
type library struct {
	name string
	open func(stack rnn.Stack, call rnn.Call, threads int) (entrant, error)
}

var peers = []library{{"onnxruntime", newONNXRuntime}, {"onednn", newOneDNN}}

// compare holds each library's first results to the float64 reference, then
// races them. The first library is the subject.
func compare(ctx context.Context, shape bench.Shape, libraries []library, threads int, budget time.Duration) (bench.Result, error) {
	runtime.LockOSThread() // OpenMP keeps a team and its settings for each calling thread
	defer runtime.UnlockOSThread()

	stack := shape.Stack()
	call, err := bench.NewCall(stack, shape.Batch, shape.Steps)
	if err != nil {
		return bench.Result{}, err
	}
	want, err := reference(ctx, stack, call)
	if err != nil {
		return bench.Result{}, err
	}
	contenders, distances := make([]bench.Contender, len(libraries)), make([]float64, len(libraries))
	for i, l := range libraries {
		e, err := l.open(stack, call, threads)
		if err == nil {
			defer e.Close()
			distances[i], err = verify(e, want)
		}
		if err != nil {
			return bench.Result{}, fmt.Errorf("%s: %w", l.name, err)
		}
		contenders[i] = bench.Contender{Name: l.name, Run: e.Run}
	}

	race := bench.Race{Budget: budget}
	if threads > 1 {
		// Threads that have just woken can share a core for some milliseconds.
		race.Settle, race.Turn = settle, 60*time.Millisecond
	}
	timings, err := race.Time(ctx, contenders...)
	if err != nil {
		return bench.Result{}, err
	}
	result := bench.NewResult(shape.Name, stack.Network(), shape.Batch, shape.Steps, timings)
	result.Distance = &distances[0]
	return result, nil
}

func reference(ctx context.Context, stack rnn.Stack, call rnn.Call) (rnn.Call, error) {
	program, err := rnntest.Reference{}.Compile(stack)
	if err != nil {
		return rnn.Call{}, err
	}
	defer program.Close()
	want := call.Twin()
	return want, program.Run(ctx, want)
}

// verify runs an entrant once and returns its distance from the reference.
func verify(e entrant, want rnn.Call) (float64, error) {
	if err := e.Run(); err != nil {
		return 0, err
	}
	var got rnn.Call
	got.Y, got.Final = e.Results()
	distance := want.Distance(&got)
	if distance > rnntest.Tolerance {
		return 0, fmt.Errorf("the results lie %.2g from the float64 reference; the limit is %g", distance, rnntest.Tolerance)
	}
	return distance, nil
}
