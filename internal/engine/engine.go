// Package engine runs a network's layers on backends, and chooses among them for auto.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/rnn"
)

// Options choose and configure the backends.
type Options struct {
	Backend string // auto, which is the default, cpu, gonum or cudnn
	Threads int    // 0 for all cores
	GPU     cudnn.Options
}

// A Placement says where a model runs, and why.
type Placement struct {
	// Kernels names the CPU kernels in use. It is empty if every call goes to the GPU.
	Kernels string `json:"kernels,omitempty"`
	// GPU names the card that holds the model, if one does.
	GPU string `json:"gpu,omitempty"`
	// Reason says why auto uses no GPU, or not for all layers.
	Reason string `json:"reason,omitempty"`
}

func (p Placement) String() string {
	text := "CPU (" + p.Kernels + ")"
	switch {
	case p.Kernels == "":
		text = p.GPU
	case p.GPU != "":
		text += ", and " + p.GPU + " for large calls"
	}
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}

// An Engine is a network compiled for a backend. It is an [rnn.Program].
type Engine struct {
	program   rnn.Program
	placement func() Placement
}

// New compiles a valid network.
func New(net *rnn.Network, o Options) (*Engine, error) {
	for i, layer := range net.Layers {
		if _, ok := layer.(*rnn.LSTM); !ok {
			return nil, fmt.Errorf("layer %d is a %T, which cannot run yet", i, layer)
		}
	}
	name, kernels := cmp.Or(o.Backend, "auto"), ""
	switch name {
	case "auto", "cpu", "cudnn":
	case "gonum":
		kernels = name
	default:
		return nil, fmt.Errorf("unknown backend %q; use auto, cpu, gonum or cudnn", name)
	}
	host, err := cpu.New(cpu.Options{Threads: o.Threads, Kernels: kernels})
	if err != nil {
		return nil, err
	}
	stack, fixed := net.LSTMs(), Placement{Kernels: host.Kernels()}
	if name == "cudnn" {
		return newOnGPU(stack, host, o.GPU)
	}
	program, err := host.Compile(stack)
	if err != nil {
		return nil, err
	}
	if name == "auto" {
		if err := checkGPUCanHelp(stack); err != nil {
			fixed.Reason = err.Error()
		} else {
			a := newAuto(stack, host, program, o)
			return &Engine{a, a.placement}, nil
		}
	}
	return &Engine{program, func() Placement { return fixed }}, nil
}

func newOnGPU(stack rnn.Stack, host rnn.Backend, options cudnn.Options) (*Engine, error) {
	if err := errors.Join(cudnn.CheckDriver(), cudnn.CheckSupport(stack)); err != nil {
		return nil, err
	}
	program, card, err := placeOnGPU(stack, host, options)
	if err != nil {
		return nil, err
	}
	return &Engine{program, func() Placement { return Placement{GPU: card} }}, nil
}

// Run computes a call that has been checked.
func (e *Engine) Run(ctx context.Context, call rnn.Call) error { return e.program.Run(ctx, call) }

// Placement says where the model runs. It opens the card if auto has not yet done so.
func (e *Engine) Placement() Placement { return e.placement() }

// Close frees the engine's resources. No other call may overlap or follow it.
func (e *Engine) Close() error { return e.program.Close() }
