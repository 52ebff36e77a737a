package serve

import (
	"errors"
	"fmt"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// sequenceOverhead is about what a sequence takes besides its state and its id, in bytes.
const sequenceOverhead = 512

// A sequenceID is a number or a text, so 7 and "7" differ. The zero value names no sequence.
type sequenceID struct {
	number uint64
	text   string
}

func (id sequenceID) String() string {
	if id.text != "" {
		return fmt.Sprintf("%.80q", id.text)
	}
	return fmt.Sprint(id.number)
}

// A step is a request's place in a sequence, if it has one.
type step struct {
	id         sequenceID
	start, end bool
	offset     uint64 // the time steps that the client believes to have come before
	hasOffset  bool
}

func (s *step) check(m *model, in *lstmrt.Input) error {
	switch {
	case s.id == sequenceID{} && (s.start || s.end || s.hasOffset):
		return errors.New("sequence_start, sequence_end and sequence_offset need a sequence_id that is neither 0 nor empty")
	case s.id == sequenceID{}:
		return nil
	case m.cannotStream != nil:
		return m.cannotStream
	case in.Batch != 1:
		return fmt.Errorf("x has a batch of %d, but a step of a sequence has a batch of 1; send each sequence its own request", in.Batch)
	case in.State != nil && !s.start:
		return errors.New("the server holds this sequence's state, so h_K and c_K may come only with sequence_start")
	}
	return nil
}

// A sequence is a state that the server holds for a client. The model's mutex guards it.
// A step never writes to the state: one that succeeds replaces it.
type sequence struct {
	id     sequenceID
	state  rnn.State // nil before a start has succeeded, and after an end
	offset uint64    // its time steps so far
	jobs   []*job    // in order of arrival; only the first can be in a lane or running

	idleSince time.Time
	expiry    *time.Timer
}

// joinSequence puts a job that is a step behind the others of its sequence.
func (m *model) joinSequence(j *job) error {
	id := j.step.id
	if id == (sequenceID{}) {
		return nil
	}
	s := m.sequences[id]
	if s == nil {
		if !j.step.start {
			return m.unknownSequence(id)
		}
		if err := m.reserveSequence(id); err != nil {
			return err
		}
		s = &sequence{id: id}
		s.expiry = time.AfterFunc(m.server.config.SequenceTimeout, func() { m.expire(s) })
		m.sequences[id] = s
	}
	j.sequence, s.jobs = s, append(s.jobs, j)
	return nil
}

func (m *model) unknownSequence(id sequenceID) error {
	return notFound.errorf("the sequence %v is unknown: it has not started, has ended, was idle for %v, or is on another replica; begin it with sequence_start",
		id, m.server.config.SequenceTimeout)
}

func (m *model) sequenceBytes(id sequenceID) int64 {
	return int64(4*m.stateSize + len(id.text) + sequenceOverhead)
}

func (m *model) reserveSequence(id sequenceID) error {
	const remedy = "end some with sequence_end, let the client hold the state, or raise"
	s := m.server
	if !s.sequences.take(1) {
		return tooMany.errorf("the server holds its limit of %d sequences; %s --max-sequences", s.sequences.limit, remedy)
	}
	if !s.sequenceMemory.take(m.sequenceBytes(id)) {
		s.sequences.give(1)
		return tooMany.errorf("the server's %d bytes for sequences are in use; %s --sequence-memory", s.sequenceMemory.limit, remedy)
	}
	return nil
}

// advance queues a sequence's next step, now that those before it have settled.
func (m *model) advance(s *sequence) {
	for len(s.jobs) > 0 {
		j := s.jobs[0]
		switch {
		case j.step.start:
		case s.state == nil:
			j.err = m.unknownSequence(s.id)
		case j.step.hasOffset && j.step.offset != s.offset:
			j.err = outOfOrder.errorf("sequence_offset is %d, but the sequence %v is at offset %d; send the step that comes there", j.step.offset, s.id, s.offset)
		default:
			j.in.State = s.state
		}
		if j.err == nil {
			m.enqueue(j)
			return
		}
		m.settle(j)
	}
	if s.state == nil {
		m.free(s)
		return
	}
	s.idleSince = time.Now()
	s.expiry.Reset(m.server.config.SequenceTimeout)
}

// apply records a step that has succeeded.
func (s *sequence) apply(j *job) {
	if j.step.start {
		s.offset = j.step.offset
	}
	sizes := rnn.Call{Steps: j.in.Steps, Lengths: j.in.Lengths}
	s.state, s.offset = j.out.State, s.offset+uint64(sizes.Length(0))
	if j.step.end {
		s.state = nil
	}
}

// expire frees an idle sequence. Its timer may have fired just as a step came.
func (m *model) expire(s *sequence) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.sequences[s.id] == s && len(s.jobs) == 0 && time.Since(s.idleSince) >= m.server.config.SequenceTimeout {
		m.free(s)
		m.meters.expired.Inc()
	}
}

func (m *model) free(s *sequence) {
	s.expiry.Stop()
	delete(m.sequences, s.id)
	m.server.sequences.give(1)
	m.server.sequenceMemory.give(m.sequenceBytes(s.id))
}
