//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// failEachCall runs a scenario once for each driver and cuDNN call that it makes,
// with that call failing: for once, and then for good.
func failEachCall(t *testing.T, scenario func(t *testing.T) error) {
	standin.Need(t)
	if err := scenario(t); err != nil {
		t.Fatal(err)
	}
	trace := standin.Trace()
	t.Logf("%d calls", len(trace))
	for _, sticky := range []bool{false, true} {
		for n, name := range trace {
			t.Run(fmt.Sprintf("%s %d sticky %v", name, n, sticky), func(t *testing.T) {
				standin.Watch(t)
				standin.FailCall(n, sticky)
				if err := scenario(t); sticky && err == nil && n < slices.Index(trace, "cudnnRNNForward") {
					t.Error("no error")
				}
			})
		}
	}
}

// checked runs a call, and fails the test on a wrong result but not on an error.
func checked(t *testing.T, stack rnn.Stack, call rnn.Call, run func(rnn.Call) error) error {
	want := call.Twin()
	if err := errors.Join(rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), want), run(call)); err != nil {
		return err
	}
	if d := call.Distance(&want); d > rnntest.Tolerance {
		t.Errorf("a wrong result, off by %g", d)
	}
	return nil
}

func TestEveryCallOfAProgramMayFail(t *testing.T) {
	stack := smallStack()
	failEachCall(t, func(t *testing.T) error {
		b, err := Open(Options{})
		if err != nil {
			return err
		}
		p, err := b.Compile(stack)
		if err != nil {
			return errors.Join(err, b.Close())
		}
		calls := []rnn.Call{rnntest.RaggedCall(rand.New(rand.NewPCG(1, 1)), stack, 4, 3)}
		for seed := range uint64(settled) {
			calls = append(calls, stack.RandomCall(2, 2, seed))
		}
		var failures []error
		for _, call := range calls {
			if err := checked(t, stack, call, func(call rnn.Call) error { return p.Run(t.Context(), call) }); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) > 1 && !errors.Is(failures[len(failures)-1], ErrDeviceLost) {
			t.Errorf("one fault failed several calls: %v", failures)
		}
		_, err = p.(*Program).Opaque()
		return errors.Join(errors.Join(failures...), err, p.Close(), b.Close())
	})
}

func TestEveryCallOfATrainerMayFail(t *testing.T) {
	stack := smallStack()
	var want []float32
	failEachCall(t, func(t *testing.T) error {
		b, err := Open(Options{})
		if err != nil {
			return err
		}
		trainer, err := b.NewTrainer(stack)
		if err != nil {
			return errors.Join(err, b.Close())
		}
		var failures []error
		for range 2 {
			call := stack.RandomCall(2, 2, 1)
			g := gradientsFor(stack, call, call.Y, nil)
			err := checked(t, stack, call, func(call rnn.Call) error { return trainer.Forward(t.Context(), call) })
			if err == nil {
				err = trainer.Backward(t.Context(), g)
			}
			got := slices.Concat(g.X, g.Weights.Network().Params().Flat())
			switch {
			case err != nil:
				failures = append(failures, err)
			case want == nil:
				want = got
			default:
				expectClose(t, "a gradient", got, want)
			}
		}
		if len(failures) > 1 && !errors.Is(failures[1], ErrDeviceLost) {
			t.Errorf("one fault failed both rounds: %v", failures)
		}
		return errors.Join(errors.Join(failures...), trainer.Close(), b.Close())
	})
}

