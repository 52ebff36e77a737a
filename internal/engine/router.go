package engine

import (
	"cmp"
	"context"
	"math/bits"
	"runtime"
	"sync"
	"time"

	"github.com/lstmrt/lstmrt/rnn"
)

// First guesses, for a GTX-class card beside a recent processor. Measurements replace them.
const (
	gpuCallSeconds       = 50e-6
	gpuStepSeconds       = 2e-6 // for each layer
	gpuFlopsPerSecond    = 1.5e12
	busBytesPerSecond    = 6e9
	layoutBytesPerSecond = 1e9  // between the portable form and cuDNN's
	cpuFlopsPerSecond    = 80e9 // for each thread

	// tinyFlops take the CPU less time than an empty call takes the GPU.
	tinyFlops = 2e6
	// settleCalls is how many calls a side gets before its time counts: the GPU tunes itself at first.
	settleCalls = 6
	// failedStepSeconds is the time put down for a failed call, which keeps calls like it on the CPU.
	failedStepSeconds = 1
	// forgetAfter calls, a class is measured afresh, since load on the machine and the card changes.
	forgetAfter = 4096
)

type side int

const (
	onCPU side = iota
	onGPU
)

// A size is what a call's time depends on.
type size struct {
	batch, longest int
	total          int // valid steps in all sequences
	ragged         bool
}

func sizeOf(call *rnn.Call) size {
	s := size{batch: call.Batch}
	for b := range call.Batch {
		s.longest, s.total = max(s.longest, call.Length(b)), s.total+call.Length(b)
	}
	s.ragged = s.total != s.batch*s.longest
	return s
}

// class groups sizes that lie within a factor of two.
func (s size) class() size {
	return size{batch: bits.Len(uint(s.batch - 1)), longest: bits.Len(uint(s.longest - 1)), ragged: s.ragged}
}

// A timing holds each side's best time for one class, in seconds for each valid step.
type timing struct {
	best  [2]float64
	calls [2]int
}

// A router predicts which side finishes a call sooner.
type router struct {
	flops, gpuFlops float64 // for each step: in all layers, and in those that suit the GPU
	bytes           float64 // that cross the bus for each step
	weightBytes     float64
	layers, threads int

	mutex   sync.Mutex
	timings map[size]timing
	queued  int // calls that are on the GPU or wait for it
}

func newRouter(stack rnn.Stack, threads int) *router {
	r := &router{
		flops:       float64(stack.FlopsPerStep()),
		bytes:       4 * float64(stack.InputSize()+stack.OutputSize()),
		weightBytes: 4 * float64(stack.Network().Params().Size()),
		layers:      len(stack),
		threads:     cmp.Or(threads, runtime.GOMAXPROCS(0)),
		timings:     map[size]timing{},
	}
	for _, layer := range stack {
		if suitsGPU(layer) {
			r.gpuFlops += float64(rnn.Stack{layer}.FlopsPerStep())
		}
	}
	return r
}

func (r *router) tiny(call *rnn.Call) bool {
	return float64(call.Batch)*float64(call.Steps)*r.flops < tinyFlops
}

// saving is how much sooner the GPU is expected to finish. It is negative if the CPU is.
func (r *router) saving(s size) time.Duration {
	r.mutex.Lock()
	seen, queued := r.timings[s.class()], r.queued
	r.mutex.Unlock()

	steps := float64(s.total)
	cpu := steps * r.flops / (cpuFlopsPerSecond * float64(min(r.threads, s.batch)))
	if seen.calls[onCPU] > 0 {
		cpu = steps * seen.best[onCPU]
	}
	gpu := gpuCallSeconds + gpuStepSeconds*float64(s.longest*r.layers) +
		steps*(r.gpuFlops/gpuFlopsPerSecond+r.bytes/busBytesPerSecond) + cpu*(1-r.gpuFlops/r.flops)
	if seen.calls[onGPU] >= settleCalls {
		gpu = steps * seen.best[onGPU]
		// Check the guess for the CPU, unless the GPU is far ahead of it.
		if seen.calls[onCPU] == 0 && cpu < 4*gpu {
			return 0
		}
	}
	return time.Duration((cpu - gpu*float64(1+queued)) * float64(time.Second))
}

// trainingSaving is saving for a forward and a backward pass, which are three times the work.
// The weights also go to the card and their gradients come back, and each changes its layout.
func (r *router) trainingSaving(s size) time.Duration {
	return 3*r.saving(s) - time.Duration(2*r.weightBytes*(1/busBytesPerSecond+1/layoutBytesPerSecond)*float64(time.Second))
}

// run runs a call on one side, and learns from its time.
func (r *router) run(ctx context.Context, where side, program rnn.Program, call rnn.Call, s size) error {
	if where == onGPU {
		r.queue(1)
		defer r.queue(-1)
	}
	start := time.Now()
	err := program.Run(ctx, call)
	if ctx.Err() == nil {
		r.learn(where, s, time.Since(start), err != nil)
	}
	return err
}

func (r *router) queue(calls int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.queued += calls
}

func (r *router) learn(where side, s size, took time.Duration, failed bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	seen, perStep := r.timings[s.class()], took.Seconds()/float64(max(s.total, 1))
	if seen.calls[onCPU]+seen.calls[onGPU] >= forgetAfter {
		seen = timing{}
	}
	switch {
	case failed:
		seen.best[where] = failedStepSeconds
	case seen.calls[where] == 0 || perStep < seen.best[where]:
		seen.best[where] = perStep
	}
	seen.calls[where]++
	r.timings[s.class()] = seen
}
