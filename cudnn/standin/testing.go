//go:build cuda && cgo && linux

package standin

import (
	"os"
	"testing"
)

// Watch resets the stand-in, if it is active, and fails the test if it ends with a
// broken rule or a leak.
func Watch(t testing.TB) {
	if !Active() {
		return
	}
	Reset()
	t.Cleanup(func() {
		if violations := Violations(); len(violations) > 0 {
			t.Errorf("the stand-in saw: %q", violations)
		}
		if live := Live(); len(live) > 0 {
			t.Errorf("leaked: %v", live)
		}
		Reset()
	})
}

// Need is [Watch] for a test that cannot run on a real card.
func Need(t testing.TB) {
	t.Helper()
	if !Active() {
		t.Skip("this test needs the stand-in; run it with cudnn/standin/run")
	}
	Watch(t)
}

// SkipWithoutGPU ends a test that could not open a card. That is a failure on the
// stand-in, and wherever LSTMRT_NEED_GPU is set.
func SkipWithoutGPU(t testing.TB, err error) {
	t.Helper()
	if Active() || os.Getenv("LSTMRT_NEED_GPU") != "" {
		t.Fatal(err)
	}
	t.Skipf("there is neither a GPU nor the stand-in: %v", err)
}
