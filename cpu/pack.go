package cpu

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/lstmrt/lstmrt/internal/cores"
	"github.com/lstmrt/lstmrt/rnn"
)

// lineFloats is the floats in a cache line.
const lineFloats = 16

// A cell is an [rnn.Cell] packed for the kernels.
type cell struct {
	input, hidden, output int
	shape                 shape

	// Each is a series of panels. The projection is nil if there is none.
	inputWeights, recurrentWeights, projection           []float32
	inputRounding, recurrentRounding, projectionRounding *rounding // nil for float32
	bias                                                 []float32 // one row of panels
	zeros                                                []float32 // the projection's bias
	unpacked                                             []float32 // room for the bias or the peepholes

	gating
	projectionClip float32 // +Inf for none
	finite         bool    // the recurrent weights are known to be, so a zero h adds nothing
}

// A shape is the sizes of an [rnn.Cell] and the lengths of its arrays.
type shape [10]int

func shapeOf(c *rnn.Cell) shape {
	return shape{
		c.Input, c.Hidden, c.Output, len(c.Kernel), len(c.Bias), len(c.RecurrentBias), len(c.Projection),
		len(c.InputPeephole), len(c.ForgetPeephole), len(c.OutputPeephole),
	}
}

func packCell(c *rnn.Cell, lanes, threads int) cell {
	columns := gates * c.Hidden
	p := cell{
		input: c.Input, hidden: c.Hidden, output: c.Output, shape: shapeOf(c),
		inputWeights: packedRoom(c.Input, columns, lanes), recurrentWeights: packedRoom(c.Output, columns, lanes),
		bias: packedRoom(1, columns, lanes), unpacked: make([]float32, columns),
	}
	if c.HasPeepholes() {
		p.peepholes = packedRoom(1, columns, lanes)
	}
	if len(c.Projection) > 0 {
		p.projection, p.zeros = packedRoom(c.Hidden, c.Output, lanes), aligned(roundUp(c.Output, lineFloats))
	}
	p.packRest(c, lanes)
	var infinite atomic.Bool
	packOnThreads(len(c.Kernel), lanes, threads, func(by packer) {
		p.packMatrices(c, by)
		recurrent := c.Kernel[c.Input*columns:]
		if from, n := portion(len(recurrent), by.share, by.shares); slices.ContainsFunc(recurrent[from:][:n], func(w float32) bool { return w*0 != 0 }) {
			infinite.Store(true)
		}
	})
	p.finite = !infinite.Load()
	return p
}

// packOnThreads shares the packing of many weights, most of whose time goes to faulting new memory in.
func packOnThreads(weights, lanes, threads int, pack func(by packer)) {
	_ = cores.Each(weights, threads, func(share, shares int) error { // packing cannot fail
		pack(packer{lanes, share, shares})
		return nil
	})
}

// packMatrices takes the kernel and the projection of a cell that has p's shape.
func (p *cell) packMatrices(c *rnn.Cell, by packer) {
	kernel := whole(c.Kernel, gates*c.Hidden)
	by.pack(p.inputWeights, kernel.rows(0, c.Input), gates)
	by.pack(p.recurrentWeights, kernel.rows(c.Input, c.Output), gates)
	by.pack(p.projection, whole(c.Projection, c.Output), 1)
}

// packRest takes the cell's vectors and settings.
func (p *cell) packRest(c *rnn.Cell, lanes int) {
	row := whole(c.SumBiases(p.unpacked), gates*c.Hidden)
	solePacker(lanes).pack(p.bias, row, gates)
	if c.HasPeepholes() {
		copy(p.unpacked[rnn.InputGate*c.Hidden:], c.InputPeephole)
		copy(p.unpacked[rnn.ForgetGate*c.Hidden:], c.ForgetPeephole)
		copy(p.unpacked[rnn.OutputGate*c.Hidden:], c.OutputPeephole)
		solePacker(lanes).pack(p.peepholes, row, gates)
	}
	f := c.Activations.Resolved()
	p.gating = gating{
		standard: f.Standard() && !c.HasPeepholes() && c.GateClip == 0 && c.CellClip == 0, peepholes: p.peepholes,
		gateClip: cmp.Or(c.GateClip, infinity), cellClip: cmp.Or(c.CellClip, infinity),
		gate: packActivation(f.Gate), candidate: packActivation(f.Candidate), output: packActivation(f.Output),
	}
	p.projectionClip, p.finite = cmp.Or(c.ProjectionClip, infinity), false
}

var infinity = float32(math.Inf(1))

func packActivation(a rnn.Activation) activation {
	switch a.Function {
	case rnn.ReLU:
		return activation{alpha: 1, high: infinity}
	case rnn.Linear:
		return activation{alpha: 1, low: -infinity, high: infinity}
	case rnn.HardSigmoid:
		return activation{alpha: a.Alpha, beta: a.Beta, high: 1}
	default:
		return activation{sigmoid: a.Function == rnn.Sigmoid, tanh: a.Function == rnn.Tanh}
	}
}

// weights counts the weights that a step multiplies.
func (p *cell) weights() int64 {
	return int64(len(p.inputWeights) + len(p.recurrentWeights) + len(p.projection))
}

// packedRoom returns zeros for the panels of a matrix [depth, columns].
func packedRoom(depth, columns, lanes int) []float32 {
	// A kernel may read one vector past the last gate of the peepholes.
	return aligned(depth*padded(columns, lanes) + lineFloats)
}

// A packer writes the panels of matrices, or one thread's share of their depth.
type packer struct{ lanes, share, shares int }

func solePacker(lanes int) packer { return packer{lanes, 0, 1} }

// pack cuts a matrix [depth, blocks, units] into panels [depth, blocks, some units],
// each four vectors across. The last has the units that are left, side by side,
// so that an odd size wastes less than one vector a row.
func (p packer) pack(packed []float32, m matrix, blocks int) {
	units, perPanel := m.width/blocks, gates*p.lanes/blocks
	from, depth := portion(m.height, p.share, p.shares)
	const band = 16 // rows, which are few enough for the processor to prefetch along each
	for top := from; top < from+depth; top += band {
		for first := 0; first < units; first += perPanel {
			n := min(perPanel, units-first)
			panel, stride := packed[first*blocks*m.height:], padded(blocks*n, p.lanes)
			for k := top; k < min(top+band, from+depth); k++ {
				row := m.row(k)
				for b := range blocks {
					copy(panel[k*stride+b*n:][:n], row[b*units+first:])
				}
			}
		}
	}
}

// packTransposed is pack for the transpose of m, as one block.
func (p packer) packTransposed(packed []float32, m matrix) {
	from, depth := portion(m.width, p.share, p.shares)
	for first := 0; first < m.height; first += gates * p.lanes {
		panel := m.rows(first, gates*p.lanes).columns(from, depth)
		stride := padded(panel.height, p.lanes)
		panel.transpose(packed[first*m.width+from*stride:], stride)
	}
}

// padded is the room that columns take in a row of weights.
func padded(columns, lanes int) int { return roundUp(columns, min(lanes, lineFloats)) }

// aligned returns zeros that start on a cache line.
func aligned(n int) []float32 {
	room := make([]float32, n+lineFloats)
	skip := int(-uintptr(unsafe.Pointer(&room[0])) / 4 % lineFloats)
	return room[skip : skip+n : skip+n]
}

// grow makes an aligned array at least n long. Its values are then arbitrary.
func grow(values *[]float32, n int) {
	if len(*values) < n {
		*values = aligned(n)
	}
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
