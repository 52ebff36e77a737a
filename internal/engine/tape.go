package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Tape is a network compiled for gradients. It runs the stages of an [Engine], but one for
// each layer and with memory of its own, so that every input and output is still there for
// Backward. One goroutine owns it.
type Tape struct {
	resources
	// Weights is shaped like the network, and receives the gradients of its weights.
	Weights *rnn.Network

	lstms   rnn.Stack // of Weights
	records []record
	lowest  int  // Backward stops at this layer
	wantsX  bool // and gives the gradient of that layer's input

	dropout, dropped dropout // for the next Run, and of the latest

	call Call // a copy of the latest, since its caller may change it
	head flow // what enters the next layer

	dFinal, dInitial rnn.State
	between          [2][]float32 // the gradients of a layer's output and input, in turn
	compact          compactGradients
}

// A record is a layer, and what it read and wrote in the latest Run.
type record struct {
	stage
	back backward
	set  func(rnn.Layer) error // takes new weights; nil if it has none

	drops      bool // dropout applies to its input
	in         flow
	dropped, y []float32
}

// A backward computes dx, the gradient of a stage's input, and those of its weights. It
// is given the stage's input, its output y and that one's gradient dy, which it may
// overwrite. What lies past a length is arbitrary in each. If the stage has weights, dx
// may be empty, to say that it is not needed.
type backward func(ctx context.Context, f *flow, y, dy, dx []float32) error

// NewTape compiles a valid network.
func NewTape(net *rnn.Network, o Options) (*Tape, error) {
	o.Precision = "" // gradients need float32
	host, err := newHost(o)
	if err != nil {
		return nil, err
	}
	t := &Tape{Weights: net.Clone(), wantsX: net.Vocabulary() == 0}
	for i, layer := range net.Layers {
		onLSTM := len(t.lstms) > 0
		r, err := t.compile(layer, t.Weights.Layers[i], host, o)
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		r.drops = onLSTM && r.set != nil
		t.records = append(t.records, r)
	}
	return t, nil
}

// compile takes a layer and its twin in t.Weights.
func (t *Tape) compile(layer, gradients rnn.Layer, host *cpu.Backend, o Options) (record, error) {
	switch l := layer.(type) {
	case *rnn.LSTM:
		trainer, placement, err := placeTrainer(rnn.Stack{l}, host, o)
		if err != nil {
			return record{}, err
		}
		r, stack := recur(forwardOf{trainer}, rnn.Stack{l}, len(t.lstms)), make(rnn.Stack, 1)
		t.stacks, t.lstms = append(t.stacks, placed{r.program, placement}), append(t.lstms, gradients.(*rnn.LSTM))
		return record{stage: r.stage(), back: t.recurBack(r, trainer), set: func(layer rnn.Layer) error {
			defer clear(stack)
			stack[0] = layer.(*rnn.LSTM)
			return trainer.SetWeights(stack)
		}}, nil
	case *rnn.Dense:
		dense := host.NewDenseTrainer(l)
		t.denses = append(t.denses, dense)
		return record{stage: multiply(dense.Forward, l.Output), back: multiplyBack(dense, gradients.(*rnn.Dense)), set: func(layer rnn.Layer) error {
			return dense.SetWeights(layer.(*rnn.Dense))
		}}, nil
	case *rnn.Embedding:
		table := slices.Clone(l.Table)
		return record{stage: embed(*l, table), back: embedBack(gradients.(*rnn.Embedding)), set: func(layer rnn.Layer) error {
			copy(table, layer.(*rnn.Embedding).Table)
			return nil
		}}, nil
	}
	s, err := weightless(layer, host, t.lstms)
	return record{stage: s, back: t.weightlessBack(layer, host)}, err
}

// SetWeights takes new values from a network that has passed [Tape.CheckLike].
func (t *Tape) SetWeights(net *rnn.Network) error {
	for i, layer := range net.Layers {
		if set := t.records[i].set; set != nil {
			if err := set(layer); err != nil {
				return err
			}
		}
	}
	return nil
}

// FreezeBelow has Backward leave out the input and the layers before the given one.
func (t *Tape) FreezeBelow(layer int) error {
	if layer < 0 || layer > len(t.records) {
		return fmt.Errorf("cannot freeze the first %d layers; the network has %d", layer, len(t.records))
	}
	for layer < len(t.records) && t.records[layer].set == nil {
		layer++
	}
	t.lowest, t.wantsX = layer, false
	return nil
}

// Run is [Engine.Run], and keeps what Backward needs.
func (t *Tape) Run(ctx context.Context, call Call) error {
	t.keep(&call)
	head := &t.head
	head.Call, head.width, head.mask, t.dropped = t.call, t.Weights.InputSize(), head.mask[:0], t.dropout
	for i := range t.records {
		r, f := &t.records[i], &t.records[i].in
		f.Call, f.width, f.mask = head.Call, head.width, append(f.mask[:0], head.mask...)
		if r.drops && t.dropped.rate > 0 {
			r.dropped = spare.Resize(r.dropped, len(f.X))
			t.dropped.apply(f, i, r.dropped, f.X)
			f.X = r.dropped
		}
		r.y = spare.Resize(r.y, r.outputSize(f))
		if err := r.run(ctx, f, r.y); err != nil {
			return err
		}
		head.mask = append(head.mask[:0], f.mask...)
		head.advance(r.stage, r.y)
	}
	copy(call.Y, head.X)
	head.clearPadding(call.Y)
	call.Final.CopyFrom(t.call.Final)
	return nil
}

func (t *Tape) keep(call *Call) {
	c := &t.call
	c.Batch, c.Steps = call.Batch, call.Steps
	c.X, c.IDs, c.Lengths = append(c.X[:0], call.X...), append(c.IDs[:0], call.IDs...), append(c.Lengths[:0], call.Lengths...)
	c.Initial, c.Final = t.lstms.ResizeState(c.Initial, c.Batch), t.lstms.ResizeState(c.Final, c.Batch)
	if c.Initial.CopyFrom(call.Initial); len(call.Initial) == 0 {
		c.Initial = c.Initial[:0]
	}
}

// Backward differentiates the latest Run, which succeeded, once. Its arguments have been
// checked. It fills t.Weights, and its results last until the next Backward.
func (t *Tape) Backward(ctx context.Context, dy []float32, dFinal rnn.State) (dx []float32, dInitial rnn.State, err error) {
	// The arguments may be the last results, so they are copied before anything else is written.
	t.between[0] = append(t.between[0][:0], dy...)
	t.dFinal = t.lstms.ResizeState(t.dFinal, t.call.Batch)
	t.dFinal.CopyFrom(dFinal)
	t.dInitial = t.lstms.ResizeState(t.dInitial, t.call.Batch)
	t.dInitial.CopyFrom(nil)

	dy = t.between[0]
	for i, turn := len(t.records)-1, 1; i >= t.lowest; i, turn = i-1, 1-turn {
		r := &t.records[i]
		if dx = nil; i > t.lowest || t.wantsX {
			t.between[turn] = spare.Resize(t.between[turn], len(r.in.X))
			dx = t.between[turn]
		}
		if err := r.back(ctx, &r.in, r.y, dy, dx); err != nil {
			return nil, nil, err
		}
		if r.drops && t.dropped.rate > 0 && dx != nil {
			t.dropped.apply(&r.in, i, dx, dx)
		}
		dy = dx
	}
	if dx != nil {
		t.records[0].in.clearPadding(dx)
	}
	for _, layer := range t.Weights.Layers[:t.lowest] {
		for _, values := range arraysOf(layer) {
			clear(values)
		}
	}
	return dx, t.dInitial, nil
}
