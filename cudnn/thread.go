//go:build cuda && cgo && linux

package cudnn

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// A thread runs tasks on one OS thread, to which a CUDA context and a cuDNN
// handle belong. It takes one caller at a time.
type thread struct {
	tasks   chan func() error
	results chan error
}

var multicore = runtime.GOMAXPROCS(0) > 1

func startThread() *thread {
	t := &thread{tasks: make(chan func() error, 1), results: make(chan error, 1)}
	go func() {
		runtime.LockOSThread() // never unlocked: the thread ends, and its context with it
		for {
			task := receive(t.tasks)
			if task == nil {
				return
			}
			t.results <- task()
		}
	}()
	return t
}

func (t *thread) run(task func() error) error {
	t.tasks <- task
	return receive(t.results)
}

func (t *thread) stop() { close(t.tasks) }

// receive polls before it sleeps, because waking a thread takes as long as a small call.
func receive[T any](from <-chan T) T {
	const poll = 300 * time.Microsecond
	for start := time.Now(); multicore && time.Since(start) < poll; {
		select {
		case v := <-from:
			return v
		default:
			// The other side may be waiting for this very core.
			_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return <-from
}

// share does n jobs on this and further goroutines. Each takes the next job as
// it comes free, so one that is slow to wake holds nothing up.
func share(n, workers int, job func(int)) {
	var taken, finished atomic.Int64
	done := make(chan struct{})
	work := func() {
		for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
			if job(i - 1); int(finished.Add(1)) == n {
				close(done)
			}
		}
	}
	for range workers - 1 {
		go work()
	}
	work()
	receive(done)
}
