package main

import (
	"cmp"
	"fmt"
	"math"

	"github.com/lstmrt/lstmrt"
)

// The structs that commands embed are exported, or kong would not call their hooks.

// LoadFlags are the flags of every command that loads a model.
type LoadFlags struct {
	Layer         string   `group:"Loading" xor:"part" placeholder:"NAME" help:"Run one LSTM of the file alone, by its scope, prefix or name."`
	Chain         string   `group:"Loading" xor:"part" placeholder:"STEP,..." help:"Build the model from a file of weights alone, as in embedding:NAME,lstm:NAME,last,dense:NAME,softmax. inspect suggests one."`
	ForgetBias    *float32 `group:"Loading" placeholder:"F" help:"The forget bias, if the file does not record it. TensorFlow's default is 1."`
	Activations   string   `group:"Loading" placeholder:"GATE,CELL" help:"The activations, if the file does not record them: sigmoid, tanh, relu, linear, keras2-hard-sigmoid or keras3-hard-sigmoid."`
	InputSize     *int     `group:"Loading" placeholder:"N" help:"The input size of an opaque cuDNN buffer."`
	HiddenSize    *int     `group:"Loading" placeholder:"N" help:"The hidden size of an opaque cuDNN buffer."`
	Layers        *int     `group:"Loading" placeholder:"N" help:"The number of layers in an opaque cuDNN buffer."`
	Bidirectional bool     `group:"Loading" help:"The opaque cuDNN buffer has two directions."`
	Group         string   `group:"Loading" placeholder:"NAME" help:"The parameter group in an HDF5 file."`
}

// AfterApply is the hook whose errors are wrong usage.
func (f *LoadFlags) AfterApply() error {
	if f.ForgetBias != nil && !finite(float64(*f.ForgetBias)) {
		return fmt.Errorf("--forget-bias is %v; it must be finite", *f.ForgetBias)
	}
	return cmp.Or(atLeast("input-size", f.InputSize, 1), atLeast("hidden-size", f.HiddenSize, 1), atLeast("layers", f.Layers, 1))
}

func (f *LoadFlags) options() []lstmrt.Option {
	return []lstmrt.Option{
		lstmrt.WithLayer(f.Layer), lstmrt.WithChain(f.Chain), lstmrt.WithActivations(f.Activations), lstmrt.WithGroup(f.Group),
		ifGiven(f.ForgetBias, lstmrt.WithForgetBias), ifGiven(f.InputSize, lstmrt.WithInputSize),
		ifGiven(f.HiddenSize, lstmrt.WithHiddenSize), ifGiven(f.Layers, lstmrt.WithLayers),
		ifSet(f.Bidirectional, lstmrt.WithBidirectional()),
	}
}

// ComputeFlags are the flags of every command that runs a model.
type ComputeFlags struct {
	BackendFlags
	Precision string `group:"Computing" enum:"float32,int16" default:"float32" placeholder:"NAME" help:"float32 (the default), or int16, which is faster on the CPU and keeps about three digits."`
}

func (f *ComputeFlags) options() []lstmrt.Option {
	return append(f.BackendFlags.options(), lstmrt.WithPrecision(f.Precision))
}

// BackendFlags are those of them that training has too.
type BackendFlags struct {
	Backend string `group:"Computing" enum:"auto,cpu,gonum,cudnn" default:"auto" placeholder:"NAME" help:"auto (the default), cpu, gonum or cudnn."`
	TuningFlags
}

func (f *BackendFlags) options() []lstmrt.Option {
	return append(f.TuningFlags.options(), lstmrt.WithBackend(f.Backend))
}

// TuningFlags configure whichever backend computes.
type TuningFlags struct {
	Threads     int  `group:"Computing" placeholder:"N" help:"The most threads to use; by default one for each core."`
	Device      int  `group:"Computing" placeholder:"N" help:"The GPU to use; by default the first, 0."`
	TF32        bool `group:"Computing" name:"tf32" help:"Let the GPU round the factors of products to 10 bits, for speed."`
	NoGPUTuning bool `group:"Computing" name:"no-gpu-tuning" help:"Keep to cuDNN's standard algorithm."`
	NoGPUGraphs bool `group:"Computing" name:"no-gpu-graphs" help:"Do not replay recurring shapes from CUDA graphs."`
}

// AfterApply is the hook whose errors are wrong usage.
func (f *TuningFlags) AfterApply() error {
	return cmp.Or(atLeast("threads", &f.Threads, 0), atLeast("device", &f.Device, 0))
}

func (f *TuningFlags) options() []lstmrt.Option {
	return []lstmrt.Option{
		lstmrt.WithThreads(f.Threads), lstmrt.WithDevice(f.Device), ifSet(f.TF32, lstmrt.WithTF32()),
		ifSet(f.NoGPUTuning, lstmrt.WithoutGPUTuning()), ifSet(f.NoGPUGraphs, lstmrt.WithoutGPUGraphs()),
	}
}

// ModelFile is the MODEL argument, with the flags that say how to read it.
type ModelFile struct {
	Model   string    `arg:"" help:"A .lstm, Keras, PyTorch, safetensors, ONNX or HDF5 file, a SavedModel directory, or a TensorFlow checkpoint's prefix, file or directory."`
	Loading LoadFlags `embed:""`
}

func (f *ModelFile) open(computing *ComputeFlags) (*lstmrt.Model, error) {
	return lstmrt.Open(f.Model, append(f.Loading.options(), computing.options()...)...)
}

func ifGiven[T any](value *T, option func(T) lstmrt.Option) lstmrt.Option {
	if value == nil {
		return nil
	}
	return option(*value)
}

func ifSet(set bool, option lstmrt.Option) lstmrt.Option {
	if !set {
		return nil
	}
	return option
}

func atLeast(flag string, value *int, least int) error {
	if value != nil && *value < least {
		return fmt.Errorf("--%s is %d; it must be at least %d", flag, *value, least)
	}
	return nil
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
