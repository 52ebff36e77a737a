package cpu

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// A task does one share of some work.
type task func(share int) error

// A crew is a backend's helper goroutines. One call at a time hires them, and
// does itself any share that its helper has not started, so it never waits for
// a helper to wake up or to find a core. A nil crew has only the caller.
type crew struct {
	hired   sync.Mutex
	helpers []*helper
	exited  sync.WaitGroup

	threads  int           // for the present call, the caller included
	released time.Duration // when the last call ended

	// When other work has the cores, threads wait for one another longer than they
	// save. The crew keeps an account of that, and rests once it is in debt: briefly
	// after a lone stall, and longer each time that it has earned nothing in between.
	saved     time.Duration
	failures  int
	restUntil time.Duration
	maxRest   time.Duration
}

const (
	// A thread spins before it sleeps: for as long as waking takes and, since it may
	// then be put on a busy core for some milliseconds, longer after a long share.
	linger, maxLinger = 100 * time.Microsecond, 2 * time.Millisecond

	maxSaved, maxDebt = 10 * time.Millisecond, 200 * time.Microsecond
	earned            = time.Millisecond // shows that sharing pays again
	maxFailures       = 6                // each doubles the rest, which starts at the debt
)

// busy counts the threads, over all programs, that are in calls large enough to share.
var busy atomic.Int64

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// hire returns the crew with up to the given number of threads, or nil if the
// caller had better work alone. Either must be released. A short call is worth
// helpers only on the heels of another, since they will then stay awake.
func (c *crew) hire(threads, procs int, long bool) *crew {
	free := procs + 1 - int(busy.Add(1))
	if min(threads, free) < 2 || !c.hired.TryLock() {
		return nil
	}
	for len(c.helpers) < threads-1 {
		h := &helper{share: len(c.helpers) + 1, wake: make(chan struct{}, 1), done: make(chan struct{}, 1)}
		c.helpers = append(c.helpers, h)
		c.exited.Go(h.serve)
	}
	threads = min(threads, free)
	if !long && (c.resting() || now() > c.released+linger/2) {
		threads = 1
	}
	busy.Add(int64(threads - 1))
	c.threads = threads
	return c
}

func (c *crew) release() {
	if c == nil {
		busy.Add(-1)
		return
	}
	busy.Add(int64(-c.threads))
	c.released = now()
	c.hired.Unlock()
}

// size is the number of threads worth using now.
func (c *crew) size() int {
	if c == nil || c.threads == 1 || c.resting() {
		return 1
	}
	return c.threads
}

func (c *crew) resting() bool {
	if c.restUntil != 0 && now() >= c.restUntil {
		c.restUntil = 0
	}
	return c.restUntil != 0
}

// do runs every share of a task, and returns the first error. The caller takes
// share 0, and each other share always goes to the same helper.
func (c *crew) do(shares int, t task) error { return c.doUneven(shares, float64(shares), t) }

// doUneven is do for a task whose whole work is some times that of its smallest share.
// Without that figure, a share that is long by nature would count as a stall.
func (c *crew) doUneven(shares int, times float64, t task) error {
	if shares == 1 {
		return t(0)
	}
	helpers, start := c.helpers[:shares-1], now()
	for _, h := range helpers {
		h.offer(t)
	}
	own, err := timed(t, 0)
	quickest := own
	for _, h := range helpers {
		if h.state.CompareAndSwap(offered, idle) {
			h.took, h.err = timed(t, h.share)
		}
	}
	for _, h := range helpers {
		h.await(own)
		quickest, err = min(quickest, h.took), cmp.Or(err, h.err)
	}
	// The quickest share is the one least likely to have lost its core.
	end := now()
	c.book(time.Duration(times*float64(quickest))-(end-start), end)
	return err
}

// book enters the time that sharing a task saved, or lost.
func (c *crew) book(gain, at time.Duration) {
	switch c.saved = min(c.saved+gain, maxSaved); {
	case c.saved > earned:
		c.failures = 0
	case c.saved < -maxDebt:
		c.restUntil = at + min(-c.saved<<c.failures, c.maxRest)
		c.saved, c.failures = 0, min(c.failures+1, maxFailures)
	}
}

// disband ends the helpers once they are free. The next call to hire them starts new ones.
func (c *crew) disband() {
	c.hired.Lock()
	defer c.hired.Unlock()
	for _, h := range c.helpers {
		close(h.wake)
	}
	c.exited.Wait()
	c.helpers = nil
}

func timed(t task, share int) (time.Duration, error) {
	start := now()
	err := t(share)
	return now() - start, err
}

// The states of a helper.
const (
	asleep  = iota // blocked on wake
	idle           // spinning
	offered        // its share is there for it, or the caller, to take
	working
	awaited // working, while the caller is blocked on done
)

type helper struct {
	state atomic.Int32
	task  task
	took  time.Duration
	err   error

	share      int
	wake, done chan struct{}
	_          [64]byte // makes it a size that is allocated on cache lines of its own
}

func (h *helper) offer(t task) {
	h.task = t
	if h.state.Swap(offered) == asleep {
		h.wake <- struct{}{}
	}
}

func (h *helper) await(own time.Duration) {
	if !h.leaves(working, own) && h.state.CompareAndSwap(working, awaited) {
		<-h.done
	}
}

func (h *helper) serve() {
	for range h.wake {
		for took := time.Duration(0); h.leaves(idle, took) || !h.state.CompareAndSwap(idle, asleep); {
			if h.state.CompareAndSwap(offered, working) {
				took, h.err = timed(h.task, h.share)
				h.took = took
				if h.state.Swap(idle) == awaited {
					h.done <- struct{}{}
				}
			}
		}
	}
}

// leaves spins for a while after some work, and reports whether the helper left the given state.
func (h *helper) leaves(state int32, worked time.Duration) bool {
	for deadline := now() + min(max(linger, worked/2), maxLinger); h.state.Load() == state; {
		if now() > deadline {
			return false
		}
	}
	return true
}
