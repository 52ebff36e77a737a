package serve

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"
)

// Limits bound what clients can make a server hold or wait for. A field that is zero
// takes its value from [DefaultLimits].
type Limits struct {
	Body           int64 // bytes in one request, after decompression
	Values         int   // of one request: batch × (a sequence's largest layer, with all its steps, + the state)
	Batch          int   // sequences that are joined into one backend call; 1 turns batching off
	Queue          int   // unanswered requests for each model
	RequestMemory  int64 // bytes for all unanswered requests
	Sequences      int   // live sequences, of all models
	SequenceMemory int64 // bytes for their states
	Connections    int   // on each listener; also gRPC streams, and gRPC calls that are still arriving

	QueueTimeout    time.Duration // for a request to start computing
	SequenceTimeout time.Duration // between the steps of a sequence
	ClientTimeout   time.Duration // for a client to send a request, or to take a response
	DrainTimeout    time.Duration // for the last requests when [Server.Serve] ends
}

// DefaultLimits returns the limits that apply unless others are given.
func DefaultLimits() Limits { return Limits{}.withDefaults() }

func (l Limits) withDefaults() Limits {
	return Limits{
		Body: cmp.Or(l.Body, 16<<20), Values: cmp.Or(l.Values, 1<<24), Batch: cmp.Or(l.Batch, 256),
		Queue: cmp.Or(l.Queue, 1024), RequestMemory: cmp.Or(l.RequestMemory, 1<<30),
		Sequences: cmp.Or(l.Sequences, 100_000), SequenceMemory: cmp.Or(l.SequenceMemory, 512<<20),
		Connections:  cmp.Or(l.Connections, 16384),
		QueueTimeout: cmp.Or(l.QueueTimeout, 5*time.Second), SequenceTimeout: cmp.Or(l.SequenceTimeout, 5*time.Minute),
		ClientTimeout: cmp.Or(l.ClientTimeout, 15*time.Second), DrainTimeout: cmp.Or(l.DrainTimeout, 25*time.Second),
	}
}

func (l Limits) checkSigns() error {
	if min(l.Body, l.RequestMemory, l.SequenceMemory) < 0 || min(l.Values, l.Batch, l.Queue, l.Sequences, l.Connections) < 0 ||
		min(l.QueueTimeout, l.SequenceTimeout, l.ClientTimeout, l.DrainTimeout) < 0 {
		return fmt.Errorf("a limit is negative in %+v; give a positive one, or zero for the default", l)
	}
	return nil
}

// A budget is an amount that goroutines take from and give back, and never wait for.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(n int64) bool {
	for {
		used := b.used.Load()
		if n > b.limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

func (b *budget) give(n int64) { b.used.Add(-n) }
