package cpu

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

// A thread spins before it sleeps: for as long as waking takes and, since it may
// then be put on a busy core for some milliseconds, longer after a long step.
const linger, maxLinger = 100 * time.Microsecond, 2 * time.Millisecond

// The states of a helper.
const (
	asleep  = iota // blocked on wake
	idle           // spinning
	offered        // its next step is there for it, or the caller, to take
	working        // it takes step after step, for as long as the others keep up
	awaited        // working, while the caller is blocked on stopped
)

const noCore = -1

// A member is one share of a [crew]'s task, and the helper that does it. Share 0 has
// no helper. The caller may touch the plain fields only while the helper is not working.
type member struct {
	state atomic.Int32
	avoid atomic.Int32 // the caller's core, if the helper may be on it; otherwise noCore
	done  atomic.Int64 // steps; all that the threads exchange between two of them
	task  task
	steps int64
	team  []*member
	took  time.Duration // for all its steps
	err   error

	share         int
	wake, stopped chan struct{}
	_             [24]byte // makes it a size that is allocated on cache lines of its own
}

func newMember(share int) *member {
	m := &member{share: share, wake: make(chan struct{}, 1), stopped: make(chan struct{}, 1)}
	m.avoid.Store(noCore)
	return m
}

func (m *member) assign(t task, team []*member, steps int64) {
	m.task, m.team, m.steps, m.took, m.err = t, team, steps, 0, nil
	m.done.Store(0)
}

// step does the share's next step, and says how long it took.
func (m *member) step() time.Duration {
	start := now()
	if err := m.task(m.share); err != nil {
		m.err = err
	} else {
		m.done.Add(1)
	}
	took := now() - start
	m.took += took
	return took
}

// lead has the caller see the team through its next step. Alone it would by now have
// reached the given time, and once it is well past that it offers no more steps.
func (m *member) lead(alone time.Duration) error {
	step, helpers, woken := m.done.Load(), m.team[1:], false
	for _, h := range helpers {
		if h.isLeftAt(step) && (step == 0 || now() < alone+maxDebt) && h.state.Swap(offered) == asleep {
			h.wake <- struct{}{}
			woken = true
		}
	}
	if woken {
		makeWay(helpers)
	}
	took := m.step()
	if slices.ContainsFunc(helpers, (*member).isLate) {
		makeWay(helpers)
	}
	for _, h := range helpers {
		if h.isLate() && h.state.CompareAndSwap(offered, idle) {
			h.step()
		}
	}
	err := m.err
	for _, h := range helpers {
		if h.await(step+1, took); h.isLeftAt(step) {
			h.step()
		}
		if h.done.Load() == step {
			err = cmp.Or(err, h.err)
		}
	}
	return err
}

// isLeftAt reports whether the share is due for a step that its helper is not about to take.
func (m *member) isLeftAt(step int64) bool {
	return m.state.Load() <= idle && m.done.Load() == step && m.err == nil
}

func (m *member) isLate() bool { return m.state.Load() == offered }

// makeWay lets any helper run that is waiting for the caller's core, and tells it to leave.
func makeWay(helpers []*member) {
	core := currentCore()
	for _, h := range helpers {
		h.avoid.Store(core)
	}
	yieldCore()
}

// await returns once the helper has done so many steps, or has stopped working.
func (m *member) await(steps int64, worked time.Duration) {
	if !spin(worked, func() bool { return m.done.Load() >= steps || m.state.Load() != working }) && m.state.CompareAndSwap(working, awaited) {
		<-m.stopped
	}
}

// serve is the helper's life.
func (m *member) serve() {
	called := func() bool { return m.state.Load() != idle }
	for range m.wake {
		for took := time.Duration(0); spin(took, called) || !m.state.CompareAndSwap(idle, asleep); {
			if m.avoid.Load() != noCore {
				leaveCore(m.avoid.Swap(noCore))
			}
			if m.state.CompareAndSwap(offered, working) {
				if took = m.follow(); m.state.Swap(idle) == awaited {
					m.stopped <- struct{}{}
				}
			}
		}
	}
}

// follow takes steps until the last, or until some thread is late. It says how long the latest took.
func (m *member) follow() time.Duration {
	for {
		took, done := m.step(), m.done.Load()
		if m.err != nil || done == m.steps || m.state.Load() == awaited {
			return took
		}
		for _, other := range m.team {
			if !spin(took, func() bool { return other.done.Load() >= done }) {
				return took
			}
		}
	}
}

// spin waits for a while after some work, and reports whether something happened.
func spin(worked time.Duration, happened func() bool) bool {
	if happened() {
		return true
	}
	for deadline := now() + min(max(linger, worked/2), maxLinger); !happened(); {
		if now() > deadline {
			return false
		}
	}
	return true
}
