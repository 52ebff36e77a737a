package cpu

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Linux may wake a thread on its waker's core while others are idle, and leave both
// there for tens of milliseconds. So a helper checks where it is, and moves.

// currentCore is the core that runs the calling thread, or noCore.
func currentCore() int32 {
	core := int32(noCore)
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // a failure leaves noCore
	return core
}

// yieldCore lets a thread run that is waiting for this core, if it could then leave.
func yieldCore() {
	if !filtered() {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

// leaveCore moves the calling thread if it is on the given core and may use another.
// Afterwards it may use the same cores as before.
func leaveCore(core int32) {
	if core == noCore || core != currentCore() || filtered() {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	others := allowed
	others.Clear(int(core))
	if unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it holds the cores that were just accepted
	}
}

// filtered reports whether seccomp may forbid system calls. Some filters, such as
// systemd's ~@resources, kill a process that sets an affinity.
func filtered() bool {
	mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return err != nil || mode != 0
}
