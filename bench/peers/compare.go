package main

import (
	"context"
	"fmt"
	"runtime"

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
	pads bool // it has no fast path for lengths, so it is given a ragged batch's padding too
}

var (
	onnxRuntimeLibrary = library{"onnxruntime", newONNXRuntime, false}
	peers              = []library{onnxRuntimeLibrary, {"onednn", newOneDNN, true}, {"pytorch", newPyTorch, true}}
)

// compare holds each library's first results to the float64 reference, then
// races them. The first library is the subject.
func (r Rules) compare(ctx context.Context, shape bench.Shape, libraries []library) (bench.Result, error) {
	runtime.LockOSThread() // OpenMP keeps a team and its settings for each calling thread
	defer runtime.UnlockOSThread()

	stack := shape.Stack()
	padded, err := bench.NewCall(stack, shape.Batch, shape.Steps)
	if err != nil {
		return bench.Result{}, err
	}
	call := padded
	call.Lengths = shape.Lengths()
	exact, full := newJudge(stack, call), newJudge(stack, padded)

	contenders, distances := make([]bench.Contender, len(libraries)), make([]float64, len(libraries))
	var processes []int
	for i, l := range libraries {
		judge, tolerance := exact, rnntest.Tolerance
		if i == 0 {
			tolerance = r.ourTolerance(tolerance)
		}
		if l.pads && shape.Ragged {
			judge = full
		}
		e, err := l.open(stack, judge.call, r.Threads)
		if err == nil {
			defer e.Close()
			distances[i], err = judge.verify(e, tolerance)
		}
		if err != nil {
			return bench.Result{}, fmt.Errorf("%s: %w", l.name, err)
		}
		contenders[i] = bench.Contender{Name: l.name, Run: e.Run}
		if p, ok := e.(*pyTorch); ok {
			contenders[i].Repeat, processes = p.repeat, append(processes, p.process.Process.Pid)
		}
	}
	timings, err := r.race(ctx, contenders, processes...)
	if err != nil {
		return bench.Result{}, err
	}
	result := bench.NewResult(shape.Name, stack.Network(), bench.InputOf(call), timings)
	if result.Distance = &distances[0]; r.machine != nil {
		result.Limit = r.machine.Limit(stack.Network(), bench.InputOf(call))
	}
	return result, nil
}
