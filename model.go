package lstmrt

import (
	"context"
	"errors"
	"sync"

	"github.com/lstmrt/lstmrt/internal/engine"
	"github.com/lstmrt/lstmrt/rnn"
)

// ErrClosed is the error for using a [Model], or one of its streams, after [Model.Close].
var ErrClosed = errors.New("the model is closed")

// A Model is a network compiled for a backend. It keeps its own weights and never
// changes, and any number of goroutines may use it at once.
type Model struct {
	lstms                 rnn.Stack // names and sizes, without weights
	inputSize, outputSize int
	vocabulary            int
	sequences             bool  // the output has steps
	cannotStream          error // why, if so
	extent

	closing sync.RWMutex // read-locked for as long as the engine is in use
	engine  runner       // nil once closed
}

// A runner is an [*engine.Engine] or, in a [Differentiator], an [*engine.Tape].
type runner interface {
	Run(ctx context.Context, call engine.Call) error
	Placement() Placement
	Close() error
}

// New compiles a network. Later changes to the network do not reach the model.
func New(net *rnn.Network, options ...Option) (*Model, error) {
	if err := net.Validate(); err != nil {
		return nil, err
	}
	e, err := engine.New(net, collect(options).computing)
	if err != nil {
		return nil, err
	}
	return newModel(net, e), nil
}

func newModel(net *rnn.Network, e runner) *Model {
	return &Model{
		lstms: outline(net.LSTMs()), inputSize: net.InputSize(), outputSize: net.OutputSize(), vocabulary: net.Vocabulary(),
		extent: measure(net), sequences: net.ReturnsSequences(), cannotStream: checkStreams(net), engine: e,
	}
}

func outline(stack rnn.Stack) rnn.Stack {
	bare := make(rnn.Stack, len(stack))
	for k, l := range stack {
		bare[k] = &rnn.LSTM{Name: l.Name, Separate: l.Separate}
		for _, c := range l.Cells {
			bare[k].Cells = append(bare[k].Cells, rnn.Cell{Name: c.Name, Input: c.Input, Hidden: c.Hidden, Output: c.Output})
		}
	}
	return bare
}

// InputSize is the number of features in each step of the input, or 1 if that is a token id.
func (m *Model) InputSize() int { return m.inputSize }

// OutputSize is the number of features in each step of the output.
func (m *Model) OutputSize() int { return m.outputSize }

// Vocabulary is the number of token ids that the model takes, or 0 if it takes features.
func (m *Model) Vocabulary() int { return m.vocabulary }

// ReturnsSequences reports whether the output is [batch, steps, size] rather than [batch, size].
func (m *Model) ReturnsSequences() bool { return m.sequences }

// StateShapes returns the shapes of h and c, [directions, batch, size], for each LSTM layer.
func (m *Model) StateShapes(batch int) (h, c [][]int) {
	for _, l := range m.lstms {
		hShape, cShape := l.StateShapes(batch)
		h, c = append(h, hShape[:]), append(c, cShape[:])
	}
	return h, c
}

// A Placement says where a model's LSTMs compute. Kernels names the CPU kernels, and is
// empty if only the GPU is used. GPU names the card, and is empty if none is used.
// Reason says why the GPU is not used, or not for every layer. Int16 says that the
// kernels have the precision that [WithPrecision] asked for.
type Placement = engine.Placement

// Placement says where the model computes and, if that is the CPU, why. With the
// auto backend it opens the GPU, if no call has yet done so.
func (m *Model) Placement() Placement {
	if err := m.acquire(); err != nil {
		return Placement{Reason: err.Error()}
	}
	defer m.closing.RUnlock()
	return m.engine.Placement()
}

// Close waits for the calls in progress, and frees the model's resources. Closing
// again, or closing a nil Model, does nothing.
func (m *Model) Close() error {
	if m == nil {
		return nil
	}
	m.closing.Lock()
	defer m.closing.Unlock()
	e := m.engine
	if e == nil {
		return nil
	}
	m.engine = nil
	return e.Close()
}

// acquire takes the read lock, unless the model is closed or about to be.
func (m *Model) acquire() error {
	if !m.closing.TryRLock() {
		return ErrClosed
	}
	if m.engine == nil {
		m.closing.RUnlock()
		return ErrClosed
	}
	return nil
}

func (m *Model) checkOpen() error {
	err := m.acquire()
	if err == nil {
		m.closing.RUnlock()
	}
	return err
}

func checkContext(ctx context.Context) error {
	if ctx == nil {
		return errors.New("the context is nil; pass context.Background()")
	}
	return ctx.Err()
}

// compute runs a call that has been checked.
func (m *Model) compute(ctx context.Context, call *engine.Call) error {
	if err := checkContext(ctx); err != nil {
		return err
	}
	if err := m.acquire(); err != nil {
		return err
	}
	defer m.closing.RUnlock()
	return m.engine.Run(ctx, *call)
}
