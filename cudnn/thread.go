//go:build cuda && cgo && linux

package cudnn

import (
	"runtime"
	"syscall"
	"time"
)

// A thread runs tasks on one OS thread, to which a CUDA context and a cuDNN
// handle belong. It takes one caller at a time.
type thread struct {
	tasks   chan func() error
	results chan error
	poll    time.Duration
}

func startThread() *thread {
	t := &thread{tasks: make(chan func() error, 1), results: make(chan error, 1)}
	if runtime.GOMAXPROCS(0) > 1 {
		// Waking a sleeping thread takes as long as a small call, so both sides poll first.
		t.poll = 300 * time.Microsecond
	}
	go func() {
		runtime.LockOSThread() // never unlocked: the thread ends, and its context with it
		for {
			task := receive(t.tasks, t.poll)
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
	return receive(t.results, t.poll)
}

func (t *thread) stop() { close(t.tasks) }

func receive[T any](from <-chan T, poll time.Duration) T {
	for start := time.Now(); time.Since(start) < poll; {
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
