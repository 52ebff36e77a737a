package main

import (
	"context"
	"os"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// Rules are what all contenders get alike, and the settings of lstmrt.
type Rules struct {
	Threads   int           `default:"1" help:"Threads for each contender."`
	Time      time.Duration `default:"1s" help:"About how long to time each contender on each shape."`
	Backend   string        `default:"cpu" enum:"cpu,gonum,auto" help:"The backend of lstmrt to time: cpu, gonum or auto."`
	Precision string        `default:"float32" enum:"float32,int16" help:"The precision of lstmrt: float32 or int16. The peers stay in float32."`

	machine *bench.Machine // nil if it cannot be measured
}

func (r Rules) options() []lstmrt.Option {
	return []lstmrt.Option{lstmrt.WithBackend(r.Backend), lstmrt.WithThreads(r.Threads), lstmrt.WithPrecision(r.Precision)}
}

func (r Rules) rounds() bool { return r.Precision == "int16" }

// ourTolerance is how far lstmrt may be off, given how far it may be in float32.
func (r Rules) ourTolerance(inFloat32 float64) float64 {
	if r.rounds() {
		return rnntest.Int16Tolerance
	}
	return inFloat32
}

// race times contenders, some of which may work in other processes.
func (r Rules) race(ctx context.Context, contenders []bench.Contender, processes ...int) ([]bench.Timing, error) {
	race := bench.Race{Budget: r.Time}
	if r.Threads > 1 {
		// Threads that have just woken can share a core for some milliseconds.
		race.Turn = 60 * time.Millisecond
		race.Settle = func() error { return settle(append(processes, os.Getpid())) }
	}
	return race.Time(ctx, contenders...)
}
