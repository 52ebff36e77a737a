package engine

import (
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/rnn"
)

func TestFirstGuesses(t *testing.T) {
	for _, c := range []struct {
		hidden, batch, steps int
		gpu                  bool
	}{{128, 1, 1, false}, {32, 1, 100, false}, {32, 1, 10000, false}, {512, 64, 50, true}, {1024, 1, 100, true}} {
		r := newRouter(rnn.Geometry{Input: 32, Hidden: c.hidden, Layers: 1}.Zeros(""), 2)
		call := rnn.Call{Batch: c.batch, Steps: c.steps}
		if gpu := !r.tiny(&call) && r.saving(sizeOf(&call)) > 0; gpu != c.gpu {
			t.Errorf("%+v: the GPU is chosen: %v", c, gpu)
		}
	}
}

func TestMeasurementsReplaceGuesses(t *testing.T) {
	s := sizeOf(&rnn.Call{Batch: 64, Steps: 50})
	// onGPUOf counts the calls, out of 100, that go to the GPU.
	onGPUOf := func(r *router, took [2]time.Duration, gpuFails bool) (n int) {
		for range 100 {
			where := onCPU
			if r.saving(s) > 0 {
				where, n = onGPU, n+1
			}
			r.learn(where, s, took[where], gpuFails && where == onGPU)
		}
		return n
	}
	fresh := func() *router { return newRouter(rnn.Geometry{Input: 256, Hidden: 512, Layers: 2}.Zeros(""), 2) }
	fast, slow := [2]time.Duration{100 * time.Millisecond, 10 * time.Millisecond}, [2]time.Duration{100 * time.Millisecond, 120 * time.Millisecond}
	if n := onGPUOf(fresh(), slow, false); n != settleCalls {
		t.Errorf("a slow card got %d calls", n)
	}
	r := fresh()
	if n := onGPUOf(r, fast, true); n != settleCalls {
		t.Errorf("a failing card got %d calls", n)
	}
	for range forgetAfter / 100 {
		onGPUOf(r, fast, false)
	}
	if n := onGPUOf(r, fast, false); n != 100 {
		t.Errorf("a fast card that failed long ago got %d calls", n)
	}
	if r.queue(20); r.saving(s) > 0 {
		t.Error("a call joins a queue that is slower than the CPU")
	}
}
