package cpu

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A task does one share of some work, or of its next step.
type task func(share int) error

// A crew is a backend's helper goroutines. One call at a time hires them, and
// does itself any share that its helper has not started, so it does not depend
// on a helper's waking up or finding a core. A nil crew has only the caller.
type crew struct {
	hired   sync.Mutex
	members []*member // the caller's place, and then the helpers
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
	maxSaved, maxDebt = 10 * time.Millisecond, 200 * time.Microsecond
	earned            = maxSaved / 2 // shows that sharing pays again: more than one time slice can save
	maxFailures       = 6            // each doubles the rest, which starts at the debt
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
	for len(c.members) < threads {
		m := newMember(len(c.members))
		if c.members = append(c.members, m); m.share > 0 {
			c.exited.Go(m.serve)
		}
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
func (c *crew) do(shares int, t task) error {
	if shares == 1 {
		return t(0)
	}
	return c.march(shares, 1, float64(shares), t)
}

// march is do for several shares and some steps. A step starts once all shares of the
// one before are done. The whole work is some times that of the smallest share. Without
// that figure, a share that is long by nature would count as a stall.
func (c *crew) march(shares, steps int, times float64, t task) (err error) {
	team, start := c.members[:shares], now()
	for _, m := range team {
		m.assign(t, team, int64(steps))
	}
	for ; steps > 0 && err == nil; steps-- {
		err = team[0].lead(start + time.Duration(times*float64(team[0].took)))
	}
	for _, h := range team[1:] {
		h.await(math.MaxInt64, 0)
	}
	end := now()
	c.book(timeAlone(team, times)-(end-start), end)
	return err
}

// timeAlone estimates how long one thread would have taken for a team's work. The quickest
// share is the one least likely to have lost its core. Even so, it had to fetch what other
// cores wrote, and would have been quicker alone.
func timeAlone(team []*member, times float64) time.Duration {
	quickest, all := team[0].took, time.Duration(0)
	for _, m := range team {
		quickest, all = min(quickest, m.took), all+m.took
	}
	return min(all, time.Duration(times*float64(quickest))) - quickest/4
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
	for _, h := range c.members {
		close(h.wake)
	}
	c.exited.Wait()
	c.members = nil
}
