package cpu

import "github.com/lstmrt/lstmrt/rnn"

const gates = rnn.Gates

// tallestTile is a number of rows that all kernels divide into whole tiles.
const tallestTile = 6

// A job is what a kernel does in one call. At each step, for each row and each
// of the given panels, it computes
//
//	z = start + x·x.weights + h·h.weights
//
// With a cell, it then updates c and writes the new h to out, and its slopes if
// there is room for them. With none, it writes z to sums. The assembly finds these fields by name, in go_asm.h.
type job struct {
	x, h  term // adjacent, in this order
	start grid

	cell   *gating
	c, out view
	slopes *view // nil, except in training; a job beyond 512 bytes is slow to make
	sums   grid
	room   *room

	steps, rows        int // each at least 1
	columns            int // of the whole matrices
	firstPanel, panels int
	// The panels may go in any order. Turning round after each step finds the
	// latest ones still in the cache.
	backward, alternate bool
	distant             bool // the weights come from beyond L2
	// Each sum is added up in the order of the depth, whatever its tile. Its last
	// digits then do not depend on how the work is divided.
	ordered bool
	rounded bool // the room already has the rounded rows of the job's only step
}

// A term is a product of rows and a packed matrix. A depth of zero leaves it out.
type term struct {
	view     view
	weights  []float32
	depth    int
	rounding *rounding // nil for float32
}

// words is what a column of the weights takes.
func (t *term) words() int {
	if t.rounding != nil && t.depth > 0 {
		return t.rounding.words
	}
	return t.depth
}

// A view is rows that lie anywhere in an array and move together from step to
// step. Kernels touch only the elements that belong to a row.
type view struct {
	data     []float32
	offsets  []int
	at, step int
}

// set is an assignment that avoids a copy, which a single step would notice.
func (v *view) set(data []float32, offsets []int, at, step int) {
	v.data, v.offsets, v.at, v.step = data, offsets, at, step
}

func (v *view) row(step, row int) []float32 { return v.data[v.at+step*v.step+v.offsets[row]:] }

// turn moves v to the last of some steps, and makes it walk back.
func (v *view) turn(steps int) { v.at, v.step = v.at+(steps-1)*v.step, -v.step }

// A grid is evenly spaced rows of sums, each padded to whole vectors.
type grid struct {
	data          []float32
	at, step, row int
}

func (g *grid) line(step, row int) []float32 { return g.data[g.at+step*g.step+row*g.row:] }

// span is the columns of a run of panels.
func (j *job) span(first, panels, lanes int) (from, to int) {
	return first * gates * lanes, min((first+panels)*gates*lanes, j.columns)
}

// weights counts what a row multiplies in one step of all the panels.
func (j *job) weights() int64 {
	const cellDepth = 16 // the cell takes about as long as a product this deep
	return int64(j.x.words()+j.h.words()+cellDepth) * int64(j.columns)
}

// rounds reports whether a term is in 16-bit integers.
func (j *job) rounds() bool { return j.x.rounding != nil || j.h.rounding != nil }

// skip moves the job on by some steps.
func (j *job) skip(steps int) {
	j.x.view.at += steps * j.x.view.step
	j.h.view.at += steps * j.h.view.step
	j.out.at += steps * j.out.step
	if j.slopes != nil {
		j.slopes.at += steps * j.slopes.step
	}
	j.start.at += steps * j.start.step
	j.backward = j.backward != (j.alternate && steps%2 == 1)
}

// gating is the part of a cell that follows the products.
type gating struct {
	standard                bool      // none of the rest applies
	peepholes               []float32 // nil, or laid out like a row of sums
	gateClip, cellClip      float32   // +Inf for none
	gate, candidate, output activation
}

// An activation is a sigmoid, a tanh, or else alpha·x + beta clamped to [low, high].
type activation struct {
	sigmoid, tanh          bool
	alpha, beta, low, high float32
}

// The slopes of a step are the cell's derivatives, with its activations, clips and
// peepholes worked in, so one backward kernel serves every cell. A row of them is
// blocks of one value for each unit. The first four are by each gate's sum: of h for
// the output gate, and of c for the others.
const (
	carryBlock  = gates + iota // of c by the c before
	outputBlock                // of h by c
	stateBlock                 // c itself, only with peepholes
)

func (g *gating) slopeBlocks() int {
	if g.peepholes != nil {
		return stateBlock + 1
	}
	return stateBlock
}

// An unwinding is a step of the backward pass, for some rows. Given the gradient of h,
// which is dh + dy, it takes dc back over the step, and replaces the slopes of the
// gates with the gradients of their sums.
type unwinding struct {
	slopes, dy, dc view
	dh             grid
	rows, units    int // each at least 1
}
