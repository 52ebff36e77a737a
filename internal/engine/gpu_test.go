//go:build cuda && cgo && linux

package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// keepCardOpen also saves each model in the test the card's start-up.
func keepCardOpen(t *testing.T) {
	standin.Watch(t)
	gpu, err := cudnn.Open(cudnn.Options{})
	if err != nil {
		standin.SkipWithoutGPU(t, err)
	}
	t.Cleanup(func() { _ = gpu.Close() })
}

// eager is auto with a router that sees every call as a huge one.
type eager struct{}

func (eager) Compile(stack rnn.Stack) (rnn.Program, error) {
	e, err := New(stack.Network(), Options{})
	if err != nil {
		return nil, err
	}
	favourTheCard(e)
	return asProgram{e}, nil
}

func favourTheCard(e *Engine) {
	for _, stack := range e.stacks {
		if a, ok := stack.Program.(*auto); ok {
			a.router.flops, a.router.gpuFlops = 1e14, 1e14
		}
	}
}

func forwards() int {
	return len(slices.DeleteFunc(standin.Trace(), func(call string) bool { return call != "cudnnRNNForward" && call != "cuGraphLaunch" }))
}

func TestAutoPassesTheSuiteWithLayersOnBothSides(t *testing.T) {
	keepCardOpen(t)
	rnntest.Run(t, eager{})
}

func mixedStack() rnn.Stack {
	stack := rnn.Geometry{Input: 3, Hidden: 5, Layers: 3}.Zeros("lstm").Randomize(1)
	stack[1].Cells[0].CellClip = 0.1
	return stack
}

func TestUnsupportedLayersAreNamed(t *testing.T) {
	keepCardOpen(t)
	stack := mixedStack()
	_, err := New(stack.Network(), Options{Backend: "cudnn"})
	if e, ok := errors.AsType[*rnn.UnsupportedError](err); !ok || e.Cell != "lstm/cell_1" || e.Feature != "clipping" {
		t.Errorf("cudnn: got %v", err)
	}
	for layers, gpu := range map[int]bool{1: false, 2: true} {
		p := rnntest.Compile(t, backend{}, stack[1:][:layers]).(asProgram).Placement()
		if (p.GPU != "") != gpu || !strings.Contains(p.Reason, "lstm/cell_1") || !strings.Contains(p.Reason, "clipping") {
			t.Errorf("auto, %d layers: got %v", layers, p)
		}
	}
}

func TestAutoSendsOnlyLargeCalls(t *testing.T) {
	standin.Need(t)
	stack := rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}.Zeros("lstm").Randomize(1)
	e := rnntest.Compile(t, backend{Threads: 1}, stack).(asProgram)
	rnntest.Check(t, e, stack, stack.RandomCall(32, 20, 1))
	if trace := standin.Trace(); len(trace) > 0 {
		t.Errorf("the card was opened before it could repay that: %v", trace)
	}
	if p := e.Placement(); p.GPU == "" {
		t.Fatalf("got %v", p)
	}
	before := forwards()
	rnntest.Check(t, e, stack, stack.RandomCall(1, 1, 1))
	if forwards() != before {
		t.Error("a single step went to the GPU")
	}
	rnntest.Check(t, e, stack, stack.RandomCall(64, 20, 1))
	if forwards() != before+1 {
		t.Error("a large batch stayed on the CPU")
	}
}

func TestAutoOpensTheCardOnceItWouldHaveRepaidThat(t *testing.T) {
	standin.Need(t)
	a := rnntest.Compile(t, backend{}, smallStack()).(asProgram).stacks[0].Program.(*auto)
	for call := range 4 {
		if a.state.Load() != nil {
			t.Fatalf("the card was opened after %d calls", call)
		}
		a.gpuReady(t.Context(), gpuStartUp/4)
		if a.placing != nil {
			<-a.placing
		}
	}
	if !a.onCard() {
		t.Error("the card was not opened")
	}
}

func TestAutoTriesAFullCardAgain(t *testing.T) {
	standin.Need(t)
	a := rnntest.Compile(t, backend{}, smallStack()).(asProgram).stacks[0].Program.(*auto)
	standin.CapMemory(1 << 20)
	if a.gpuReady(t.Context(), gpuStartUp) {
		t.Fatal("a full card is ready")
	}
	standin.CapMemory(1 << 30)
	if a.gpuReady(t.Context(), gpuStartUp) || !a.gpuReady(t.Context(), retryAfter) {
		t.Error("the card was tried again at once, or never")
	}
}

