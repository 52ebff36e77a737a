package cpu

import "slices"

// A sweep runs one direction of a layer over a group's window.
type sweep struct {
	*group
	dispatcher
	direction int
	backward  []bool // by layer: the order of panels, which alternates from call to call too

	// The offsets of views, by member.
	xRows, yRows, hRows, cRows, apartRows, unprojectedRows, slopeRows []int

	aheadRows              []int
	ahead                  []float32 // input products of the coming steps
	cells                  []float32 // c, while a window has it apart
	unprojected, projected []float32 // h before and after a projection
	carried                []float32 // the gradient of h, in a backward pass
	slopes                 view
}

func (s *sweep) init(g *group, direction, threads int) {
	s.group, s.direction, s.backward = g, direction, make([]bool, len(g.layers))
	s.dispatcher.init(g.workspace, threads)
}

// reserve makes room for some members, whose lengths add up to steps.
func (s *sweep) reserve(rows, steps int) {
	var sums, cells, unprojected, projected, carried, rounded int // the widest rows
	for _, l := range s.layers {
		for d := range l.cells {
			c := &l.cells[d]
			cells = max(cells, gridRow(c.hidden))
			if s.takesInputsAhead(c, 1, steps) {
				sums = max(sums, gridRow(gates*c.hidden))
			}
			if c.projection != nil {
				unprojected, projected = max(unprojected, gridRow(c.hidden)), max(projected, gridRow(c.output))
			}
			rounded = max(rounded, c.inputRounding.end(), c.recurrentRounding.end(), c.projectionRounding.end())
			if s.tape != nil {
				carried = max(carried, gridRow(c.output))
			}
		}
	}
	steps = min(steps, s.tuning.aheadRows)
	makeInts(rows, &s.xRows, &s.yRows, &s.hRows, &s.cRows, &s.apartRows, &s.unprojectedRows, &s.slopeRows)
	makeInts(steps, &s.aheadRows)
	s.ahead, s.unprojected, s.projected, s.carried = aligned(steps*sums), aligned(rows*unprojected), aligned(rows*projected), aligned(rows*carried)
	s.cells = aligned(rows * cells)
	for i := range s.parts {
		s.parts[i].scratch.reserve(max(rows, steps), rounded)
	}
}

func (s *sweep) run(team *crew) error {
	s.helpers = team
	if s.unwinding() {
		return s.unwindCell()
	}
	return s.runCell()
}

// runCell takes the members from the state in call.Final through the window.
func (s *sweep) runCell() error {
	c := &s.layers[s.layer].cells[s.direction]
	var j job
	s.firstStep(c, &j)
	finalH, finalC, apart := j.h.view, j.c, s.lengths[0] >= leastApart
	if apart {
		s.takeApart(&j.c, c.hidden)
	}

	// The members drop out from the last, so each stretch has a fixed set of rows.
	for step, rows := 0, len(s.members); rows > 0; {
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
			j.h.view.set(j.out.data, j.out.offsets, j.out.at-j.out.step, j.out.step)
			j.h.depth = c.output
		}
		for ; rows > 0 && s.lengths[rows-1] == step; rows-- {
			copy(finalH.row(0, rows-1)[:c.output], j.h.view.row(0, rows-1))
			if apart {
				copy(finalC.row(0, rows-1)[:c.hidden], j.c.row(0, rows-1))
			}
		}
	}
	s.backward[s.layer] = j.backward
	return nil
}

// leastApart is the steps that repay copying c there and back.
const leastApart = 8

// takeApart moves the rows of c to cache lines of their own. In the state, a line can hold
// units of two threads, and would then pass between their cores at every step.
func (s *sweep) takeApart(c *view, width int) {
	offsets := s.apartRows[:len(c.offsets)]
	for r := range offsets {
		offsets[r] = r * gridRow(width)
		copy(s.cells[offsets[r]:][:width], c.row(0, r))
	}
	c.set(s.cells, offsets, 0, 0)
}

