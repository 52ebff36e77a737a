package bench

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// A clock moves only when one of its contenders runs.
type clock struct {
	time  time.Time
	turns []string // who ran, without repeats
}

func (c *clock) race(budget time.Duration) Race {
	return Race{Budget: budget, now: func() time.Time { return c.time }}
}

func (c *clock) contender(name string, cost func(call int) time.Duration) Contender {
	calls := 0
	return Contender{Name: name, Run: func() error {
		c.time = c.time.Add(cost(calls))
		c.turns = slices.Compact(append(c.turns, name))
		calls++
		return nil
	}}
}

func steady(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func TestTheMedianIgnoresTuningAndStalls(t *testing.T) {
	const usual = 200 * time.Microsecond
	slowWhen := func(slow time.Duration, when func(call int) bool) func(int) time.Duration {
		return func(call int) time.Duration {
			if when(call) {
				return slow
			}
			return usual
		}
	}
	costs := map[string]func(int) time.Duration{
		"steady":     steady(usual),
		"slow start": slowWhen(3*time.Second, func(call int) bool { return call == 0 || call == 9 }),
		"tuning":     slowWhen(40*usual, func(call int) bool { return call < warmCalls }),
		"stalls":     slowWhen(100*usual, func(call int) bool { return call%200 == 199 }),
	}
	for name, cost := range costs {
		var c clock
		timings, err := c.race(time.Second).Time(t.Context(), c.contender(name, cost))
		if err != nil {
			t.Fatal(err)
		}
		if got := timings[0]; got.Name != name || math.Abs(got.Seconds/usual.Seconds()-1) > 1e-9 || got.Spread > 1e-9 {
			t.Errorf("%s: got %+v, want %v and no spread", name, got, usual)
		}
	}
}

func TestContendersTakeTurnsInRotation(t *testing.T) {
	var c clock
	race := c.race(0)
	race.Settle = func() error {
		c.turns = append(c.turns, ".")
		return nil
	}
	costs := []time.Duration{time.Microsecond, time.Second, time.Millisecond}
	timings, err := race.Time(t.Context(), c.contender("a", steady(costs[0])), c.contender("b", steady(costs[1])), c.contender("c", steady(costs[2])))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(c.turns, ""), ".a.b.c"+".a.b.c"+".b.c.a"+".c.a.b"; got != want {
		t.Errorf("the turns were %s, want %s", got, want)
	}
	for i, got := range timings {
		if math.Abs(got.Seconds/costs[i].Seconds()-1) > 1e-9 || got.Rounds != minRounds {
			t.Errorf("got %+v, want %v in %d rounds", got, costs[i], minRounds)
		}
	}
}

func TestAFailureEndsTheRace(t *testing.T) {
	broken := errors.New("broken")
	for _, failAt := range []int{1, warmCalls + 1, warmCalls + 5} {
		var c clock
		calls := 0
		_, err := c.race(time.Second).Time(t.Context(), Contender{Name: "flaky", Run: func() error {
			c.time = c.time.Add(time.Millisecond)
			if calls++; calls == failAt {
				return broken
			}
			return nil
		}})
		if !errors.Is(err, broken) || !strings.Contains(err.Error(), "flaky") || calls != failAt {
			t.Errorf("failing at call %d: got %v after %d calls", failAt, err, calls)
		}
	}
}

func TestCancellingEndsTheRace(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Race{Budget: time.Hour}.Time(ctx, Contender{Name: "a", Run: func() error { cancel(); return nil }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
