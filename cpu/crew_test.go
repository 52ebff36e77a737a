package cpu

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/lstmrt/lstmrt/rnn"
)

// eventually waits for something that must happen. The test's deadline bounds it.
func eventually(happened func() bool) {
	for !happened() {
		time.Sleep(linger)
	}
}

func hired(t *testing.T, c *crew, threads int) *crew {
	t.Helper()
	team := c.hire(threads, threads, true)
	t.Cleanup(func() {
		team.release()
		c.disband()
	})
	if team.size() != threads {
		t.Fatalf("got %d threads, want %d", team.size(), threads)
	}
	return team
}

func TestEachShareRunsOnce(t *testing.T) {
	team, failure := hired(t, &crew{}, 4), errors.New("failure")
	for round := range 2000 {
		runs := make([]int, 2+round%3)
		err := team.do(len(runs), func(share int) error {
			runs[share]++
			if round%100 == share {
				time.Sleep(2 * linger) // so that the others go to sleep
				return failure
			}
			return nil
		})
		if slices.Min(runs) != 1 || slices.Max(runs) != 1 || (err != nil) != (round%100 < len(runs)) {
			t.Fatalf("round %d: the shares ran %v times, with the error %v", round, runs, err)
		}
	}
}

// Shares stall at random, so that helpers leave a march and join it again.
func TestAStepFollowsAllOfTheOneBefore(t *testing.T) {
	team, rng, failure := hired(t, &crew{}, 4), rand.New(rand.NewPCG(1, 1)), errors.New("failure")
	for round := range 600 {
		shares, steps := 2+round%3, 1+rng.IntN(40)
		late, failing := rng.IntN(4*shares*steps), rng.IntN(4*shares*steps)
		// As with h, each step reads what all wrote in the one before, with no lock.
		done, written := make([]int, shares), [2][]int{make([]int, shares), make([]int, shares)}
		err := team.march(shares, steps, float64(shares), func(share int) error {
			step := done[share]
			if before := written[step%2]; slices.Min(before) != step || slices.Max(before) != step {
				t.Errorf("round %d: share %d began step %d after %v", round, share, step, before)
			}
			switch step*shares + share {
			case failing:
				return failure
			case late:
				time.Sleep(3 * linger)
			}
			done[share], written[1-step%2][share] = step+1, step+1
			return nil
		})
		if want := min(steps, failing/shares); slices.Min(done) != want || slices.Max(done) > min(steps, want+1) || (err != nil) != (want < steps) {
			t.Fatalf("round %d: the shares did %v steps of %d, with the error %v", round, done, want, err)
		}
	}
}

func TestMembersShareNoCacheLine(t *testing.T) {
	if size := unsafe.Sizeof(member{}); bits.UintSize == 64 && size%(4*lineFloats) != 0 {
		t.Errorf("a member takes %d bytes", size)
	}
}

func TestHelpersWorkAndThenSleep(t *testing.T) {
	team, meeting := hired(t, &crew{}, 2), make(chan int)
	err := team.do(2, func(share int) error {
		select {
		case meeting <- share:
		case <-meeting:
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	eventually(func() bool { return team.members[1].state.Load() == asleep })
}

func TestALongShareIsNoStall(t *testing.T) {
	team := []*member{{took: 900}, {took: 100}}
	if byNature, stalled := timeAlone(team, 10), timeAlone(team, 2); byNature <= 900 || stalled > 200 {
		t.Errorf("alone, uneven shares would take %v, and even ones %v", byNature, stalled)
	}
	w := workspace{call: rnn.Call{Batch: 4, Lengths: []int{90, 6, 3, 1}}, order: []int{0, 1, 2, 3}, groups: 2, shares: 2}
	if got := w.timesLastShare(); got != 100.0/7 {
		t.Errorf("the whole is %v times the last share, want 100/7", got)
	}
}

func TestCrewRestsAfterAStall(t *testing.T) {
	team := hired(t, &crew{maxRest: time.Hour}, 2)
	eventually(func() bool {
		err := team.do(2, func(share int) error {
			time.Sleep(time.Duration(share) * 10 * maxDebt)
			return nil
		})
		return err == nil && team.size() == 1
	})
	eventually(func() bool { return team.size() == 2 })
}

func TestRestsGrowUntilSharingPaysAgain(t *testing.T) {
	c := crew{maxRest: time.Hour}
	var rests []time.Duration
	for _, gain := range []time.Duration{-1, -1, -1, 6, -5, -2} {
		c.restUntil = 0
		c.book(gain*time.Millisecond, 0)
		rests = append(rests, c.restUntil/time.Millisecond)
	}
	if want := []time.Duration{1, 2, 4, 0, 0, 1}; !slices.Equal(rests, want) {
		t.Errorf("the rests took %d ms, want %d", rests, want)
	}
}

func TestNoHelpersWhenTheCoresAreTaken(t *testing.T) {
	hired(t, &crew{}, 2)
	var other crew
	team := other.hire(2, 2, true)
	defer team.release()
	if team.size() != 1 {
		t.Errorf("got %d threads, want 1", team.size())
	}
}

func TestCloseEndsTheHelpers(t *testing.T) {
	before := runtime.NumGoroutine()
	stack := rnn.Geometry{Input: 8, Hidden: 64, Layers: 1}.Zeros("lstm")
	p := newProgram(newBackend(availableKernels()[0], 4, 4, smallCaches), stack, false)
	mustRun(t, p, stack.NewCall(8, 8))
	if n := len(p.crew.members) - 1; n != 3 {
		t.Errorf("the program has %d helpers, want 3", n)
	}
	if err := p.Close(); err != nil {
		t.Error(err)
	}
	eventually(func() bool { return runtime.NumGoroutine() <= before })
}
