package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// settle waits until no other thread of this process is running. Each library
// can then keep its own policy of spinning between calls, without taking a core
// from the next contender.
func settle() error {
	const patience = 10 * time.Second
	for start := time.Now(); time.Since(start) < patience; {
		if busy, err := othersRunning(); err != nil || !busy {
			return err
		}
		// Unlike time.Sleep, this does not wake the Go scheduler's threads.
		pause := syscall.NsecToTimespec(int64(200 * time.Microsecond))
		_ = syscall.Nanosleep(&pause, nil) // an interrupted pause is long enough
	}
	return errors.New("idle threads keep spinning; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")
}

func othersRunning() (bool, error) {
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return false, fmt.Errorf("cannot list the threads: %w", err)
	}
	self := strconv.Itoa(syscall.Gettid())
	for _, thread := range threads {
		// A thread that has ended since the listing reads as empty.
		status, _ := os.ReadFile("/proc/self/task/" + thread.Name() + "/status")
		if thread.Name() != self && bytes.Contains(status, []byte("\nState:\tR")) {
			return true, nil
		}
	}
	return false, nil
}