// firstStep aims a job at the start of the window.
func (s *sweep) firstStep(c *cell, j *job) {
	state := &s.call.Final[s.layer]
	s.walk(&j.x.view, s.xRows, s.layer, s.layers[s.layer].inputOffsets[s.direction])
	s.walk(&j.out, s.yRows, s.layer+1, s.direction*c.output)
	s.stay(&j.h.view, s.hRows, state.H, c.output)
	s.stay(&j.c, s.cRows, state.C, c.hidden)
	j.x.weights, j.h.weights, j.cell = c.inputWeights, c.recurrentWeights, &c.gating
	j.x.rounding, j.h.rounding = c.inputRounding, c.recurrentRounding
	j.columns, j.panels = gates*c.hidden, ceilDiv(c.hidden, s.kernels.lanes)
	j.backward, j.alternate, j.distant = s.backward[s.layer], c.weights() > s.tuning.l1, s.weights > s.tuning.l2
	if j.ordered = s.tape != nil; j.ordered {
		j.slopes = &s.slopes
		s.walkThrough(j.slopes, s.slopeRows, s.cellTape().data, s.cellTape().stride, s.inBuffer, 0)
	}
	if !c.finite || !allZero(&j.h.view, c.output) {
		j.h.depth = c.output
	}
}

// walk makes v move through the input of a layer, in the sweep's direction.
func (s *sweep) walk(v *view, offsets []int, layer, column int) {
	data, width, starts := s.below(layer)
	s.walkThrough(v, offsets, data, width, starts, column)
}

// walkThrough is walk for any array in which the members' steps start at the given rows.
func (s *sweep) walkThrough(v *view, offsets []int, data []float32, width int, starts []int, column int) {
	offsets = offsets[:len(starts)]
	for r, start := range starts {
		offsets[r] = (start + s.direction*(s.lengths[r]-1)) * width
	}
	v.set(data, offsets, column, (1-2*s.direction)*width)
}

// stay makes v the members' rows of an array [directions, batch, width].
func (s *sweep) stay(v *view, offsets []int, state []float32, width int) {
	offsets = offsets[:len(s.members)]
	for r, b := range s.members {
		offsets[r] = b * width
	}
	v.set(state, offsets, s.direction*s.call.Batch*width, 0)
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
	if steps < 2 || 2*rows > s.tuning.aheadRows {
		return false
	}
	return rows < 4 && c.weights() > s.tuning.l1 || rows < 24 && c.weights() > s.tuning.l2
}

// multiplyAhead takes the input product of the job's next steps as one tall
// product. It cuts the job to those steps, which then start from the result.
func (s *sweep) multiplyAhead(j *job) error {
	j.steps = ceilDiv(j.steps, ceilDiv(j.steps, s.tuning.aheadRows/j.rows))
	x := j.x
	x.view.offsets = s.aheadRows
	for step := range j.steps {
		for _, offset := range j.x.view.offsets[:j.rows] {
			x.view.offsets = append(x.view.offsets, offset+step*x.view.step)
		}
	}
	j.x.depth = 0
	team := s.helpers
	// The sums of a shallow product take longer to fetch from another core than to make.
	if x.depth < s.tuning.shareDepth && s.threadsFor(j, s.tuning.work(j.rows, j.weights())) == 1 {
		s.helpers = nil
	}
	sums, err := s.multiply(x, j.columns, j.start.data, s.ahead)
	s.helpers, j.start = team, sums
	j.start.step = j.rows * sums.row
	return err
}

// multiply returns bias + rows·weights, in the given room.
func (s *sweep) multiply(t term, columns int, bias, room []float32) (grid, error) {
	rows := len(t.view.offsets)
	j := job{
		x: t, start: grid{data: bias}, sums: grid{data: room[:rows*gridRow(columns)], row: gridRow(columns)},
		steps: 1, rows: rows, columns: columns, panels: s.kernels.panels(columns),
		distant: s.weights > s.tuning.l2, ordered: s.tape != nil,
	}
	return j.sums, s.dispatch(&j)
}

// gridRow is the room for a row of sums. The extra line keeps the rows out of
// one another's cache sets.
func gridRow(columns int) int { return roundUp(columns, lineFloats) + lineFloats }

// advance does the job's steps and moves it past them.
func (s *sweep) advance(c *cell, j *job) error {
	if c.projection == nil {
		return s.dispatch(j)
	}
	y := j.out
	if s.tape != nil {
		j.out.set(j.slopes.data, j.slopes.offsets[:j.rows], j.slopes.at+s.cellTape().unprojected, 0)
	} else {
		j.out.set(s.unprojected, s.unprojectedRows[:j.rows], 0, 0)
		for r := range j.rows {
			j.out.offsets[r] = r * c.hidden
		}
	}
	if err := s.dispatch(j); err != nil {
		return err
	}
	sums, err := s.multiply(term{j.out, c.projection, c.hidden, c.projectionRounding}, c.output, c.zeros, s.projected)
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
