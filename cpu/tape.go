package cpu

import "github.com/lstmrt/lstmrt/rnn"

// A tape is what a forward pass keeps for the backward pass. Its arrays have a row for
// each step within the lengths, and a gap row on each side of a sequence. The gap
// holds the initial state, so the state before any step is in the next or previous row.
type tape struct {
	starts       []int // by sequence: the row of its first step
	rows, inCall []int // the row of each step, here and in the caller's arrays
	reserved     int   // the rows that there is room for

	values   [][]float32   // the input of each layer, and the output of the last
	cells    [][2]cellTape // by layer and direction
	gradient []float32     // of the output of an inner layer

	unwinding bool // the pass is backward, through one layer
	layer     int
}

// A cellTape has a row for each step of a cell: its slopes, and then for a projection
// h before it and the gradient of h after it.
type cellTape struct {
	data                    []float32
	stride                  int
	unprojected, dProjected int       // columns
	recurrent, projection   []float32 // the packed transposes
	zeros                   []float32 // their bias
	input                   *Dense    // takes the gradient of the sums to that of x
}

func newTape(p *program) *tape {
	t := &tape{values: make([][]float32, len(p.layers)+1), cells: make([][2]cellTape, len(p.layers))}
	for k, l := range p.layers {
		for d := range l.cells {
			t.cells[k][d].init(p.Backend, &l.cells[d])
		}
	}
	return t
}

func (t *cellTape) init(b *Backend, c *cell) {
	t.stride = c.slopeBlocks() * c.hidden
	if c.projection != nil {
		t.unprojected, t.dProjected = t.stride, t.stride+c.hidden
		t.stride += c.hidden + c.output
		t.projection = packedRoom(c.output, c.hidden, b.kernels.lanes)
	}
	// An odd number of lines spreads the rows over the cache's sets.
	t.stride = (ceilDiv(t.stride, lineFloats) | 1) * lineFloats
	t.recurrent, t.zeros = packedRoom(gates*c.hidden, c.output, b.kernels.lanes), aligned(gridRow(max(c.hidden, c.output)))
	t.input = new(Dense)
	t.input.initOrdered(b, gates*c.hidden, c.input)
}

func (t *cellTape) packTransposes(c *rnn.Cell, by packer) {
	kernel := whole(c.Kernel, gates*c.Hidden)
	by.packTransposed(t.input.weights, kernel.rows(0, c.Input))
	by.packTransposed(t.recurrent, kernel.rows(c.Input, c.Output))
	by.packTransposed(t.projection, whole(c.Projection, c.Output))
}

// layOut gives each step of a call its row.
func (t *tape) layOut(layers []layer, call *rnn.Call) {
	t.starts, t.rows, t.inCall = t.starts[:0], t.rows[:0], t.inCall[:0]
	next := 1
	for b := range call.Batch {
		t.starts = append(t.starts, next)
		for step := range call.Length(b) {
			t.rows, t.inCall = append(t.rows, next+step), append(t.inCall, b*call.Steps+step)
		}
		next += call.Length(b) + 1
	}
	if next > t.reserved {
		// The next batch may have longer sequences.
		t.reserve(layers, min(next+next/4, call.Batch*(call.Steps+1)+1))
	}
}

func (t *tape) reserve(layers []layer, rows int) {
	t.reserved = rows
	grow(&t.values[0], rows*layers[0].input)
	for k, l := range layers {
		grow(&t.values[k+1], rows*l.output)
		if k > 0 {
			grow(&t.gradient, rows*l.input)
		}
		for d := range l.cells {
			grow(&t.cells[k][d].data, rows*t.cells[k][d].stride)
		}
	}
}

// runTaped takes a group forward through the stack, or backward through one layer.
func (g *group) runTaped() error {
	t, call := g.tape, &g.call
	if call.Length(g.members[0]) == 0 {
		return nil
	}
	g.dropEnded(0)
	steps := g.openWindow(0, call.Steps)
	for r, b := range g.members {
		g.inBuffer[r] = t.starts[b]
	}
	if t.unwinding {
		g.layer = t.layer
		return g.runLayer(steps)
	}
	g.copySteps(t.values[0], g.inBuffer, call.X, g.inCall, g.layers[0].input)
	for g.layer = range g.layers {
		g.keepInitialState()
		if err := g.runLayer(steps); err != nil {
			return err
		}
	}
	g.copySteps(call.Y, g.inCall, t.values[len(g.layers)], g.inBuffer, g.layers[len(g.layers)-1].output)
	return nil
}

func (g *group) copySteps(to []float32, toStarts []int, from []float32, fromStarts []int, width int) {
	for r, n := range g.lengths {
		copy(to[toStarts[r]*width:][:n*width], from[fromStarts[r]*width:])
	}
}

// keepInitialState fills the gaps of the present layer. Neighbouring sequences share
// a gap, but each uses it for another direction.
func (g *group) keepInitialState() {
	l, state := &g.layers[g.layer], &g.call.Final[g.layer]
	for d := range l.cells {
		c, kept := &l.cells[d], &g.tape.cells[g.layer][d]
		for r, b := range g.members {
			gap, row := g.inBuffer[r]-1+d*(g.lengths[r]+1), d*g.call.Batch+b
			copy(g.tape.values[g.layer+1][gap*l.output+d*c.output:][:c.output], state.H[row*c.output:])
			if c.peepholes != nil {
				copy(kept.data[gap*kept.stride+stateBlock*c.hidden:][:c.hidden], state.C[row*c.hidden:])
			}
		}
	}
}