func TestTheProbeAllowsForLargeWeights(t *testing.T) {
	keepCardOpen(t)
	stack := rnn.Geometry{Input: 128, Hidden: 256, Projection: 128, Layers: 3}.Zeros("lstm").Randomize(1)
	params := stack.Network().Params()
	weights := params.Flat()
	for i := range weights {
		weights[i] *= 20
	}
	if err := params.SetFlat(weights); err != nil {
		t.Fatal(err)
	}
	rnntest.Compile(t, backend{Backend: "cudnn"}, stack)
}

func TestACardThatCannotBeTrustedIsNotUsed(t *testing.T) {
	for mention, arrange := range map[string]func(){
		"probe":  func() { standin.Corrupt("results") },
		"layout": func() { standin.Corrupt("offsets") },
		"no GPU": func() { standin.SetDeviceCount(0) },
		"9.10.2": func() { standin.SetCUDNNVersion(92000, 12090) },
		"memory": func() { standin.CapMemory(1 << 20) },
	} {
		t.Run(mention, func(t *testing.T) {
			standin.Need(t)
			arrange()
			stack := smallStack()
			if _, err := New(stack.Network(), Options{Backend: "cudnn"}); err == nil || !strings.Contains(err.Error(), mention) {
				t.Errorf("cudnn: got %v", err)
			}
			e := rnntest.Compile(t, eager{}, stack).(asProgram)
			rnntest.Check(t, e, stack, stack.RandomCall(2, 3, 1))
			if p := e.Placement(); p.GPU != "" || !strings.Contains(p.Reason, mention) {
				t.Errorf("auto: got %v", p)
			}
		})
	}
}

func TestAutoSurvivesAFailureOfEachCall(t *testing.T) {
	stack := mixedStack()[:2]
	// It returns the placement, and the number of calls, before closing.
	scenario := func(t *testing.T) (Placement, int) {
		program, err := eager{}.Compile(stack)
		if err != nil {
			t.Fatal(err)
		}
		defer program.Close()
		rng := rand.New(rand.NewPCG(1, 1))
		for range 3 {
			call := stack.RandomCall(2, 2, rng.Uint64())
			call.Initial = rnntest.RandomState(rng, stack, 2)
			rnntest.Check(t, program, stack, call)
		}
		return program.(asProgram).Placement(), len(standin.Trace())
	}
	standin.Need(t)
	scenario(t)
	trace := standin.Trace()
	for _, sticky := range []bool{false, true} {
		for n, name := range trace {
			t.Run(fmt.Sprintf("%s %d sticky %v", name, n, sticky), func(t *testing.T) {
				standin.Watch(t)
				standin.FailCall(n, sticky)
				if p, calls := scenario(t); sticky && n < calls && p.GPU != "" {
					t.Errorf("after a fatal error it claims to run on %v", p)
				}
			})
		}
	}
}

func TestWholeNetworksOnTheCard(t *testing.T) {
	keepCardOpen(t)
	menu := rnntest.Everything
	menu.Variants, menu.Separate = nil, false
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		net := rnntest.RandomNetwork(rng, menu)
		e, err := New(net, Options{Backend: []string{"cudnn", "auto"}[seed%2]})
		if err != nil {
			t.Fatal(err)
		}
		favourTheCard(e)
		inputs := []rnntest.Input{rnntest.RaggedInput(rng, net, 4, 6)}
		if net.Vocabulary() > 0 {
			inputs = append(inputs, rnntest.Input{IDs: make([]int, 6), Batch: 2, Steps: 3}) // perhaps all masked
		}
		for _, in := range inputs {
			want := rnntest.RunNetwork(net, in)
			call := Call{rnn.Call{
				Batch: in.Batch, Steps: in.Steps, Lengths: in.Lengths, X: in.X, Initial: in.State,
				Y: make([]float32, len(want.Y)), Final: net.LSTMs().NewState(in.Batch),
			}, in.IDs}
			err := e.Run(t.Context(), call)
			if d := call.Distance(&rnn.Call{Y: want.Y, Final: want.State}); err != nil || d > rnntest.Tolerance || e.Placement().GPU == "" {
				t.Errorf("seed %d: off by %g on %v; error %v", seed, d, e.Placement(), err)
			}
		}
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestARefusedRunOfLayersLeavesNothingOpen(t *testing.T) {
	keepCardOpen(t)
	stack := mixedStack()
	net := &rnn.Network{Layers: []rnn.Layer{stack[0], &rnn.Reverse{Size: 5}, stack[1]}}
	if _, err := New(net, Options{Backend: "cudnn"}); err == nil || !strings.Contains(err.Error(), "clipping") {
		t.Errorf("got %v", err)
	}
}
