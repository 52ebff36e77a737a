package cpu

import "slices"

// A sweep runs one direction of a layer over a group's window.
type sweep struct {
	*group
	dispatcher
	direction int
	backward  []bool // by layer: the order of panels, which alternates from call to call too

	// Offsets of each member's row: in the input and the output at its first step,
	// in the state's h and c, and in unprojected.
	xRows, yRows, hRows, cRows, unprojectedRows []int

	aheadRows              []int
	ahead                  []float32 // input products of the coming steps
	unprojected, projected []float32 // h before and after a projection
}

func (s *sweep) init(g *group, direction int) {
	s.group, s.direction, s.backward = g, direction, make([]bool, len(g.layers))
	s.dispatcher.init(g.workspace)
}

func (s *sweep) run(team *crew) error {
	s.helpers = team
	l := &s.layers[s.layer]
	c, state := &l.cells[s.direction], s.call.Final[s.layer]
	x := s.walk(s.below(s.layer), l.inputOffsets[s.direction], &s.xRows)
	y := s.walk(s.below(s.layer+1), s.direction*c.output, &s.yRows)
	h := s.stateView(state.H, c.output, &s.hRows)

	var j job
	j.x = term{x, c.inputWeights, c.input}
	j.h = term{h, c.recurrentWeights, c.output}
	j.start.data, j.cell, j.c, j.out = c.bias, &c.gating, s.stateView(state.C, c.hidden, &s.cRows), y
	j.columns, j.panels = gates*c.hidden, ceilDiv(c.hidden, s.kernels.lanes)
	j.backward, j.alternate = s.backward[s.layer], c.weights() > s.tuning.l1
	if c.finite && allZero(&h, c.output) {
		j.h.depth = 0
	}

	// The members drop out from the last, so each stretch has a fixed set of rows.
	for step, rows := 0, len(s.lengths); rows > 0; {
		j.rows, j.steps = rows, s.lengths[rows-1]-step
		j.x.depth, j.start = c.input, grid{data: c.bias}
		if s.takesInputsAhead(c, rows, j.steps) {
			if err := s.multiplyAhead(&j); err != nil {
				return err
			}
		}
		for end := step + j.steps; step < end; step += j.steps {
			// The first step reads h from the state, and the others from the output.
			j.steps = end - step
			if step == 0 || c.projection != nil {
				j.steps = 1
			}
			if err := s.advance(c, &j); err != nil {
				return err
			}
			j.h.view, j.h.depth = j.out, c.output
			j.h.view.at -= y.step
		}
		for ; rows > 0 && s.lengths[rows-1] == step; rows-- {
			copy(h.row(0, rows-1)[:c.output], y.row(step-1, rows-1))
		}
	}
	s.backward[s.layer] = j.backward
	return nil
}

// walk returns a view that moves through a series in the sweep's direction.
func (s *sweep) walk(of series, column int, offsets *[]int) view {
	*offsets = resize(*offsets, len(s.lengths))
	for r, start := range of.starts {
		(*offsets)[r] = (start + s.direction*(s.lengths[r]-1)) * of.width
	}
	return view{of.data, *offsets, column, (1 - 2*s.direction) * of.width}
}

// stateView returns the members' rows of an array [directions, batch, width].
func (s *sweep) stateView(state []float32, width int, offsets *[]int) view {
	*offsets = resize(*offsets, len(s.lengths))
	for r := range s.lengths {
		(*offsets)[r] = s.members[r] * width
	}
	return view{state, *offsets, s.direction * s.call.Batch * width, 0}
}

func allZero(v *view, width int) bool {
	for r := range v.offsets {
		if slices.ContainsFunc(v.row(0, r)[:width], func(x float32) bool { return x != 0 }) {
			return false
		}
	}
	return true
}

// takesInputsAhead reports whether the rows are too few to hide the loading of
// the weights, which takes longer the farther from the core they lie.
func (s *sweep) takesInputsAhead(c *cell, rows, steps int) bool {
	if steps == 1 || 2*rows > s.tuning.aheadRows {
		return false
	}
	return rows < 4 && c.weights() > s.tuning.l1 || rows < 24 && c.weights() > s.tuning.l2
}

// multiplyAhead takes the input product of the job's next steps as one tall
// product. It cuts the job to those steps, which then start from the result.
func (s *sweep) multiplyAhead(j *job) error {
	j.steps = ceilDiv(j.steps, ceilDiv(j.steps, s.tuning.aheadRows/j.rows))
	s.aheadRows = s.aheadRows[:0]
	for step := range j.steps {
		for _, offset := range s.xRows[:j.rows] {
			s.aheadRows = append(s.aheadRows, offset+step*j.x.view.step)
		}
	}
	x := j.x
	x.view.offsets = s.aheadRows
	sums, err := s.multiply(x, len(s.aheadRows), j.columns, j.start.data, &s.ahead)
	j.x.depth, j.start = 0, sums
	j.start.step = j.rows * sums.row
	return err
}

// multiply returns bias + rows·weights, in the given room.
func (s *sweep) multiply(t term, rows, columns int, bias []float32, room *[]float32) (grid, error) {
	// The extra line keeps the rows out of one another's cache sets.
	stride := roundUp(columns, lineFloats) + lineFloats
	*room = resizeAligned(*room, rows*stride)
	j := job{
		x: t, start: grid{data: bias}, sums: grid{data: *room, row: stride},
		steps: 1, rows: rows, columns: columns, panels: ceilDiv(columns, gates*s.kernels.lanes),
	}
	return j.sums, s.dispatch(&j)
}

// advance does the job's steps and moves it past them.
func (s *sweep) advance(c *cell, j *job) error {
	if c.projection == nil {
		return s.dispatch(j)
	}
	s.unprojected, s.unprojectedRows = resizeAligned(s.unprojected, j.rows*c.hidden), resize(s.unprojectedRows, j.rows)
	for r := range j.rows {
		s.unprojectedRows[r] = r * c.hidden
	}
	y := j.out
	j.out = view{data: s.unprojected, offsets: s.unprojectedRows}
	if err := s.dispatch(j); err != nil {
		return err
	}
	sums, err := s.multiply(term{j.out, c.projection, c.hidden}, j.rows, c.output, c.zeros, &s.projected)
	for r := range j.rows {
		h := y.row(0, r)[:c.output]
		copy(h, sums.line(0, r))
		if c.projectionClip < infinity {
			for i, v := range h {
				h[i] = clamp(v, -c.projectionClip, c.projectionClip)
			}
		}
	}
	j.out = y
	j.out.at += y.step
	return err
}
