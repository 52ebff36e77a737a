package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/rnn"
)

// Options choose and configure the backends.
type Options struct {
	Backend   string // auto, which is the default, cpu, gonum or cudnn
	Threads   int    // 0 for all cores
	Precision string // float32, which is the default, or int16
	GPU       cudnn.Options
}

// A Placement says where a model runs, and why.
type Placement struct {
	// Kernels names the CPU kernels in use. It is empty if the LSTMs always run on the GPU.
	Kernels string `json:"kernels,omitempty"`
	// Int16 says that the CPU multiplies in 16-bit integers wherever that is faster.
	Int16 bool `json:"int16,omitempty"`
	// GPU names the card that holds the model, if one does.
	GPU string `json:"gpu,omitempty"`
	// Reason says why auto uses no GPU, or not for all layers.
	Reason string `json:"reason,omitempty"`
}

func (p Placement) String() string {
	text := "CPU (" + p.Kernels + ")"
	if p.Int16 {
		text = "CPU (" + p.Kernels + ", int16)"
	}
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

// newHost returns the backend for whatever runs on the CPU.
func newHost(o Options) (*cpu.Backend, error) {
	rounds := o.Precision == "int16"
	if !rounds && cmp.Or(o.Precision, "float32") != "float32" {
		return nil, fmt.Errorf("unknown precision %q; use float32 or int16", o.Precision)
	}
	if rounds && o.Backend == "cudnn" {
		return nil, errors.New("the cudnn backend has no int16 precision; use the cpu or auto backend, or --tf32 for speed on the GPU")
	}
	switch o.Backend {
	case "", "auto", "cpu", "cudnn":
		return cpu.New(cpu.Options{Threads: o.Threads, Int16: rounds})
	case "gonum":
		return cpu.New(cpu.Options{Threads: o.Threads, Kernels: o.Backend})
	}
	return nil, fmt.Errorf("unknown backend %q; use auto, cpu, gonum or cudnn", o.Backend)
}

// A placed is a run of LSTM layers, compiled for the backend that the options name.
type placed struct {
	rnn.Program
	placement func() Placement
}

func place(stack rnn.Stack, host *cpu.Backend, o Options) (placed, error) {
	if o.Backend == "cudnn" {
		if err := errors.Join(cudnn.CheckDriver(), cudnn.CheckSupport(stack)); err != nil {
			return placed{}, err
		}
		program, card, err := placeOnGPU(stack, host, o.GPU)
		return placed{program, func() Placement { return Placement{GPU: card} }}, err
	}
	program, err := host.Compile(stack)
	if err != nil {
		return placed{}, err
	}
	fixed := Placement{Kernels: host.Kernels()}
	if cmp.Or(o.Backend, "auto") == "auto" {
		if err = checkGPUCanHelp(stack); err == nil {
			if host.Int16() {
				// The card is checked against the host, so that must be exact.
				host, err = newHost(Options{Threads: o.Threads})
			}
			a := newAuto(stack, host, program, o)
			return placed{a, a.placement}, err
		}
		fixed.Reason = err.Error()
	}
	return placed{program, func() Placement { return fixed }}, nil
}
