package cpu

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLeavingACoreKeepsTheAffinity(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	affinity := func() (set unix.CPUSet) {
		if err := unix.SchedGetaffinity(0, &set); err != nil {
			t.Fatal(err)
		}
		return set
	}
	const tries = 100
	before, moves := affinity(), 0
	for range tries {
		core := currentCore()
		if leaveCore(core); currentCore() != core {
			moves++
		}
	}
	if after := affinity(); after != before {
		t.Errorf("the thread could use the cores %x, and now %x", before, after)
	}
	// The kernel is free to move it back.
	if canMove := before.Count() > 1 && !filtered(); canMove && moves < tries/4 {
		t.Errorf("the thread moved %d times in %d", moves, tries)
	}
}
