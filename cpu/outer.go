package cpu

import (
	"context"
	"slices"
)

// An outer computes the gradient of a matrix of weights: the sum, over all rows, of
// the outer products of its inputs and the gradients of its outputs. The transposed
// inputs are the kernel's rows, and the gradients are packed as its weights.
type outer struct {
	*Backend
	ctx          context.Context
	inputs       [2]matrix // side by side
	outputs      matrix
	kernel, bias []float32 // the results; the bias may be empty

	features              int         // the columns of the inputs, and one of ones for the bias
	rowParts, columnParts int         // how the threads divide the result
	sums                  []float32   // [panels, features, a panel's columns]
	rooms                 []outerRoom // by share
	shareTask             task
}

// An outerRoom is a thread's copy of the rows that it is adding.
type outerRoom struct {
	transposed, packed []float32
	offsets            []int
	room               room
}

// fewPanels is the least for a thread, since fewer divide unevenly.
const fewPanels = 4

func (o *outer) init(b *Backend) {
	o.Backend, o.rooms, o.shareTask = b, make([]outerRoom, b.threads), o.runShare
}

// run sets kernel to [x h]ᵀ·outputs, and bias to the sum of the rows of outputs.
// h may be empty. Threads divide the result, never the rows, so every sum has one order.
func (o *outer) run(ctx context.Context, x, h, outputs matrix, kernel, bias []float32) error {
	o.ctx, o.inputs, o.outputs, o.kernel, o.bias = ctx, [2]matrix{x, h}, outputs, kernel, bias
	defer func() { o.ctx, o.inputs, o.outputs, o.kernel, o.bias = nil, [2]matrix{}, matrix{}, nil, nil }()
	o.features = x.width + h.width + min(len(bias), 1)
	panels := o.kernels.panels(outputs.width)
	work := o.tuning.work(outputs.height, int64(o.features)*int64(outputs.width))
	threads := o.tuning.threadsFor(work, min(o.threads, ceilDiv(o.features, tallestTile)*ceilDiv(panels, fewPanels)))
	o.reserve(threads, panels)

	team := o.crew.hire(threads, o.procs, work >= o.tuning.wakeWork)
	defer team.release()
	shares := team.size()
	for o.columnParts = shares; o.columnParts > 1 && (shares%o.columnParts != 0 || panels < fewPanels*o.columnParts); {
		o.columnParts--
	}
	o.rowParts = shares / o.columnParts
	return team.do(shares, o.shareTask)
}

func (o *outer) reserve(threads, panels int) {
	depth, features := min(o.outputs.height, o.tuning.outerRows), min(o.features, o.tuning.outerFeatures)
	grow(&o.sums, panels*o.features*o.kernels.panelColumns())
	for i := range o.rooms[:threads] {
		r := &o.rooms[i]
		grow(&r.transposed, features*gridRow(depth))
		grow(&r.packed, depth*o.kernels.panelColumns())
		r.offsets = slices.Grow(r.offsets[:0], features)
	}
}

func (o *outer) runShare(share int) error {
	first, features := portion(o.features, share/o.columnParts, o.rowParts)
	for done := 0; done < features; done += o.tuning.outerFeatures {
		if err := o.runFeatures(share, first+done, min(features-done, o.tuning.outerFeatures)); err != nil {
			return err
		}
	}
	return nil
}

// runFeatures computes a thread's columns of some rows of the result.
func (o *outer) runFeatures(share, first, features int) error {
	r, width := &o.rooms[share], o.kernels.panelColumns()
	firstPanel, panels := portion(o.kernels.panels(o.outputs.width), share%o.columnParts, o.columnParts)
	sumsOf := func(panel int) []float32 { return o.sums[(panel*o.features+first)*width:][:features*width] }
	for panel := firstPanel; panel < firstPanel+panels; panel++ {
		clear(sumsOf(panel))
	}
	for from := 0; from < o.outputs.height; from += o.tuning.outerRows {
		outputs := o.outputs.rows(from, o.tuning.outerRows)
		o.transposeInputs(r, from, outputs.height, first, features)
		for panel := firstPanel; panel < firstPanel+panels; panel++ {
			if err := o.addPanel(r, outputs.columns(panel*width, width), sumsOf(panel)); err != nil {
				return err
			}
		}
	}
	for f := range features {
		row := o.bias
		if at := (first + f) * o.outputs.width; at < len(o.kernel) {
			row = o.kernel[at:][:o.outputs.width]
		}
		for panel := firstPanel; panel < firstPanel+panels; panel++ {
			copy(row[panel*width:], sumsOf(panel)[f*width:][:width])
		}
	}
	return nil
}

// transposeInputs makes some features of some rows into the kernel's rows.
func (o *outer) transposeInputs(r *outerRoom, from, rows, first, features int) {
	stride := gridRow(rows)
	r.offsets = r.offsets[:features]
	for f := range r.offsets {
		r.offsets[f] = f * stride
	}
	done := 0
	for _, input := range o.inputs {
		if first < input.width {
			part := input.rows(from, rows).columns(first, features-done)
			part.transpose(r.transposed[done*stride:], stride)
			done += part.width
		}
		first = max(first-input.width, 0)
	}
	if done < features {
		for i := range rows {
			r.transposed[done*stride+i] = 1
		}
	}
}

// addPanel adds the product of the transposed inputs and a panel of outputs to its sums.
func (o *outer) addPanel(r *outerRoom, outputs matrix, sums []float32) error {
	solePacker(o.kernels.lanes).pack(r.packed, outputs, 1)
	width := o.kernels.panelColumns()
	j := job{steps: 1, columns: outputs.width, panels: 1, room: &r.room, ordered: true}
	callRows := roundUp(int(1+o.tuning.callWork/int64(outputs.height*width)), tallestTile)
	for from := 0; from < len(r.offsets); from += j.rows {
		if err := o.ctx.Err(); err != nil {
			return err
		}
		j.rows = min(callRows, len(r.offsets)-from)
		j.x = term{view: view{data: r.transposed, offsets: r.offsets[from:]}, weights: r.packed, depth: outputs.height}
		j.sums = grid{data: sums, at: from * width, row: width}
		j.start = j.sums
		o.kernels.run(&j)
	}
	return nil
}
