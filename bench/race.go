package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"
)

const (
	warmCalls = 32 // more than the GPU backend needs to tune itself to a shape
	warmLimit = 500 * time.Millisecond
	shortTurn = 5 * time.Millisecond // long enough that reading the clock costs nothing
	longCall  = 50 * time.Millisecond
	minRounds = 3
)

// A Contender is one way to compute a call.
type Contender struct {
	Name string
	Run  func() error
	// Repeat, if set, makes the timed calls and says how long they took. A contender
	// in another process sets it, so that reaching the process is not timed.
	Repeat func(calls int) (time.Duration, error)
}

// A Timing is how long one call of a contender takes.
type Timing struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"` // the median of the rounds
	Spread  float64 `json:"spread"`  // their interquartile range, as a fraction of the median
	Rounds  int     `json:"rounds"`
}

// A Race times contenders in turns, so that a change in the machine's load or
// clock rate falls on all of them alike.
type Race struct {
	// Budget is about how long each contender is timed for, on average.
	// There are at least three rounds, whatever it is.
	Budget time.Duration
	// Turn is about how long a contender is timed for in one round; 0 for 5 ms.
	Turn time.Duration
	// Settle, if set, is called before each turn. It returns once the previous
	// contender's threads have stopped spinning.
	Settle func() error

	now func() time.Time // time.Now, except in tests
}

// Time warms each contender up, then gives each one turn a round. The timings
// are in the order of the contenders. All calls are made on the calling goroutine.
func (r Race) Time(ctx context.Context, contenders ...Contender) ([]Timing, error) {
	if len(contenders) == 0 {
		return nil, errors.New("a race needs at least one contender")
	}
	if r.now == nil {
		r.now = time.Now
	}
	runtime.GC() // so that the garbage of setting up is not collected during a turn

	lanes := make([]lane, len(contenders))
	for i, c := range contenders {
		lanes[i] = lane{Contender: c, now: r.now, turnTime: cmp.Or(r.Turn, shortTurn)}
	}
	if err := r.round(ctx, lanes, 0, (*lane).warm); err != nil {
		return nil, err
	}
	end := r.now().Add(r.Budget * time.Duration(len(lanes)))
	for round := 0; round < minRounds || r.now().Before(end); round++ {
		if err := r.round(ctx, lanes, round, (*lane).turn); err != nil {
			return nil, err
		}
	}
	timings := make([]Timing, len(lanes))
	for i := range lanes {
		timings[i] = lanes[i].timing()
	}
	return timings, nil
}

// round visits every lane, starting further along in each round.
func (r Race) round(ctx context.Context, lanes []lane, round int, visit func(*lane) error) error {
	for i := range lanes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.Settle != nil {
			if err := r.Settle(); err != nil {
				return err
			}
		}
		l := &lanes[(round+i)%len(lanes)]
		if err := visit(l); err != nil {
			return fmt.Errorf("%s: %w", l.Name, err)
		}
	}
	return nil
}

// A lane is a contender and what has been measured of it.
type lane struct {
	Contender
	now      func() time.Time
	turnTime time.Duration
	fastest  time.Duration // the quickest call of the warm-up
	samples  []float64     // seconds a call, for each turn
}

// warm cuts the warm-up short only if every call is slow: one slow call may be
// a device starting or a kernel compiling.
func (l *lane) warm() error {
	l.fastest = math.MaxInt64
	for calls := 1; calls <= warmCalls; calls++ {
		took, err := l.repeat(1)
		if err != nil {
			return err
		}
		l.fastest = min(l.fastest, took)
		if calls > 1 && time.Duration(calls)*l.fastest > warmLimit {
			break
		}
	}
	return nil
}

// turn first makes untimed calls, which bring the weights back into the caches
// and wake the contender's threads. To a long call neither matters.
func (l *lane) turn() error {
	calls := 1
	if l.fastest < longCall {
		const untimedShare = 4
		calls = 0
		for start := l.now(); calls == 0 || l.now().Sub(start) < l.turnTime/untimedShare; calls++ {
			if err := l.Run(); err != nil {
				return err
			}
		}
		calls = 1 + (calls-1)*untimedShare
	}
	took, err := l.repeat(calls)
	l.samples = append(l.samples, took.Seconds()/float64(calls))
	return err
}

func (l *lane) repeat(calls int) (time.Duration, error) {
	if l.Repeat != nil {
		return l.Repeat(calls)
	}
	start := l.now()
	for range calls {
		if err := l.Run(); err != nil {
			return 0, err
		}
	}
	return l.now().Sub(start), nil
}

func (l *lane) timing() Timing {
	slices.Sort(l.samples)
	n := len(l.samples)
	median := (l.samples[(n-1)/2] + l.samples[n/2]) / 2
	return Timing{Name: l.Name, Seconds: median, Spread: (l.samples[n-1-n/4] - l.samples[n/4]) / median, Rounds: n}
}
