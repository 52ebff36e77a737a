package lstmrt_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

var endurance = flag.Int("endurance", 1, "how many times as long the endurance tests run")

// holdings are what a process could leak.
type holdings struct{ heap, goroutines, descriptors int }

func held() holdings {
	// Only Linux lists them. They come first, since a collection would close a forgotten file.
	open, _ := os.ReadDir("/proc/self/fd")
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return holdings{int(memory.HeapAlloc), runtime.NumGoroutine(), len(open)}
}

// checkNoGrowth waits a while for goroutines that are on their way out.
func checkNoGrowth(t *testing.T, before holdings) {
	t.Helper()
	const slack = 128 << 10
	after := held()
	for try := 0; after.goroutines > before.goroutines && try < 100; try++ {
		time.Sleep(10 * time.Millisecond)
		after = held()
	}
	t.Logf("held %+v, then %+v", before, after)
	if after.heap > before.heap+slack || after.goroutines > before.goroutines || after.descriptors > before.descriptors {
		t.Error("the process grew")
	}
}

func TestEnduranceOfAStream(t *testing.T) {
	const chunk = 10_000
	stack, rng := square(), rand.New(rand.NewPCG(1, 0))
	for _, layer := range stack {
		layer.Cells[0].ForgetBias = 3 // so that errors linger
	}
	s := newStream(t, newModel(t, stack, lstmrt.WithBackend("cpu")))
	// The reference carries its own state, and never sees the stream's.
	want := rnntest.RaggedCall(rng, stack, 1, chunk)
	want.Lengths = nil
	must.Succeed(t, s.SetState(want.Initial))
	exact := rnntest.Compile(t, rnntest.Reference{}, stack)
	before, worst := held(), 0.0
	for range *endurance {
		rnntest.Fill(rng, want.X)
		must.Succeed(t, exact.Run(t.Context(), want))
		size := len(want.X) / chunk
		for at := 0; at < len(want.X); at += size {
			y, err := s.Step(want.X[at : at+size])
			must.Succeed(t, err)
			worst = max(worst, rnn.Distance(y, want.Y[at:at+size]))
		}
		want.Initial, want.Final = want.Final, want.Initial
	}
	t.Logf("off by at most %.3g in %d steps", worst, *endurance*chunk)
	if !(worst <= tolerance) {
		t.Error("the stream drifted")
	}
	checkNoGrowth(t, before)
	runtime.KeepAlive([]any{s, want})
}

func TestEnduranceOfOpeningAndClosing(t *testing.T) {
	for _, path := range []string{
		"tf1-basic-static/model.ckpt", "keras3-zip/model.keras", "keras2-h5/model.h5",
		"torch-state-dict/model.pt", "onnx-external-data/model.onnx",
	} {
		t.Run(path, func(t *testing.T) {
			cycle := func() {
				m, err := lstmrt.Open("testdata/cases/"+path, lstmrt.WithBackend("cpu"), lstmrt.WithThreads(2))
				must.Succeed(t, err)
				in := lstmrt.Input{X: make([]float32, 8*4*m.InputSize()), Batch: 8, Steps: 4}
				must.Succeed(t, m.Run(t.Context(), in, new(lstmrt.Output)))
				must.Succeed(t, m.Close())
			}
			cycle()
			before := held()
			for range 10 * *endurance {
				cycle()
			}
			checkNoGrowth(t, before)
		})
	}
}
