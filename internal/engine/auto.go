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

// retryAfter is the further saving that is missed before a card that was full is tried again.
const retryAfter = 10 * gpuStartUp

// auto runs each call where it is expected to finish sooner. Whatever goes
// wrong on the GPU, the call is then run on the CPU.
type auto struct {
	host    *cpu.Backend
	options cudnn.Options
	cpu     rnn.Program
	router  *router

	gpu   rnn.Program // set before state names a card
	state atomic.Pointer[Placement]
	never atomic.Bool // the card is ruled out for good

	mutex   sync.Mutex
	stack   rnn.Stack     // the weights, until they are on the card
	missed  time.Duration // what the card would have saved so far
	placing chan struct{} // closed when the attempt to use the card ends; nil if one is yet to come
}

func newAuto(stack rnn.Stack, host *cpu.Backend, program rnn.Program, o Options) *auto {
	return &auto{host: host, options: o.GPU, cpu: program, router: newRouter(stack, o.Threads), stack: stack.Clone()}
}

func (a *auto) Run(ctx context.Context, call rnn.Call) error {
	if a.never.Load() || a.router.tiny(&call) {
		return a.cpu.Run(ctx, call)
	}
	size := sizeOf(&call)
	if saving := a.router.saving(size); saving > 0 && a.gpuReady(ctx, saving) {
		err := a.router.run(ctx, onGPU, a.gpu, call, size)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if errors.Is(err, cudnn.ErrDeviceLost) {
			a.never.Store(true)
			a.setState("", err)
		}
	}
	return a.router.run(ctx, onCPU, a.cpu, call, size)
}

// gpuReady starts to open the card when that has become worthwhile, and waits
// for it only if this one call repays the wait.
func (a *auto) gpuReady(ctx context.Context, saving time.Duration) bool {
	if a.onCard() {
		return true
	}
	if done := a.miss(saving); done != nil && saving >= gpuStartUp {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return a.onCard()
}

func (a *auto) onCard() bool {
	state := a.state.Load()
	return state != nil && state.GPU != ""
}

// miss counts a saving, and returns the end of the attempt to use the card, if there is one by now.
func (a *auto) miss(saving time.Duration) <-chan struct{} {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.missed += saving; a.placing == nil && a.missed >= gpuStartUp {
		a.placing = make(chan struct{})
		go a.place(a.stack, a.placing)
	}
	return a.placing
}

func (a *auto) place(stack rnn.Stack, done chan<- struct{}) {
	defer close(done)
	gpu, card, err := placeOnGPU(stack, a.host, a.options)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case err == nil:
		a.gpu, a.stack, err = gpu, nil, unsuitedLayers(stack)
	case errors.Is(err, cudnn.ErrOutOfMemory):
		a.placing, a.missed = nil, -retryAfter
	default:
		a.stack = nil
		a.never.Store(true)
	}
	a.setState(card, err)
}

func (a *auto) setState(card string, reason error) {
	p := &Placement{Kernels: a.host.Kernels(), GPU: card}
	if reason != nil {
		p.Reason = reason.Error()
	}
	a.state.Store(p)
}

func (a *auto) placement() Placement {
	<-a.miss(gpuStartUp + retryAfter)
	return *a.state.Load()
}

func (a *auto) Close() error {
	if done := a.miss(0); done != nil {
		<-done
	}
	if a.gpu == nil {
		return a.cpu.Close()
	}
	return errors.Join(a.gpu.Close(), a.cpu.Close())
}
