//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable"
)

var unsupported = []string{"peepholes", "cell clip", "gate clip", "projection clip", "relu", "hard sigmoid", "three activations"}

func TestSuite(t *testing.T) { rnntest.Run(t, open(t, Options{}), unsupported...) }

func TestOpaqueBufferIsReadBackAndSet(t *testing.T) {
	// The second geometry takes more than one staging chunk.
	for _, g := range []rnn.Geometry{{Input: 5, Hidden: 9, Projection: 4, Layers: 2, Bidirectional: true}, {Input: 600, Hidden: 800, Layers: 1}} {
		t.Run("", func(t *testing.T) {
			first, second := randomStack(g), g.Zeros("lstm").Randomize(2)
			p := compile(t, open(t, Options{}), first)
			for range settled {
				rnntest.Check(t, p, first, first.RandomCall(2, 2, 1))
			}
			got, err := p.Opaque()
			want, _ := saveable.ToOpaque(p.Layouts()[0], first)
			if err != nil || len(got) != 1 || !slices.Equal(got[0], want) {
				t.Fatalf("the buffer read back differs (%v)", err)
			}
			if err := p.SetOpaque([][]float32{want[1:]}); err == nil {
				t.Error("a short buffer was accepted")
			}
			replacement, _ := saveable.ToOpaque(p.Layouts()[0], second)
			if err := p.SetOpaque([][]float32{replacement}); err != nil {
				t.Fatal(err)
			}
			rnntest.Check(t, p, second, second.RandomCall(2, 2, 1))
		})
	}
}

func TestProgramsShareACardThroughGrowingBuffers(t *testing.T) {
	b := open(t, Options{})
	small, large := smallStack(), randomStack(rnn.Geometry{Input: 64, Hidden: 32, Layers: 2})
	p, q := compile(t, b, small), compile(t, b, large)
	for _, batch := range []int{1, 30, 200} {
		for seed := range uint64(settled) {
			rnntest.Check(t, p, small, small.RandomCall(2, 3, seed))
		}
		rnntest.Check(t, q, large, large.RandomCall(batch, 40, 1))
	}
	rnntest.Check(t, p, small, small.RandomCall(2, 3, 9))
}

func TestManyLengthsKeepFewPlans(t *testing.T) {
	stack := smallStack()
	p := compile(t, open(t, Options{}), stack)
	for steps := 1; steps <= 2*maxPlans; steps++ {
		for range settled {
			rnntest.Check(t, p, stack, stack.RandomCall(1, steps, 1))
		}
	}
	if len(p.plans) != maxPlans {
		t.Errorf("%d plans are kept, want %d", len(p.plans), maxPlans)
	}
	for steps := maxPieceSteps - 20; steps < maxPieceSteps; steps++ {
		rnntest.Check(t, p, stack, stack.RandomCall(1, steps, 1))
	}
	if want := maxCellSteps / maxPieceSteps; len(p.plans) != want {
		t.Errorf("%d long plans are kept, want %d", len(p.plans), want)
	}
}

func TestSequencesBeyondCUDNNsLongest(t *testing.T) {
	b := open(t, Options{NoGraphs: true})
	oneWay := smallStack()
	call := oneWay.RandomCall(3, cuda.MaxSteps+10, 1)
	call.Lengths = []int{5000, call.Steps, 3}
	rnntest.Check(t, compile(t, b, oneWay), oneWay, call)

	both := randomStack(rnn.Geometry{Input: 2, Hidden: 2, Layers: 1, Bidirectional: true})
	err := compile(t, b, both).Run(t.Context(), both.NewCall(1, cuda.MaxSteps+1))
	if err == nil || !strings.Contains(err.Error(), "65535") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}

// leaveFree takes all of the card's memory but the given number of MiB.
func leaveFree(t *testing.T, b *Backend, mebibytes int) {
	var hog cuda.Memory
	onCard(t, b, func() error {
		free, total, err := cuda.MemoryInfo()
		surplus := free - mebibytes<<20/cuda.ElementBytes
		if err == nil && standin.Active() {
			standin.CapMemory(int64(total-surplus) * cuda.ElementBytes)
		} else if err == nil {
			hog, err = cuda.Alloc(surplus)
		}
		return err
	})
	t.Cleanup(func() { _ = b.card.free(&closers{hog}) })
}

