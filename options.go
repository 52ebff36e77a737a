package lstmrt

import (
	"github.com/lstmrt/lstmrt/internal/engine"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// An Option is a setting for loading, computing or saving. A function ignores the
// options of the other kinds, so one list can serve them all.
type Option func(*settings)

type settings struct {
	loading   chain.Options
	computing engine.Options
	format    string
	advise    func(string)
}

func collect(options []Option) settings {
	var s settings
	for _, apply := range options {
		if apply != nil {
			apply(&s)
		}
	}
	return s
}

// WithLayer loads one LSTM of a file alone, by its scope or prefix.
func WithLayer(name string) Option { return func(s *settings) { s.loading.Layer = name } }

// WithChain builds the model from a file's weights out of comma-separated steps,
// such as "embedding:words,lstm:encoder,final,dense:head,softmax". docs/formats.md lists them.
func WithChain(steps string) Option { return func(s *settings) { s.loading.Chain = steps } }

// WithForgetBias gives the forget bias of a file that does not record it.
func WithForgetBias(bias float32) Option { return func(s *settings) { s.loading.ForgetBias = &bias } }

// WithActivations gives the activations of a file that does not record them, as
// "GATE,CELL". [rnn.ParseActivation] lists the names.
func WithActivations(pair string) Option { return func(s *settings) { s.loading.Activations = pair } }

// WithInputSize gives the input size of an opaque cuDNN buffer.
func WithInputSize(n int) Option { return func(s *settings) { s.loading.InputSize = n } }

// WithHiddenSize gives the hidden size of an opaque cuDNN buffer.
func WithHiddenSize(n int) Option { return func(s *settings) { s.loading.HiddenSize = n } }

// WithLayers gives the number of layers in an opaque cuDNN buffer.
func WithLayers(n int) Option { return func(s *settings) { s.loading.Layers = n } }

// WithBidirectional says that an opaque cuDNN buffer holds two directions.
func WithBidirectional() Option { return func(s *settings) { s.loading.Bidirectional = true } }

// WithGroup names the group of an HDF5 file that holds the weights, for loading or
// saving. Loading a file of any other format with it is an error.
func WithGroup(name string) Option { return func(s *settings) { s.loading.Group = name } }

// WithBackend picks "auto", "cpu", "gonum" or "cudnn". Only auto, the default, moves
// from the GPU to the CPU; see [Model.Placement].
func WithBackend(name string) Option { return func(s *settings) { s.computing.Backend = name } }

// WithThreads limits the threads that one call uses. The default, 0, is GOMAXPROCS.
func WithThreads(n int) Option { return func(s *settings) { s.computing.Threads = n } }

// WithPrecision picks "float32", the default, or "int16", with which the CPU multiplies
// in 16-bit integers wherever that is faster; docs/cpu.md gives the error. Training
// ignores it, the cudnn backend refuses it, and [Model.Placement] says if it is in effect.
func WithPrecision(name string) Option { return func(s *settings) { s.computing.Precision = name } }

// WithDevice picks a GPU by its index among those that CUDA shows the process.
func WithDevice(index int) Option { return func(s *settings) { s.computing.GPU.Device = index } }

// WithTF32 lets GPUs from Ampere on round the factors of products to 10 bits, for speed.
func WithTF32() Option { return func(s *settings) { s.computing.GPU.TF32 = true } }

// WithoutGPUTuning keeps to cuDNN's standard algorithm.
func WithoutGPUTuning() Option { return func(s *settings) { s.computing.GPU.NoTuning = true } }

// WithoutGPUGraphs turns off the replay of recurring shapes from CUDA graphs.
func WithoutGPUGraphs() Option { return func(s *settings) { s.computing.GPU.NoGraphs = true } }

// WithFormat names the format to save in, whatever the file's extension.
func WithFormat(name string) Option { return func(s *settings) { s.format = name } }

// WithAdvice has a successful save call advise with each thing that the user of the
// file must set or rebuild, because its format does not record it.
func WithAdvice(advise func(string)) Option { return func(s *settings) { s.advise = advise } }
