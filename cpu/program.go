package cpu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A program is a packed stack.
type program struct {
	*Backend
	layers     []layer
	weights    int64 // of all cells
	widest     int64 // the weights of the largest cell
	recurrent  int64 // the most recurrent weights of a cell
	directions int   // the most that any layer has

	workspaces spare.Pool[workspace]
}

// A layer is a packed [rnn.LSTM].
type layer struct {
	cells         []cell
	input, output int
	inputOffsets  [2]int // by direction
}

// newProgram packs a stack. Only with round may it use 16 bits, which training cannot.
func newProgram(b *Backend, stack rnn.Stack, round bool) *program {
	p := &program{Backend: b}
	for _, l := range stack {
		packed := layer{input: l.InputSize(), output: l.OutputSize()}
		for d := range l.Cells {
			c := packCell(&l.Cells[d], b.kernels.lanes, b.threads)
			if round {
				c.round(&l.Cells[d], b)
			}
			packed.cells, packed.inputOffsets[d] = append(packed.cells, c), l.InputOffset(d)
			p.weights, p.widest = p.weights+c.weights(), max(p.widest, c.weights())
			p.recurrent = max(p.recurrent, int64(len(c.recurrentWeights)))
		}
		p.layers, p.directions = append(p.layers, packed), max(p.directions, len(l.Cells))
	}
	return p
}

// Run implements [rnn.Program].
func (p *program) Run(ctx context.Context, call rnn.Call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := p.check(&call); err != nil {
		return err
	}
	w := p.workspaces.Get()
	if w == nil {
		w = newWorkspace(p)
	}
	w.begin(ctx, &call)
	err := w.runGroupsOf(p.weights)
	w.end()
	p.workspaces.Put(w)
	return err
}

// Close implements [rnn.Program].
func (p *program) Close() error {
	p.crew.disband()
	p.workspaces.Drop()
	return nil
}

// check refuses a call that would send the assembly outside its arrays.
func (p *program) check(call *rnn.Call) error {
	if call.Batch < 1 || call.Steps < 1 {
		return fmt.Errorf("the batch is %d and the steps are %d; each must be at least 1", call.Batch, call.Steps)
	}
	if n := len(call.Lengths); n != 0 && n != call.Batch || slices.ContainsFunc(call.Lengths, func(n int) bool { return n < 0 || n > call.Steps }) {
		return fmt.Errorf("the lengths must be %d numbers from 0 to %d", call.Batch, call.Steps)
	}
	return p.checkArrays(call, true)
}

func (p *program) checkArrays(call *rnn.Call, hasX bool) error {
	in, out := p.layers[0].input, p.layers[len(p.layers)-1].output
	if hasX && !sized(call.X, call.Batch, call.Steps, in) || !sized(call.Y, call.Batch, call.Steps, out) {
		return fmt.Errorf("x has %d values and y has %d, but each of the %d × %d steps needs %d and %d", len(call.X), len(call.Y), call.Batch, call.Steps, in, out)
	}
	if !p.fits(call.Final, call.Batch, false) || len(call.Initial) > 0 && !p.fits(call.Initial, call.Batch, true) {
		return errors.New("the initial or final state does not fit the stack and the batch; size it with Stack.NewState")
	}
	return nil
}

func (p *program) fits(state rnn.State, batch int, mayBeEmpty bool) bool {
	if len(state) != len(p.layers) {
		return false
	}
	for k := range state {
		cells := p.layers[k].cells
		fits := func(values []float32, width int) bool {
			return mayBeEmpty && len(values) == 0 || sized(values, len(cells), batch, width)
		}
		if !fits(state[k].H, cells[0].output) || !fits(state[k].C, cells[0].hidden) {
			return false
		}
	}
	return true
}

// sized reports whether values is [a, b, c], for positive sizes whose product may overflow.
func sized(values []float32, a, b, c int) bool {
	return len(values) == a*b*c && float64(a)*float64(b)*float64(c) == float64(len(values))
}
