package serve

import (
	"cmp"
	"context"
	"math/bits"
	"runtime"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt"
)

// batchValues bounds a batch of joined requests, padding included, and so the time
// for which it holds up the next.
const batchValues = 1 << 20

// A job is a checked request in a model's queue.
type job struct {
	ctx  context.Context
	in   lstmrt.Input
	step step

	done chan struct{} // closed when out and err are set
	out  lstmrt.Output // never written again, so a sequence can keep its State
	err  error

	// Guarded by the model's mutex.
	sequence *sequence   // if it is a step
	lane     *lane       // while it waits there, and not behind another step
	patience *time.Timer // until it starts or is withdrawn; then nil
}

// A lane holds waiting jobs of similar lengths. So short jobs neither wait for long
// ones nor are padded to them.
type lane struct {
	jobs    []*job
	rows    int // their sequences
	workers int
}

func (m *model) submit(j *job) error {
	limits := &m.server.config.Limits
	if broken := m.broken.Load(); broken != nil {
		return broken
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.jobs >= limits.Queue {
		return overloaded.errorf("the model's queue is full, with %d requests; try again later", m.jobs)
	}
	if err := m.joinSequence(j); err != nil {
		return err
	}
	m.jobs++
	j.patience = time.AfterFunc(limits.QueueTimeout, func() {
		m.withdraw(j, overloaded.errorf("the request waited for %v in the model's queue; try again later", limits.QueueTimeout))
	})
	if j.sequence == nil {
		m.enqueue(j)
	} else if len(j.sequence.jobs) == 1 {
		m.advance(j.sequence)
	}
	return nil
}

// queued counts the jobs that wait or run.
func (m *model) queued() int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.jobs
}

// wait returns when the job is out of the queue and of the backend, even if its context ends.
func (m *model) wait(j *job) error {
	select {
	case <-j.done:
	case <-j.ctx.Done():
		m.withdraw(j, j.ctx.Err())
		<-j.done
	}
	return j.err
}

// withdraw fails a job, unless it has started.
func (m *model) withdraw(j *job, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if j.patience == nil {
		return
	}
	if l := j.lane; l != nil {
		l.jobs, l.rows = without(l.jobs, j), l.rows-j.in.Batch
	}
	j.err = err
	m.finish(j)
}

func without(jobs []*job, j *job) []*job {
	i := slices.Index(jobs, j)
	return slices.Delete(jobs, i, i+1)
}

// The methods from here to work need the mutex.

// finish settles a job, and lets the next step of its sequence go.
func (m *model) finish(j *job) {
	s := j.sequence
	first := s != nil && s.jobs[0] == j
	m.settle(j)
	if first {
		m.advance(s)
	}
}

// settle hands a job back to its caller. Only here does a sequence's state change.
func (m *model) settle(j *job) {
	j.stopWaiting()
	j.err = cmp.Or(j.err, j.ctx.Err())
	if s := j.sequence; s != nil {
		if s.jobs = without(s.jobs, j); j.err == nil {
			s.apply(j)
		}
	}
	m.jobs--
	close(j.done)
}

func (j *job) stopWaiting() {
	if j.patience != nil {
		j.patience.Stop()
	}
	j.lane, j.patience = nil, nil
}

// enqueue puts a job in its lane. A lane has one worker, whose batch grows with the
// load, and more only while there are full batches for them.
func (m *model) enqueue(j *job) {
	class := (bits.Len(uint(j.in.Steps-1)) + 1) / 2 // 1 step, up to 4, up to 16, and so on
	if m.fills(j.in.Batch, j.in.Steps) {
		class = -1
	}
	l := m.lanes[class]
	if l == nil {
		l = new(lane)
		m.lanes[class] = l
	}
	j.lane, l.jobs, l.rows = l, append(l.jobs, j), l.rows+j.in.Batch
	if l.workers == 0 || m.fills(l.rows, j.in.Steps) && l.workers < runtime.GOMAXPROCS(0) {
		l.workers++
		go m.work(l)
	}
}

// fills reports whether a batch leaves no room for more.
func (m *model) fills(rows, steps int) bool {
	return rows >= m.server.config.Batch || m.values(rows, steps) >= batchValues
}

// take moves the oldest jobs of a lane to a batch: at least one, if there is any.
func (m *model) take(l *lane, b *batch) {
	b.rows, b.steps = 0, 0
	for _, j := range l.jobs {
		rows, steps := b.rows+j.in.Batch, max(b.steps, j.in.Steps)
		if len(b.jobs) > 0 && (rows > m.server.config.Batch || m.values(rows, steps) > batchValues) {
			break
		}
		j.stopWaiting()
		b.jobs, b.rows, b.steps = append(b.jobs, j), rows, steps
	}
	l.jobs, l.rows = slices.Delete(l.jobs, 0, len(b.jobs)), l.rows-b.rows
}

// work runs a lane's batches until it is empty.
func (m *model) work(l *lane) {
	b := batches.Get().(*batch)
	defer batches.Put(b)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for {
		m.yield(l)
		if m.take(l, b); len(b.jobs) == 0 {
			l.workers--
			return
		}
		m.mutex.Unlock()
		b.run(m)
		m.mutex.Lock()
		for _, j := range b.jobs {
			m.finish(j)
		}
		b.jobs = slices.Delete(b.jobs, 0, len(b.jobs))
	}
}

// yield lets the requests that have arrived, but have had no processor yet, join the
// lane. The scheduler favours a goroutine that was just woken, so without this a busy
// server would run its requests one by one. An idle one loses no time.
func (m *model) yield(l *lane) {
	for seen := 0; l.rows > seen && !m.fills(l.rows, l.jobs[0].in.Steps); {
		seen = l.rows
		m.mutex.Unlock()
		runtime.Gosched()
		m.mutex.Lock()
	}
}
