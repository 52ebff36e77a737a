package cpu

// unwindCell takes the gradient of the members' state, which is in call.Final, from
// their last steps to their first. It leaves the gradients of the sums on the tape.
func (s *sweep) unwindCell() error {
	c, kept, state := &s.layers[s.layer].cells[s.direction], s.cellTape(), &s.call.Final[s.layer]
	var dh, dy view
	u := unwinding{units: c.hidden, dh: grid{data: s.carried, row: gridRow(c.output)}}
	s.stay(&dh, s.hRows, state.H, c.output)
	s.stay(&u.dc, s.cRows, state.C, c.hidden)
	s.walkThrough(&u.slopes, s.slopeRows, kept.data, kept.stride, s.inBuffer, 0)
	gradient, starts := s.tape.gradient, s.inBuffer
	if s.layer == len(s.layers)-1 {
		gradient, starts = s.call.Y, s.inCall
	}
	s.walkThrough(&dy, s.yRows, gradient, s.layers[s.layer].output, starts, s.direction*c.output)
	u.slopes.turn(s.lengths[0])
	dy.turn(s.lengths[0])

	j := job{
		x: term{u.slopes, kept.recurrent, gates * c.hidden, nil}, start: grid{data: kept.zeros}, sums: u.dh,
		steps: 1, columns: c.output, panels: s.kernels.panels(c.output),
		alternate: true, distant: c.weights() > s.tuning.l2, ordered: true,
	}
	for r := range s.members {
		copy(j.sums.line(0, r)[:c.output], dh.row(0, r))
	}
	for step := s.lengths[0] - 1; step >= 0; step-- {
		for j.rows < len(s.members) && s.lengths[j.rows] > step {
			j.rows++
		}
		u.rows, u.slopes.at, u.dy = j.rows, j.x.view.at, dy
		if c.projection != nil {
			if err := s.unwindProjection(c, &u, &j.sums, step); err != nil {
				return err
			}
		}
		s.kernels.unwind(&u)
		if err := s.dispatch(&j); err != nil {
			return err
		}
		dy.at += dy.step
	}
	for r := range s.members {
		copy(dh.row(0, r)[:c.output], j.sums.line(0, r))
	}
	return nil
}

func (s *sweep) cellTape() *cellTape { return &s.tape.cells[s.layer][s.direction] }

// unwindProjection replaces the two gradients of h, which are u.dy and the carried
// one, with the gradient of h before the projection.
func (s *sweep) unwindProjection(c *cell, u *unwinding, carried *grid, step int) (err error) {
	kept := s.cellTape()
	var h view
	s.walk(&h, s.xRows, s.layer+1, s.direction*c.output)
	total := u.slopes
	total.at, total.offsets = total.at+kept.dProjected, total.offsets[:u.rows]
	for r := range u.rows {
		to, dh, dy := total.row(0, r), carried.line(0, r), u.dy.row(0, r)
		for i, v := range h.row(step, r)[:c.output] {
			to[i] = float32(within(float64(v), -c.projectionClip, c.projectionClip)) * (dh[i] + dy[i])
		}
	}
	u.dy = view{data: kept.zeros, offsets: s.unprojectedRows[:u.rows]}
	clear(u.dy.offsets)
	u.dh, err = s.multiply(term{total, kept.projection, c.output, nil}, c.hidden, kept.zeros, s.unprojected)
	return err
}
