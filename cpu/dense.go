package cpu

import (
	"context"
	"fmt"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// blockColumns is the most that a block of a dense layer's sums has, which keeps it in L2.
const blockColumns = 512

// A Dense is a packed [rnn.Dense] and the activation that follows it. Any number of
// goroutines may run it at once.
type Dense struct {
	backend       *Backend
	input, output int
	weights, bias []float32
	rounding      *rounding // nil for float32
	then          rnn.Activation
	ordered       bool // as in a job
	products      spare.Pool[product]
}

// CompileDense packs a layer of a valid network. For no activation, give [rnn.Linear].
func (b *Backend) CompileDense(l *rnn.Dense, then rnn.Activation) *Dense {
	d := new(Dense)
	d.init(b, l.Input, l.Output, then)
	packOnThreads(len(l.Kernel), b.kernels.lanes, b.threads, func(by packer) { d.pack(l, by) })
	d.rounding = b.round(&d.weights, whole(l.Kernel, l.Output), 1, 0)
	return d
}

func (d *Dense) init(b *Backend, input, output int, then rnn.Activation) {
	d.backend, d.input, d.output, d.then = b, input, output, then
	d.weights, d.bias = packedRoom(input, output, b.kernels.lanes), aligned(roundUp(output, lineFloats))
}

// initOrdered makes d one of a trainer's products.
func (d *Dense) initOrdered(b *Backend, input, output int) {
	d.init(b, input, output, rnn.Activation{Function: rnn.Linear})
	d.ordered = true
}

func (d *Dense) pack(l *rnn.Dense, by packer) {
	if by.pack(d.weights, whole(l.Kernel, l.Output), 1); by.share == 0 {
		clear(d.bias[copy(d.bias, l.Bias):])
	}
}

// Run computes the given rows of y [n, output size] from the same rows of x
// [n, input size], and touches no others. It returns ctx.Err() soon after ctx is done.
func (d *Dense) Run(ctx context.Context, x, y []float32, rows []int) error {
	if err := d.checkRows(x, y, rows); err != nil {
		return err
	}
	return d.multiply(ctx, picked(x, d.input, rows), picked(y, d.output, rows), false)
}

func (d *Dense) checkRows(x, y []float32, rows []int) error {
	n := min(len(x)/d.input, len(y)/d.output)
	if i := slices.IndexFunc(rows, func(row int) bool { return row < 0 || row >= n }); i >= 0 {
		return fmt.Errorf("there is no row %d: x and y have %d", rows[i], n)
	}
	return nil
}

// multiply computes y from x. With add, y takes the place of the bias.
func (d *Dense) multiply(ctx context.Context, x, y matrix, add bool) error {
	p := d.products.Get()
	if p == nil {
		p = &product{Dense: d, blocks: make([]block, d.backend.threads)}
		p.rowsTask, p.panelsTask = p.shareRows, p.sharePanels
	}
	p.ctx, p.x, p.y, p.add = ctx, x, y, add
	err := p.run()
	p.ctx, p.x, p.y = nil, matrix{}, matrix{}
	d.products.Put(p)
	return err
}

// Close frees the layer's resources. No Run may overlap or follow it.
func (d *Dense) Close() error {
	d.backend.crew.disband()
	d.products.Drop()
	return nil
}

// A product is the memory of one call to a [Dense], kept for the next.
type product struct {
	*Dense
	ctx  context.Context
	x, y matrix
	add  bool

	shares               int
	blocks               []block // by share
	rowsTask, panelsTask task    // bound once so that calls do not allocate
}

// A block is a thread's room for some rows and columns of the result. The kernels
// write whole vectors, so they cannot write to y.
type block struct {
	offsets []int
	sums    []float32
	room    room
}

// run gives each thread rows of its own, if there are enough to repay its reading
// all the weights, and otherwise columns.
func (p *product) run() error {
	b := p.backend
	work := b.tuning.work(p.y.height, int64(len(p.weights)))
	p.shares = b.tuning.threadsFor(work, b.threads)
	p.reserve()
	if p.shares == 1 {
		return p.shareRows(0)
	}
	team := b.crew.hire(p.shares, b.procs, work >= b.tuning.wakeWork)
	defer team.release()
	if p.shares = team.size(); p.shares == 1 || p.y.height >= 12*p.shares || b.kernels.panels(p.output) < p.shares {
		return team.do(p.shares, p.rowsTask)
	}
	err := team.do(p.shares, p.panelsTask)
	p.activate(p.y)
	return err
}

func (p *product) reserve() {
	rows := min(p.y.height, p.backend.tuning.groupRows)
	for i := range p.blocks[:p.shares] {
		if b := &p.blocks[i]; cap(b.offsets) < rows {
			makeInts(rows, &b.offsets)
			b.sums = aligned(rows * gridRow(min(p.output, blockColumns)))
			b.room.reserve(rows, p.rounding.end())
		}
	}
}

func (p *product) shareRows(share int) error {
	first, n := portion(p.y.height, share, p.shares)
	for ; n > 0; first, n = first+p.backend.tuning.groupRows, n-p.backend.tuning.groupRows {
		rows := min(n, p.backend.tuning.groupRows)
		if err := p.multiplyRows(&p.blocks[share], first, rows, 0, p.output); err != nil {
			return err
		}
		p.activate(p.y.rows(first, rows))
	}
	return nil
}

func (p *product) sharePanels(share int) error {
	k, rows := p.backend.kernels, p.backend.tuning.groupRows
	panel, panels := portion(k.panels(p.output), share, p.shares)
	from, to := panel*k.panelColumns(), min((panel+panels)*k.panelColumns(), p.output)
	for first := 0; first < p.y.height; first += rows {
		if err := p.multiplyRows(&p.blocks[share], first, min(rows, p.y.height-first), from, to); err != nil {
			return err
		}
	}
	return nil
}

// multiplyRows computes some columns of some rows, a block at a time.
func (p *product) multiplyRows(b *block, first, rows, from, to int) error {
	tuning, panel := &p.backend.tuning, p.backend.kernels.panelColumns()
	b.offsets = b.offsets[:rows]
	for r := range rows {
		b.offsets[r] = p.x.offset(first + r)
	}
	var j job
	j.x.view.set(p.x.data, b.offsets, 0, 0)
	j.x.depth, j.steps, j.rows, j.room, j.distant = p.input, 1, rows, &b.room, int64(len(p.weights)) > tuning.l2
	j.sums.data, j.sums.row, j.ordered, j.x.rounding = b.sums, gridRow(min(p.output, blockColumns)), p.ordered, p.rounding
	width := panel * int(min(max(tuning.callWork/(int64(rows)*int64(j.x.words())*int64(panel)), 1), int64(blockColumns/panel)))
	for ; from < to; from += width {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		j.x.weights, j.start.data, j.columns = p.weights[from*j.x.words():], p.bias[from:], min(width, to-from)
		j.panels = ceilDiv(j.columns, panel)
		if p.add {
			j.start = j.sums
			for r := range rows {
				copy(j.sums.line(0, r), p.y.row(first + r)[from:][:j.columns])
			}
		}
		p.backend.kernels.run(&j)
		j.rounded = true
		for r := range rows {
			copy(p.y.row(first + r)[from:][:j.columns], j.sums.line(0, r))
		}
	}
	return nil
}

// activate takes neighbouring rows together.
func (p *product) activate(y matrix) {
	for first := 0; first < y.height && p.then.Function != rnn.Linear; {
		n := 1
		for first+n < y.height && y.offset(first+n) == y.offset(first)+n*p.output {
			n++
		}
		p.backend.Activate(p.then, y.data[y.offset(first):][:n*p.output], p.output)
		first += n
	}
}
