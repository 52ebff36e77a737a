package serve

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/oippb"
	"github.com/lstmrt/lstmrt/rnn"
)

// modelVersion is the one version of every model.
const modelVersion = "1"

// A model is a [lstmrt.Model] with its queue and its sequences.
type model struct {
	*lstmrt.Model
	run      func(context.Context, lstmrt.Input, *lstmrt.Output) error // Model.Run, but in tests
	server   *Server
	name     string
	metadata *oippb.ModelMetadata
	meters   modelMeters

	states       []array.Named // the names and shapes of h_0, c_0, h_1 and so on, for a batch of 1
	stateSize    int           // their values
	cannotStream error
	broken       atomic.Pointer[refusal] // why it can compute no more

	mutex     sync.Mutex // guards what follows, and the jobs in it
	jobs      int        // submitted and not finished
	lanes     map[int]*lane
	sequences map[sequenceID]*sequence
}

// CheckName reports whether a model can have a name: it must be one segment of a URL's path.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("a model cannot be named %q; use printable characters, and no slash", name)
	}
	return nil
}

func newModel(s *Server, name string, compiled *lstmrt.Model) *model {
	m := &model{
		Model: compiled, run: compiled.Run, server: s, name: name,
		lanes: make(map[int]*lane), sequences: make(map[sequenceID]*sequence),
	}
	layers, _ := m.StateShapes(1)
	m.states = exchange.State(compiled, make(rnn.State, len(layers)), 1)
	for _, a := range m.states {
		m.stateSize += a.Shape[0] * a.Shape[2]
	}
	_, m.cannotStream = m.NewStream()
	m.metadata, m.meters = m.describe(), s.metrics.register(m)
	return m
}

func (m *model) ready() bool { return m.broken.Load() == nil && m.server.draining.Err() == nil }

// values measures the memory of a call: see [Limits].
func (m *model) values(batch, steps int) int { return batch * (m.LargestArray(steps) + m.stateSize) }

// compute makes one backend call.
func (m *model) compute(ctx context.Context, in lstmrt.Input, out *lstmrt.Output) (err error) {
	defer m.server.survive(&err)
	m.meters.batches.Observe(float64(in.Batch))
	err = m.run(ctx, in, out)
	if !errors.Is(err, cudnn.ErrDeviceLost) && !errors.Is(err, lstmrt.ErrClosed) {
		return err
	}
	if m.broken.CompareAndSwap(nil, &refusal{unavailable, fmt.Sprintf("the model %q cannot compute: %v", m.name, err)}) {
		m.server.config.Logger.Error("the model is no longer ready", "model", m.name, "error", err)
	}
	return m.broken.Load()
}

func (m *model) describe() *oippb.ModelMetadata {
	const anySize = -1
	tensor := func(name, datatype string, shape ...int) *oippb.Tensor {
		return &oippb.Tensor{Name: name, Datatype: datatype, Shape: convert[int64](shape)}
	}
	x := tensor(exchange.X, fp32, anySize, anySize, m.InputSize())
	if m.Vocabulary() > 0 {
		x = tensor(exchange.X, "INT64", anySize, anySize)
	}
	y := tensor(exchange.Y, fp32, anySize, anySize, m.OutputSize())
	if !m.ReturnsSequences() {
		y = tensor(exchange.Y, fp32, anySize, m.OutputSize())
	}
	d := &oippb.ModelMetadata{
		Name: m.name, Versions: []string{modelVersion}, Platform: "lstmrt_lstm",
		Inputs: []*oippb.Tensor{x, tensor(exchange.Lengths, "INT64", anySize)}, Outputs: []*oippb.Tensor{y},
	}
	for _, a := range m.states {
		state := tensor(a.Name, fp32, a.Shape[0], anySize, a.Shape[2])
		d.Inputs, d.Outputs = append(d.Inputs, state), append(d.Outputs, state)
	}
	return d
}

func describeServer() *oippb.ServerMetadata {
	d := &oippb.ServerMetadata{Name: "lstmrt", Version: "(devel)", Extensions: []string{"binary_tensor_data", "sequence", "sequence(string_id)"}}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/lstmrt/lstmrt" && module.Version != "" {
				d.Version = module.Version
			}
		}
	}
	return d
}
