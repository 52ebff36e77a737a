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
	then          rnn.Activation
	products      spare.Pool[product]
}

// CompileDense packs a layer of a valid network. For no activation, give [rnn.Linear].
func (b *Backend) CompileDense(l *rnn.Dense, then rnn.Activation) *Dense {
	d := &Dense{
		backend: b, input: l.Input, output: l.Output, then: then,
		weights: pack(l.Kernel, 1, l.Output, b.kernels.lanes), bias: aligned(roundUp(l.Output, lineFloats)),
	}
	copy(d.bias, l.Bias)
	return d
}

// Run computes the given rows of y [n, output size] from the same rows of x
// [n, input size], and touches no others. It returns ctx.Err() soon after ctx is done.
func (d *Dense) Run(ctx context.Context, x, y []float32, rows []int) error {
	n := min(len(x)/d.input, len(y)/d.output)
	if i := slices.IndexFunc(rows, func(row int) bool { return row < 0 || row >= n }); i >= 0 {
		return fmt.Errorf("there is no row %d: x and y have %d", rows[i], n)
	}
	p := d.products.Get()
	if p == nil {
		p = &product{Dense: d, blocks: make([]block, d.backend.threads)}
		p.rowsTask, p.panelsTask = p.shareRows, p.sharePanels
	}
	p.ctx, p.x, p.y, p.rows = ctx, x, y, rows
	err := p.run()
	p.ctx, p.x, p.y, p.rows = nil, nil, nil, nil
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
	x, y []float32
	rows []int

	shares               int
	blocks               []block // by share
	rowsTask, panelsTask task    // bound once so that calls do not allocate
}

// A block is a thread's room for some rows and columns of the result. The kernels
// write whole vectors, so they cannot write to y.
type block struct {
	offsets []int
	sums    []float32
	room    panelRow
}

// run gives each thread rows of its own, if there are enough to repay its reading
// all the weights, and otherwise columns.
func (p *product) run() error {
	b := p.backend
	work := b.tuning.work(len(p.rows), int64(len(p.weights)))
	p.shares = b.tuning.threadsFor(work, b.threads)
	p.reserve()
	if p.shares == 1 {
		return p.shareRows(0)
	}
	team := b.crew.hire(p.shares, b.procs, work >= b.tuning.wakeWork)
	defer team.release()
	if p.shares = team.size(); p.shares == 1 {
		return p.shareRows(0)
	}
	if len(p.rows) >= 12*p.shares || p.panels() < p.shares {
		return team.do(p.shares, p.rowsTask)
	}
	err := team.do(p.shares, p.panelsTask)
	p.activate(p.rows)
	return err
}

func (p *product) reserve() {
	rows := min(len(p.rows), p.backend.tuning.groupRows)
	for i := range p.blocks[:p.shares] {
		if b := &p.blocks[i]; cap(b.offsets) < rows {
			makeInts(rows, &b.offsets)
			b.sums = aligned(rows * gridRow(min(p.output, blockColumns)))
		}
	}
}

func (p *product) panelColumns() int { return gates * p.backend.kernels.lanes }

func (p *product) panels() int { return ceilDiv(p.output, p.panelColumns()) }

func (p *product) shareRows(share int) error {
	own := p.rows[share*len(p.rows)/p.shares : (share+1)*len(p.rows)/p.shares]
	for rows := range slices.Chunk(own, p.backend.tuning.groupRows) {
		if err := p.multiply(&p.blocks[share], rows, 0, p.output); err != nil {
			return err
		}
		p.activate(rows)
	}
	return nil
}

func (p *product) sharePanels(share int) error {
	from, to := share*p.panels()/p.shares*p.panelColumns(), (share+1)*p.panels()/p.shares*p.panelColumns()
	for rows := range slices.Chunk(p.rows, p.backend.tuning.groupRows) {
		if err := p.multiply(&p.blocks[share], rows, from, min(to, p.output)); err != nil {
			return err
		}
	}
	return nil
}

// multiply computes some columns of some rows, a block at a time.
func (p *product) multiply(b *block, rows []int, from, to int) error {
	tuning, panel := &p.backend.tuning, p.panelColumns()
	b.offsets = b.offsets[:len(rows)]
	for r, row := range rows {
		b.offsets[r] = row * p.input
	}
	var j job
	j.x.view.set(p.x, b.offsets, 0, 0)
	j.x.depth, j.steps, j.rows, j.room, j.distant = p.input, 1, len(rows), &b.room, int64(len(p.weights)) > tuning.l2
	j.sums.data, j.sums.row = b.sums, gridRow(min(p.output, blockColumns))
	width := panel * int(min(max(tuning.callWork/(int64(len(rows))*int64(p.input)*int64(panel)), 1), int64(blockColumns/panel)))
	for ; from < to; from += width {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		j.x.weights, j.start.data, j.columns = p.weights[from*p.input:], p.bias[from:], min(width, to-from)
		j.panels = ceilDiv(j.columns, panel)
		p.backend.kernels.run(&j)
		for r, row := range rows {
			copy(p.y[row*p.output+from:][:j.columns], j.sums.line(0, r))
		}
	}
	return nil
}

// activate takes neighbouring rows together.
func (p *product) activate(rows []int) {
	for len(rows) > 0 && p.then.Function != rnn.Linear {
		n := 1
		for n < len(rows) && rows[n] == rows[0]+n {
			n++
		}
		p.backend.Activate(p.then, p.y[rows[0]*p.output:][:n*p.output], p.output)
		rows = rows[n:]
	}
}
