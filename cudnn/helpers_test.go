//go:build cuda && cgo && linux

package cudnn

import (
	"runtime"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// settled is enough calls of one shape for tuning and capture to have happened.
const settled = callsBeforeCapture + 2

// However slow the machine is, tests see the tuned paths.
func init() { quickCall = time.Hour }

// open opens the card or the stand-in for the length of a test.
func open(t testing.TB, options Options) *Backend {
	t.Helper()
	standin.Watch(t)
	b, err := Open(options)
	if err != nil {
		standin.SkipWithoutGPU(t, err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func compile(t testing.TB, b *Backend, stack rnn.Stack) *Program {
	t.Helper()
	return rnntest.Compile(t, b, stack).(*Program)
}

func randomStack(g rnn.Geometry) rnn.Stack { return g.Zeros("lstm").Randomize(1) }

func smallStack() rnn.Stack { return randomStack(rnn.Geometry{Input: 3, Hidden: 5, Layers: 1}) }

// onCard runs f on the card's thread.
func onCard(t testing.TB, b *Backend, f func() error) {
	t.Helper()
	if err := b.card.do(t.Context(), f); err != nil {
		t.Fatal(err)
	}
}

// stirThreads makes the scheduler move any goroutine that is not locked to its thread.
func stirThreads() {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		close(done)
	}()
	<-done
}
