package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/rnn"
)

// forwardOf is a trainer's forward pass, as a program for one goroutine.
type forwardOf struct{ rnn.Trainer }

func (f forwardOf) Run(ctx context.Context, call rnn.Call) error { return f.Forward(ctx, call) }

// placeTrainer is [place] for gradients, of a stack of one layer.
func placeTrainer(stack rnn.Stack, host *cpu.Backend, o Options) (rnn.Trainer, func() Placement, error) {
	if o.Backend == "cudnn" {
		if err := errors.Join(cudnn.CheckDriver(), cudnn.CheckSupport(stack)); err != nil {
			return nil, nil, err
		}
		trainer, card, err := trainOnGPU(stack, host, o.GPU)
		return trainer, func() Placement { return Placement{GPU: card} }, err
	}
	trainer, err := host.NewTrainer(stack)
	if err != nil {
		return nil, nil, err
	}
	fixed := Placement{Kernels: host.Kernels()}
	if cmp.Or(o.Backend, "auto") == "auto" {
		if err = checkGPUCanHelp(stack); err == nil {
			fixed.Reason = "the batches so far would not have repaid the move to the GPU"
			a := &autoTrainer{host: host, options: o.GPU, router: newRouter(stack, o.Threads), stack: stack.Clone(), cpu: trainer, where: fixed}
			return a, func() Placement { return a.where }, nil
		}
		fixed.Reason = err.Error()
	}
	return trainer, func() Placement { return fixed }, nil
}

func trainOnGPU(stack rnn.Stack, host rnn.Backend, options cudnn.Options) (_ rnn.Trainer, card string, err error) {
	gpu, err := cudnn.Open(options)
	if err != nil {
		return nil, "", err
	}
	trainer, err := gpu.NewTrainer(stack)
	if err != nil {
		return nil, "", errors.Join(err, gpu.Close())
	}
	// The trainer keeps the card open.
	if err = errors.Join(probe(forwardOf{trainer}, stack, host, options.TF32), gpu.Close()); err != nil {
		return nil, "", errors.Join(err, trainer.Close())
	}
	return trainer, gpu.Info().Name, nil
}

// An autoTrainer starts on the CPU, and moves to the GPU once that would have saved its
// start-up. After any fault there it is back on the CPU for good. It goes by estimates
// and never by the clock, so that equal runs move at the same step and have equal results.
type autoTrainer struct {
	host    *cpu.Backend
	options cudnn.Options
	router  *router

	cpu, gpu rnn.Trainer // gpu is nil unless it is in use; then the weights of cpu are stale
	stack    rnn.Stack   // the weights, for a move; nil once none can come
	call     rnn.Call    // the latest Forward, whose memory lasts until Backward
	missed   time.Duration
	where    Placement
}

func (a *autoTrainer) SetWeights(stack rnn.Stack) error {
	for k, layer := range a.stack {
		from := arraysOf(stack[k])
		for i, to := range arraysOf(layer) {
			copy(to, from[i])
		}
	}
	if a.gpu == nil {
		return a.cpu.SetWeights(stack)
	}
	if err := a.gpu.SetWeights(stack); err != nil {
		return a.leaveGPU(err)
	}
	return nil
}

func (a *autoTrainer) Forward(ctx context.Context, call rnn.Call) error {
	if a.gpu == nil && a.stack != nil {
		if a.missed += max(a.router.trainingSaving(sizeOf(&call)), 0); a.missed >= gpuStartUp {
			a.moveToGPU()
		}
	}
	if a.call = call; a.gpu != nil {
		err := a.gpu.Forward(ctx, call)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := a.leaveGPU(err); err != nil {
			return err
		}
	}
	return a.cpu.Forward(ctx, call)
}

func (a *autoTrainer) Backward(ctx context.Context, g rnn.Gradients) error {
	if a.gpu != nil {
		err := a.gpu.Backward(ctx, g)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := cmp.Or(a.leaveGPU(err), a.cpu.Forward(ctx, a.call)); err != nil {
			return err
		}
	}
	return a.cpu.Backward(ctx, g)
}

func (a *autoTrainer) moveToGPU() {
	gpu, card, err := trainOnGPU(a.stack, a.host, a.options)
	if a.gpu, a.where = gpu, (Placement{GPU: card}); err != nil {
		a.stayOnCPU(err)
	}
}

func (a *autoTrainer) leaveGPU(fault error) error {
	// A card that has failed may fail to close too, which must not stop the CPU.
	_ = a.gpu.Close()
	defer a.stayOnCPU(fault)
	return a.cpu.SetWeights(a.stack)
}

func (a *autoTrainer) stayOnCPU(reason error) {
	a.gpu, a.stack, a.where = nil, nil, Placement{Kernels: a.host.Kernels(), Reason: reason.Error()}
}

func (a *autoTrainer) Close() error {
	if a.gpu == nil {
		return a.cpu.Close()
	}
	return errors.Join(a.gpu.Close(), a.cpu.Close())
}
