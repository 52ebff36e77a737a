package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/rnn"
)

func suitsGPU(layer *rnn.LSTM) bool { return cudnn.CheckSupport(rnn.Stack{layer}) == nil }

// checkGPUCanHelp rules the GPU out where that costs next to nothing.
func checkGPUCanHelp(stack rnn.Stack) error {
	if err := cudnn.CheckDriver(); err != nil || slices.ContainsFunc(stack, suitsGPU) {
		return err
	}
	return unsuitedLayers(stack)
}

// unsuitedLayers says why some layer stays on the CPU, if one does.
func unsuitedLayers(stack rnn.Stack) error {
	if e, ok := errors.AsType[*rnn.UnsupportedError](cudnn.CheckSupport(stack)); ok {
		return fmt.Errorf("%q stays on the CPU, because cuDNN cannot run %s", e.Cell, e.Feature)
	}
	return nil
}

// placeOnGPU compiles for the card the layers that cuDNN can run, and the rest for the host.
func placeOnGPU(stack rnn.Stack, host rnn.Backend, options cudnn.Options) (_ rnn.Program, card string, err error) {
	gpu, err := cudnn.Open(options)
	if err != nil {
		return nil, "", err
	}
	parts := &sequence{}
	for rest := stack; len(rest) > 0 && err == nil; {
		backend, onGPU := host, suitsGPU(rest[0])
		if onGPU {
			backend = gpu
		}
		n := 1
		for n < len(rest) && suitsGPU(rest[n]) == onGPU {
			n++
		}
		err, rest = parts.add(backend, rest[:n]), rest[n:]
	}
	if err == nil {
		err = probe(parts, stack, host, options.TF32)
	}
	// The programs keep the card open.
	if err = errors.Join(err, gpu.Close()); err != nil {
		return nil, "", errors.Join(err, parts.Close())
	}
	return parts, gpu.Info().Name, nil
}

// probe compares a small ragged batch with the CPU's result, before any caller's data is trusted to the card.
func probe(program rnn.Program, stack rnn.Stack, host rnn.Backend, tf32 bool) error {
	rounding := 1e-6 // of a sum of products, relative
	if tf32 {
		rounding = 5e-4
	}
	reference, err := host.Compile(stack)
	if err != nil {
		return err
	}
	ctx, warmUp := context.Background(), stack.RandomCall(2, 1, 1)
	err = reference.Run(ctx, warmUp)
	got := stack.RandomCall(2, 3, 2)
	got.Lengths, got.Initial = []int{2, 3}, warmUp.Final
	// Large weights magnify rounding. A second run, on an input that is off by as much, shows how far.
	want, nudged := got.Twin(), got.Twin()
	nudged.X = slices.Clone(got.X)
	for i := range nudged.X {
		nudged.X[i] += float32(rounding) * float32(i%3-1)
	}
	if err = errors.Join(err, reference.Run(ctx, want), reference.Run(ctx, nudged), reference.Close(), program.Run(ctx, got)); err != nil {
		return err
	}
	if d := got.Distance(&want); d > 100*rounding+30*nudged.Distance(&want) {
		return fmt.Errorf("the GPU's result on a probe is off the CPU's by %.2g, so it is not used; check the card and cuDNN with lstmrt doctor, or use the cpu backend", d)
	}
	return nil
}
