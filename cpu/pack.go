package cpu

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/lstmrt/lstmrt/rnn"
)

// lineFloats is the floats in a cache line.
const lineFloats = 16

// A cell is an [rnn.Cell] packed for the kernels.
type cell struct {
	input, hidden, output int

	// Each is a series of panels. The projection is nil if there is none.
	inputWeights, recurrentWeights, projection []float32
	bias                                       []float32 // one row of panels
	zeros                                      []float32 // the projection's bias

	gating
	projectionClip float32 // +Inf for none
	finite         bool    // the recurrent weights are, so a zero h adds nothing
}

func packCell(c *rnn.Cell, lanes int) cell {
	inputRows, recurrentRows := c.Kernel[:c.Input*gates*c.Hidden], c.Kernel[c.Input*gates*c.Hidden:]
	f := c.Activations.Resolved()
	p := cell{
		input: c.Input, hidden: c.Hidden, output: c.Output,
		inputWeights:     pack(inputRows, gates, c.Hidden, lanes),
		recurrentWeights: pack(recurrentRows, gates, c.Hidden, lanes),
		bias:             pack(c.TotalBias(), gates, c.Hidden, lanes),
		gating: gating{
			standard: f.Standard() && !c.HasPeepholes() && c.GateClip == 0 && c.CellClip == 0,
			gateClip: cmp.Or(c.GateClip, infinity), cellClip: cmp.Or(c.CellClip, infinity),
			gate: packActivation(f.Gate), candidate: packActivation(f.Candidate), output: packActivation(f.Output),
		},
		projectionClip: cmp.Or(c.ProjectionClip, infinity),
		finite:         !slices.ContainsFunc(recurrentRows, func(w float32) bool { return w*0 != 0 }),
	}
	if c.HasPeepholes() {
		row := slices.Concat(c.InputPeephole, make([]float32, c.Hidden), c.ForgetPeephole, c.OutputPeephole)
		p.peepholes = pack(row, gates, c.Hidden, lanes)
	}
	if len(c.Projection) > 0 {
		p.projection, p.zeros = pack(c.Projection, 1, c.Output, lanes), aligned(roundUp(c.Output, lineFloats))
	}
	return p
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
func (c *cell) weights() int64 {
	return int64(len(c.inputWeights) + len(c.recurrentWeights) + len(c.projection))
}

// pack cuts a matrix [depth, blocks, units] into panels [depth, blocks, some units],
// each four vectors across. The last has the units that are left, side by side,
// so that an odd size wastes less than one vector a row.
func pack(matrix []float32, blocks, units, lanes int) []float32 {
	columns, perPanel := blocks*units, gates*lanes/blocks
	depth := len(matrix) / columns
	// A kernel may read one vector past the last gate of the peepholes.
	packed := aligned(depth*padded(columns, lanes) + lineFloats)
	for first := 0; first < units; first += perPanel {
		n := min(perPanel, units-first)
		panel, stride := packed[first*blocks*depth:], padded(blocks*n, lanes)
		for k := range depth {
			for b := range blocks {
				copy(panel[k*stride+b*n:][:n], matrix[k*columns+b*units+first:])
			}
		}
	}
	return packed
}

// padded is the room that columns take in a row of weights.
func padded(columns, lanes int) int { return roundUp(columns, min(lanes, lineFloats)) }

// aligned returns zeros that start on a cache line.
func aligned(n int) []float32 {
	room := make([]float32, n+lineFloats)
	skip := int(-uintptr(unsafe.Pointer(&room[0])) / 4 % lineFloats)
	return room[skip : skip+n : skip+n]
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