func TestUnusableHostsAreExplained(t *testing.T) {
	for _, c := range []struct {
		arrange func()
		device  int
		mention string
	}{
		{func() { standin.SetDeviceCount(0) }, 0, "no GPU"},
		{func() {}, 3, "--device"},
		{func() {}, -1, "--device"},
		{func() { standin.SetCUDNNVersion(91100, 12090) }, 0, "9.10.2"},
		{func() { standin.SetCUDNNVersion(91002, 13000) }, 0, "9.10.2"},
		{func() { standin.SetCapability(9, 0); standin.SetCUDNNVersion(92000, 14000) }, 0, "update the driver"},
	} {
		t.Run(c.mention, func(t *testing.T) {
			standin.Need(t)
			c.arrange()
			if _, err := Open(Options{Device: c.device}); err == nil || !strings.Contains(err.Error(), c.mention) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// Libraries load once, so each host is a process of its own, without the layer over cuDNN.
func TestMissingLibrariesAreNamed(t *testing.T) {
	if mention := os.Getenv("LSTMRT_TEST_MISSING"); mention != "" {
		if _, err := Open(Options{}); err == nil {
			t.Skip("this host has it installed")
		} else if !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v", err)
		}
		return
	}
	standin.Need(t)
	folders := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) // the fake driver's, then cuDNN's
	for n, mention := range []string{"NVIDIA driver", "cuDNN 9", "cuBLAS"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = []string{"LSTMRT_TEST_MISSING=" + mention, "LD_LIBRARY_PATH=" + strings.Join(folders[:n], ":")}
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("without %s: %v\n%s", mention, err, output)
		}
	}
}

func TestASecondDevice(t *testing.T) {
	standin.Need(t)
	standin.SetDeviceCount(2)
	stack := smallStack()
	for device := range 2 {
		b, err := Open(Options{Device: device})
		if err != nil {
			t.Fatal(err)
		}
		rnntest.Check(t, compile(t, b, stack), stack, stack.RandomCall(2, 2, 1))
		if err := b.Close(); err != nil || len(cards.open) != device+1 {
			t.Errorf("%d cards are open (%v)", len(cards.open), err)
		}
	}
}

func TestAnotherLayoutIsRefused(t *testing.T) {
	standin.Need(t)
	b := open(t, Options{})
	standin.Corrupt("offsets")
	if _, err := b.Compile(smallStack()); err == nil || !strings.Contains(err.Error(), "layout") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyMethodsThatAgreeAreChosen(t *testing.T) {
	for _, c := range []struct {
		name, corrupt     string
		options           Options
		persistent, graph bool
	}{
		{"sound", "", Options{}, true, true},
		{"wrong algorithms", "persistent", Options{}, false, true},
		{"wrong graphs", "graphs", Options{}, true, false},
		{"no tuning", "", Options{NoTuning: true}, false, true},
		{"no graphs", "", Options{NoGraphs: true}, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			standin.Need(t)
			stack := smallStack()
			p := compile(t, open(t, c.options), stack)
			standin.SlowStandard(20 * time.Millisecond)
			if c.corrupt != "" {
				standin.Corrupt(c.corrupt)
			}
			for seed := range uint64(settled) {
				rnntest.Check(t, p, stack, stack.RandomCall(2, 3, seed))
			}
			plan := p.plans[shape{2, 3}]
			if persistent := plan.scratch.method.algorithm != cuda.Standard; persistent != c.persistent || (plan.graph != nil) != c.graph {
				t.Errorf("it runs the %v algorithm, with the graph %v", plan.scratch.method.algorithm, plan.graph)
			}
		})
	}
}

func TestABusyCardIsNotTuned(t *testing.T) {
	standin.Need(t)
	defer func(old time.Duration) { quickCall = old }(quickCall)
	quickCall = 0
	stack := smallStack()
	p := compile(t, open(t, Options{}), stack)
	standin.SlowStandard(10 * busyStep)
	for range settled {
		rnntest.Check(t, p, stack, stack.RandomCall(2, 3, 1))
	}
	if plan := p.plans[shape{2, 3}]; plan.graph != nil || plan.scratch.method != p.standard {
		t.Error("another method was chosen")
	}
}

func TestASettledCallIsOneLaunchAndOneSynchronization(t *testing.T) {
	stack := append(smallStack(), rnn.Geometry{Input: 5, Hidden: 7, Layers: 2}.Zeros("top").Randomize(1)...)
	for options, want := range map[Options][]string{
		{}:               {"cuGraphLaunch", "cuStreamSynchronize"},
		{NoGraphs: true}: {"cuMemcpyHtoDAsync", "cudnnRNNForward", "cudnnRNNForward", "cuMemcpyDtoHAsync", "cuStreamSynchronize"},
	} {
		t.Run("", func(t *testing.T) {
			standin.Need(t)
			p, before := compile(t, open(t, options), stack), 0
			for range settled {
				stirThreads()
				before = len(standin.Trace())
				rnntest.Check(t, p, stack, stack.RandomCall(2, 3, 1))
			}
			if got := standin.Trace()[before:]; !slices.Equal(got, want) {
				t.Errorf("got the calls %v, want %v", got, want)
			}
		})
	}
}

func TestTF32IsOnlyUsedWhenAskedFor(t *testing.T) {
	for _, tf32 := range []bool{false, true} {
		t.Run(fmt.Sprint(tf32), func(t *testing.T) {
			standin.Need(t)
			stack := smallStack()
			p := compile(t, open(t, Options{TF32: tf32}), stack)
			for range settled {
				rnntest.Check(t, p, stack, stack.RandomCall(1, 1, 1))
				if full := standin.LastMathType() == standin.FMAMath; full == tf32 {
					t.Errorf("the math type is %v", standin.LastMathType())
				}
			}
		})
	}
}