func TestBatchesThatDoNotFitAreSplit(t *testing.T) {
	for _, bidirectional := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			b := open(t, Options{})
			stack := randomStack(rnn.Geometry{Input: 256, Hidden: 2, Layers: 2, Bidirectional: bidirectional})
			p := compile(t, b, stack)
			rnntest.Check(t, p, stack, stack.RandomCall(2, 2, 1))
			call := rnntest.RaggedCall(rand.New(rand.NewPCG(1, 1)), stack, 400, 300)
			leaveFree(t, b, 48)
			rnntest.Check(t, p, stack, call)
			if whole := wholeCall(&call, nil); p.ragged != nil && slices.Equal(p.ragged.lengths, whole.lengths()) {
				t.Error("the batch went up whole")
			}
		})
	}
}

func TestOutOfMemoryIsSurvived(t *testing.T) {
	b := open(t, Options{})
	stack := randomStack(rnn.Geometry{Input: 1024, Hidden: 2, Layers: 1, Bidirectional: true})
	p := compile(t, b, stack)
	rnntest.Check(t, p, stack, stack.RandomCall(2, 2, 1))
	leaveFree(t, b, 16)
	if err := p.Run(t.Context(), stack.NewCall(1, 20000)); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("a long sequence: got %v, want out of memory", err)
	}
	if _, err := b.Compile(rnn.Geometry{Input: 2048, Hidden: 1024, Layers: 1}.Zeros("lstm")); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("a large model: got %v, want out of memory", err)
	}
	rnntest.Check(t, p, stack, stack.RandomCall(2, 2, 1))
}

func TestALargeCallDoesNotKeepOtherModelsOffTheCard(t *testing.T) {
	b, stack := open(t, Options{}), randomStack(rnn.Geometry{Input: 256, Hidden: 2, Layers: 1})
	p := compile(t, b, stack)
	rnntest.Check(t, p, stack, stack.RandomCall(400, 200, 1))
	leaveFree(t, b, 16)
	compile(t, b, rnn.Geometry{Input: 2048, Hidden: 1024, Layers: 1}.Zeros("lstm"))
	rnntest.Check(t, p, stack, stack.RandomCall(2, 2, 1))
}

func TestACallWithLittleTimeIsNotHeldUpByTuning(t *testing.T) {
	stack := smallStack()
	p, call := compile(t, open(t, Options{}), stack), stack.RandomCall(2, 3, 1)
	for range settled {
		if err := p.Run(hurried{t.Context()}, call); err != nil {
			t.Fatal(err)
		}
	}
	if p.methods != nil {
		t.Error("a hurried call was tuned")
	}
	rnntest.Check(t, p, stack, call)
	if p.plans[shape{2, 3}].graph == nil {
		t.Error("a later call with time to spare was not tuned")
	}
}

// hurried always has a deadline close ahead, and never reaches it.
type hurried struct{ context.Context }

func (hurried) Deadline() (time.Time, bool) { return time.Now().Add(10 * time.Millisecond), true }

func TestWaitingForTheCardHonoursTheContext(t *testing.T) {
	b, stack := open(t, Options{}), smallStack()
	p := compile(t, b, stack)
	onCard(t, b, func() error {
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if err := p.Run(ctx, stack.NewCall(1, 1)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want context.Canceled", err)
		}
		return nil
	})
}

func TestUseAfterClose(t *testing.T) {
	b, stack := open(t, Options{}), smallStack()
	p := compile(t, b, stack)
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	rnntest.Check(t, p, stack, stack.RandomCall(1, 1, 1))
	if err := errors.Join(p.Close(), p.Close()); err != nil {
		t.Fatal(err)
	}
	_, compileErr := b.Compile(stack)
	_, readErr := p.Opaque()
	for _, err := range []error{p.Run(t.Context(), stack.NewCall(1, 1)), compileErr, readErr} {
		if !errors.Is(err, errClosed) {
			t.Errorf("got %v, want %v", err, errClosed)
		}
	}
}

func TestRepeatedCallsAllocateNothing(t *testing.T) {
	stack := smallStack()
	p, call := compile(t, open(t, Options{}), stack), stack.RandomCall(2, 3, 1)
	run := func() {
		if err := p.Run(context.Background(), call); err != nil {
			t.Error(err)
		}
	}
	for range settled {
		run()
	}
	if n := testing.AllocsPerRun(20, run); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
}
