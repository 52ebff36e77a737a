package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// A script is random sequences for step-128, with their results from one offline run.
type script struct {
	path    string // of the model, whose name is model
	in      lstmrt.Input
	out     lstmrt.Output
	x, size int // the values in a step of the input, and of the output
}

func newScript(t *testing.T, sequences, steps int) *script {
	shape, err := bench.ParseShape("step-128")
	must.Succeed(t, err)
	s := &script{path: filepath.Join(t.TempDir(), "model.lstm"), x: shape.Input, size: shape.Hidden}
	must.Succeed(t, lstmrt.Save(s.path, shape.Stack().Network()))
	model, err := lstmrt.Open(s.path, lstmrt.WithBackend("cpu"))
	must.Succeed(t, err)
	defer model.Close()
	s.in = lstmrt.Input{X: make([]float32, sequences*steps*s.x), Batch: sequences, Steps: steps}
	rnntest.Fill(rand.New(rand.NewPCG(1, 2)), s.in.X)
	must.Succeed(t, model.Run(t.Context(), s.in, &s.out))
	return s
}

// request asks for n steps of a sequence, from one on.
func (s *script) request(sequence, step, n int) *load.Request {
	x := slices.Clone(s.in.X[(sequence*s.in.Steps+step)*s.x:][:n*s.x])
	return &load.Request{Model: "model", Inputs: []array.Named{exchange.Floats("x", []int{1, n, s.x}, x)}}
}

func (s *script) compare(got []array.Named, sequence, step, n int) error {
	if d := rnn.Distance(got[0].Floats, s.out.Y[(sequence*s.in.Steps+step)*s.size:][:n*s.size]); !(d < 1e-5) {
		return fmt.Errorf("step %d of sequence %d is off its offline result by %g", step, sequence, d)
	}
	return nil
}

// withClients runs work for n clients at once, which take the protocols in turn.
func withClients(t *testing.T, server load.Addresses, n int, protocols []load.Protocol, work func(i int, client load.Client) error) {
	var group sync.WaitGroup
	for i := range n {
		client, err := server.Dial(protocols[i%len(protocols)])
		must.Succeed(t, err)
		group.Go(func() {
			if err := errors.Join(work(i, client), client.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func peakMegabytes(t *testing.T, server *load.Process) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
	must.Succeed(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	must.Succeed(t, err)
	return kibibytes * 1024 / 1e6
}

func (b binary) testManySequences(t *testing.T) {
	const sequences, steps, clients = 10_000, 3, 60
	s := newScript(t, sequences, steps)
	server := b.serve(t, s.path, "--backend", "cpu", "--queue-timeout", "1m")
	var cancellations atomic.Int64
	takeStep := func(client load.Client, sequence, step int, mayCancel bool) error {
		r := s.request(sequence, step, 1)
		r.Parameters = map[string]any{"sequence_id": sequence + 1, "sequence_start": step == 0, "sequence_offset": step}
		poisoned, interrupted := sequence%13 == 0, mayCancel && step == 1 && sequence%7 == 0
		if poisoned {
			r.Inputs[0].Floats[0] = float32(math.NaN())
		}
		if interrupted {
			ctx, cancel := context.WithTimeout(t.Context(), time.Microsecond<<(sequence%16))
			defer cancel()
			if _, err := client.Infer(ctx, r); err != nil {
				cancellations.Add(1)
			}
		}
		// After an interruption the step has applied or not, and the offset lets it apply just once.
		got, err := client.Infer(t.Context(), r)
		switch {
		case interrupted && err != nil && strings.Contains(err.Error(), "is at offset 2"):
			return nil
		case err != nil || poisoned:
			return err
		}
		return s.compare(got, sequence, step, 1)
	}
	for step := range steps {
		withClients(t, server.Addresses, clients, load.Protocols, func(i int, client load.Client) (err error) {
			for sequence := i; sequence < sequences && err == nil; sequence += clients {
				err = takeStep(client, sequence, step, load.Protocols[i%len(load.Protocols)] != load.GRPCStream)
			}
			return err
		})
	}
	samples, err := server.Metrics()
	must.Succeed(t, err)
	live, peak := samples[`lstmrt_sequences{model="model"}`], peakMegabytes(t, server)
	t.Logf("%v live sequences in at most %d MB, with %d cancellations", live, peak, cancellations.Load())
	if live != sequences || peak >= 200 || cancellations.Load() == 0 {
		t.Fail()
	}
	drain(t, server)
}

// Waiting is bounded because the queue is, which the server's own tests check on a fake clock.
func (b binary) testOverload(t *testing.T) {
	const clients, steps, queue = 48, 200, 2
	s := newScript(t, clients, steps)
	server := b.serve(t, s.path, "--backend", "gonum", "--max-queue", fmt.Sprint(queue))
	var served, refused atomic.Int64
	withClients(t, server.Addresses, clients, load.Protocols, func(i int, client load.Client) error {
		for range 5 {
			got, err := client.Infer(t.Context(), s.request(i, 0, steps))
			if err != nil && strings.Contains(err.Error(), "try again later") {
				refused.Add(1)
				continue
			}
			if served.Add(1); err == nil {
				err = s.compare(got, i, 0, steps)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if served.Load() == 0 || refused.Load() == 0 {
		t.Errorf("%d were served and %d refused", served.Load(), refused.Load())
	}
	drain(t, server)
}
