// Package engine runs a network's layers on backends, and chooses among them for auto.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// An Engine is a compiled network: each run of LSTM layers is a program of the chosen
// backend, and the other layers run on the CPU. Any number of goroutines may run it at once.
type Engine struct {
	resources
	stages    []stage
	input     int
	windowing windowing
	flows     spare.Pool[flow]
}

// resources are what a network holds on its backends.
type resources struct {
	stacks []placed
	denses []io.Closer
	int16  bool
}

// A Call is an [rnn.Call] to a whole network, whose lengths are at least 1. Y has the
// shape of the network's output.
type Call struct {
	rnn.Call
	IDs []int // [Batch, Steps], in place of X before an embedding
}

// New compiles a valid network.
func New(net *rnn.Network, o Options) (*Engine, error) {
	host, err := newHost(o)
	if err != nil {
		return nil, err
	}
	e := &Engine{input: net.InputSize()}
	e.int16 = host.Int16()
	c := compiler{Engine: e, host: host, options: o, rest: net.Layers}
	for len(c.rest) > 0 {
		s, err := c.nextStage()
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		e.stages = append(e.stages, s)
	}
	e.windowing = newWindowing(net, e.stages)
	return e, nil
}

// A compiler turns layers into an engine's stages.
type compiler struct {
	*Engine
	host    *cpu.Backend
	options Options
	rest    []rnn.Layer
	lstms   rnn.Stack // those compiled so far
}

// take removes the next layer, if it is a T.
func take[T rnn.Layer](c *compiler) (layer T, ok bool) {
	if len(c.rest) > 0 {
		if layer, ok = c.rest[0].(T); ok {
			c.rest = c.rest[1:]
		}
	}
	return layer, ok
}

func (c *compiler) nextStage() (stage, error) {
	layer, _ := take[rnn.Layer](c)
	switch l := layer.(type) {
	case *rnn.LSTM:
		first := len(c.lstms)
		for more := true; more; l, more = take[*rnn.LSTM](c) {
			c.lstms = append(c.lstms, l)
		}
		stack, err := place(c.lstms[first:], c.host, c.options)
		if err != nil {
			return stage{}, err
		}
		c.stacks = append(c.stacks, stack)
		return recur(stack.Program, c.lstms[first:], first).stage(), nil
	case *rnn.Dense:
		then := rnn.Activation{Function: rnn.Linear}
		if next, ok := take[*rnn.Activate](c); ok {
			then = next.Activation
		}
		dense := c.host.CompileDense(l, then)
		c.denses = append(c.denses, dense)
		return multiply(dense.Run, l.Output), nil
	case *rnn.Embedding:
		return embed(*l, slices.Clone(l.Table)), nil
	}
	return weightless(layer, c.host, c.lstms)
}

// weightless returns the stage for a layer that has no weights, given the LSTMs below it.
func weightless(layer rnn.Layer, host *cpu.Backend, lstms rnn.Stack) (stage, error) {
	switch l := layer.(type) {
	case *rnn.Masking:
		return mask(*l), nil
	case *rnn.Activate:
		return activate(host, *l), nil
	case *rnn.Last:
		return last(l.Size), nil
	case *rnn.Final:
		k := len(lstms) - 1
		return final(k, len(lstms[k].Cells), l.Size), nil
	case *rnn.Repeat:
		return repeat(*l), nil
	case *rnn.Reverse:
		return reverse(l.Size), nil
	case *rnn.Merge:
		return merge(*l), nil
	}
	return stage{}, fmt.Errorf("a %T is no layer that can run", layer)
}

// Run computes a call that has been checked.
func (e *Engine) Run(ctx context.Context, call Call) error {
	if len(e.stages) == 1 {
		return e.stacks[0].Run(ctx, call.Call)
	}
	f := e.flows.Get()
	if f == nil {
		f = new(flow)
	}
	var err error
	if steps := e.windowing.steps(&call); steps > 0 {
		err = e.runInWindows(ctx, f, call, steps)
	} else {
		err = f.run(ctx, e.stages, call, e.input)
	}
	f.Call = Call{}
	e.flows.Put(f)
	return err
}

// run takes a call, whose X has the given width, through some stages.
func (f *flow) run(ctx context.Context, stages []stage, call Call, width int) error {
	f.Call, f.width, f.mask = call, width, f.mask[:0]
	for i, s := range stages {
		y := f.Y
		if i < len(stages)-1 {
			f.between[i%2] = spare.Resize(f.between[i%2], s.outputSize(f))
			y = f.between[i%2]
		}
		if err := s.run(ctx, f, y); err != nil {
			return err
		}
		f.advance(s, y)
	}
	f.clearPadding(f.Y)
	return nil
}

// Placement says where the LSTMs run. It opens the card if auto has not yet done so.
func (r *resources) Placement() Placement {
	all := Placement{Int16: r.int16}
	for _, stack := range r.stacks {
		p := stack.placement()
		all.Kernels, all.GPU, all.Reason = cmp.Or(all.Kernels, p.Kernels), cmp.Or(all.GPU, p.GPU), cmp.Or(all.Reason, p.Reason)
	}
	return all
}

// Close frees the resources. No other call may overlap or follow it.
func (r *resources) Close() error {
	var err error
	for _, stack := range r.stacks {
		err = errors.Join(err, stack.Close())
	}
	for _, dense := range r.denses {
		err = errors.Join(err, dense.Close())
	}
	return err
}
