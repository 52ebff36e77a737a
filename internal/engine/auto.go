package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/rnn"
)

// gpuStartUp is about what it takes to start CUDA and cuDNN. The card is opened
// only once it would have saved that much, so a short-lived process never pays.
const gpuStartUp = time.Second

// auto runs each call where it is expected to finish sooner. Whatever goes
// wrong on the GPU, the call is then run on the CPU.
type auto struct {
	cpu     rnn.Program
	kernels string
	router  *router

	place   func() // opens the card, once
	placing sync.WaitGroup
	missed  atomic.Int64 // nanoseconds that the card would have saved so far
	gpu     rnn.Program  // nil unless placing succeeded
	state   atomic.Pointer[Placement]
}

func newAuto(stack rnn.Stack, host *cpu.Backend, program rnn.Program, o Options) *auto {
	a := &auto{cpu: program, kernels: host.Kernels(), router: newRouter(stack, o.Threads)}
	stack = stack.Clone()
	a.place = sync.OnceFunc(func() {
		gpu, card, err := placeOnGPU(stack, host, o.GPU)
		if a.gpu = gpu; err == nil {
			err = unsuitedLayers(stack)
		}
		a.setState(card, err)
	})
	return a
}

func (a *auto) setState(card string, reason error) {
	p := &Placement{Kernels: a.kernels, GPU: card}
	if reason != nil {
		p.Reason = reason.Error()
	}
	a.state.Store(p)
}

func (a *auto) placement() Placement {
	a.place()
	return *a.state.Load()
}

func (a *auto) Run(ctx context.Context, call rnn.Call) error {
	if state := a.state.Load(); state != nil && state.GPU == "" || a.router.tiny(&call) {
		return a.cpu.Run(ctx, call)
	}
	size := sizeOf(&call)
	if saving := a.router.saving(size); saving > 0 && a.gpuReady(saving) {
		err := a.router.run(ctx, onGPU, a.gpu, call, size)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if errors.Is(err, cudnn.ErrDeviceLost) {
			a.setState("", err)
		}
	}
	return a.router.run(ctx, onCPU, a.cpu, call, size)
}

// gpuReady opens the card when that has become worthwhile: in the background,
// unless this one call repays the wait.
func (a *auto) gpuReady(saving time.Duration) bool {
	if a.state.Load() == nil {
		missed := time.Duration(a.missed.Add(int64(saving)))
		if saving >= gpuStartUp {
			a.place()
		} else if missed >= gpuStartUp && missed-saving < gpuStartUp {
			a.placing.Go(a.place)
		}
	}
	state := a.state.Load()
	return state != nil && state.GPU != ""
}

func (a *auto) Close() error {
	a.placing.Wait()
	if a.gpu == nil {
		return a.cpu.Close()
	}
	return errors.Join(a.gpu.Close(), a.cpu.Close())
}
