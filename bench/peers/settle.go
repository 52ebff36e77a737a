package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// settle waits until no other thread of these processes is running. Each library
// can then keep its own policy of spinning between calls, without taking a core
// from the next contender.
func settle(processes []int) error {
	const patience = 10 * time.Second
	for start := time.Now(); time.Since(start) < patience; {
		if !slices.ContainsFunc(processes, othersRunning) {
			return nil
		}
		// Unlike time.Sleep, this does not wake the Go scheduler's threads.
		pause := syscall.NsecToTimespec(int64(200 * time.Microsecond))
		_ = syscall.Nanosleep(&pause, nil) // an interrupted pause is long enough
	}
	return errors.New("idle threads keep spinning; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")
}

func othersRunning(process int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", process)) // the pattern is sound
	self := strconv.Itoa(syscall.Gettid())
	return slices.ContainsFunc(threads, func(thread string) bool {
		// A thread that has ended since the listing reads as empty.
		status, _ := os.ReadFile(thread + "/status")
		return filepath.Base(thread) != self && bytes.Contains(status, []byte("\nState:\tR"))
	})
}
