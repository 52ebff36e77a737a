package cpu

import "github.com/lstmrt/lstmrt/rnn"

const gates = rnn.Gates

// A job is what a kernel does in one call. At each step, for each row and each
// of the given panels, it computes
//
//	z = start + x·x.weights + h·h.weights
//
// With a cell, it then updates c and writes the new h to out. With none, it
// writes z to sums. The assembly finds these fields by name, in go_asm.h.
type job struct {
	x, h  term // adjacent, in this order
	start grid

	cell   *gating
	c, out view
	sums   grid
	room   *panelRow // scratch, which the assembly does not need

	steps, rows        int // each at least 1
	columns            int // of the whole matrices
	firstPanel, panels int
	// The panels may go in any order. Turning round after each step finds the
	// latest ones still in the cache.
	backward, alternate bool
	distant             bool // the weights come from beyond L2
}

// A term is a product of rows and a packed matrix. A depth of zero leaves it out.
type term struct {
	view    view
	weights []float32
	depth   int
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
	return int64(j.x.depth+j.h.depth+cellDepth) * int64(j.columns)
}

// skip moves the job on by some steps.
func (j *job) skip(steps int) {
	j.x.view.at += steps * j.x.view.step
	j.h.view.at += steps * j.h.view.step
	j.out.at += steps * j.out.step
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
