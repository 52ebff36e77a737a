//go:build cuda && cgo && linux

// Package standin lets tests steer and question the GPU stand-in, which the script run in this
// folder puts under a command. Without the stand-in, setters do nothing and reports are empty.
//
// The stand-in's state belongs to the process: tests that change it must not run in parallel.
package standin

/*
#cgo CFLAGS: -D_GNU_SOURCE
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "c/control.h"

static struct control *find_control(void) { return dlsym(RTLD_DEFAULT, "standin_control"); }
static void call_reset(struct control *c) { c->reset(); }
static struct settings *call_lock(struct control *c) { return c->lock(); }
static void call_unlock(struct control *c) { c->unlock(); }
static char *call_report(struct control *c, enum report what) { return c->report(what); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"time"
	"unsafe"
)

var control = C.find_control()

// Active reports whether the process runs on the stand-in.
func Active() bool { return control != nil }

// Reset undoes every setter, and clears the sticky error, the trace and the violations.
// Live objects stay.
func Reset() {
	if Active() {
		C.call_reset(control)
	}
}

// Trace returns the fallible driver and cuDNN calls since [Reset], in order, named as in C source:
// "cuMemAlloc", "cudnnRNNBackwardData_v8".
func Trace() []string { return report(C.REPORT_TRACE) }

// Violations describes each rule broken since [Reset].
func Violations() []string { return report(C.REPORT_VIOLATIONS) }

// Live counts the objects not yet released, by kind. Kinds with none are left out.
func Live() map[string]int {
	counts := map[string]int{}
	for _, kind := range report(C.REPORT_LIVE) {
		counts[kind]++
	}
	return counts
}

// FailCall makes the call with index n in [Trace] fail. After a sticky failure, so does every call
// that needs the driver or a handle. A release that fails still releases, and a synchronization
// that fails drops the queued work.
func FailCall(n int, sticky bool) {
	withSettings(func(s *C.struct_settings) { s.fail_call, s.fail_sticky = C.int64_t(n), C.bool(sticky) })
}

// CapMemory sets the total memory of each device, including what is allocated already.
func CapMemory(bytes int64) {
	withSettings(func(s *C.struct_settings) { s.memory = C.int64_t(bytes) })
}

// SetCapability sets the compute capability of the devices.
func SetCapability(major, minor int) {
	withSettings(func(s *C.struct_settings) { s.major, s.minor = C.int(major), C.int(minor) })
}

// SetCUDNNVersion sets what cudnnGetVersion and cudnnGetCudartVersion return. Zero keeps the real value.
func SetCUDNNVersion(version, cudart int) {
	withSettings(func(s *C.struct_settings) { s.cudnn_version, s.cudart_version = C.int(version), C.int(cudart) })
}

// SetDeviceCount sets the number of devices. With none, cuInit fails.
func SetDeviceCount(n int) {
	withSettings(func(s *C.struct_settings) { s.devices = C.int(n) })
}

// SlowStandard adds a delay to each forward of the standard algorithm, so that timing favours the others.
func SlowStandard(delay time.Duration) {
	withSettings(func(s *C.struct_settings) { s.standard_delay_ns = C.int64_t(delay) })
}

// Corrupt makes the stand-in give wrong answers without an error. It panics unless what is one of:
//
//	"offsets"     cudnnGetRNNWeightParams reports addresses one element too far
//	"results"     every forward is off by 0.005
//	"persistent"  so are only the algorithms other than the standard one
//	"graphs"      so are only graph replays
func Corrupt(what string) {
	bit, ok := map[string]C.uint{
		"offsets":    C.CORRUPT_OFFSETS,
		"results":    C.CORRUPT_RESULTS,
		"persistent": C.CORRUPT_PERSISTENT,
		"graphs":     C.CORRUPT_GRAPHS,
	}[what]
	if !ok {
		panic(fmt.Sprintf("standin: unknown corruption %q", what))
	}
	withSettings(func(s *C.struct_settings) { s.corruptions |= bit })
}

// MathType is a cudnnMathType_t.
type MathType int

// The math types. Only FMAMath rules out TF32.
const (
	NoMath MathType = iota - 1 // nothing was computed
	DefaultMath
	TensorOpMath
	TensorOpMathAllowConversion
	FMAMath
)

// LastMathType returns the math type of the latest forward or backward call since [Reset].
func LastMathType() MathType {
	math := NoMath
	withSettings(func(s *C.struct_settings) { math = MathType(s.last_math_type) })
	return math
}

func withSettings(use func(*C.struct_settings)) {
	if !Active() {
		return
	}
	runtime.LockOSThread() // the lock belongs to a thread
	defer runtime.UnlockOSThread()
	settings := C.call_lock(control)
	defer C.call_unlock(control)
	use(settings)
}

func report(what C.enum_report) []string {
	if !Active() {
		return nil
	}
	text := C.call_report(control, what)
	defer C.free(unsafe.Pointer(text))
	return strings.FieldsFunc(C.GoString(text), func(r rune) bool { return r == '\n' })
}
