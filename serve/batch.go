package serve

import (
	"context"
	"slices"
	"sync"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A batch joins jobs into one backend call. Its memory is reused, and every part of it
// that the backend reads is written anew: padding lies past the lengths.
type batch struct {
	jobs        []*job
	rows, steps int
	in          lstmrt.Input
	out         lstmrt.Output
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// run gives each job its output or its error.
func (b *batch) run(m *model) {
	if len(b.jobs) > 1 && b.runJoined(m) == nil {
		return
	}
	// If the joined call failed, only the job that is to blame should.
	for _, j := range b.jobs {
		j.err = m.compute(j.ctx, j.in, &j.out)
	}
}

func (b *batch) runJoined(m *model) (err error) {
	defer m.server.survive(&err)
	b.resize(m)
	row := 0
	for _, j := range b.jobs {
		b.gather(m, &j.in, row)
		row += j.in.Batch
	}
	// No one client may cancel the call, which batchValues keeps short.
	if err := m.compute(context.Background(), b.in, &b.out); err != nil {
		return err
	}
	row = 0
	for _, j := range b.jobs {
		j.out = b.scatter(m, &j.in, row)
		row += j.in.Batch
	}
	return nil
}

func (b *batch) resize(m *model) {
	in := &b.in
	in.Batch, in.Steps, in.Lengths = b.rows, b.steps, in.Lengths[:0]
	if size := b.rows * b.steps; m.Vocabulary() > 0 {
		in.X, in.IDs = in.X[:0], spare.Resize(in.IDs, size)
	} else {
		in.X, in.IDs = spare.Resize(in.X, size*m.InputSize()), in.IDs[:0]
	}
	in.State = in.State[:0]
	if slices.ContainsFunc(b.jobs, func(j *job) bool { return j.in.State != nil }) {
		in.State = spare.Resize(in.State, len(m.states)/2)
		for i, a := range m.states {
			part := statePart(in.State, i)
			*part = spare.Resize(*part, a.Shape[0]*b.rows*a.Shape[2])
			clear(*part)
		}
	}
}

// gather copies an input into the batch, from a row on.
func (b *batch) gather(m *model, in *lstmrt.Input, row int) {
	if m.Vocabulary() > 0 {
		copyBlocks(b.in.IDs[row*b.steps:], b.steps, in.IDs, in.Steps, in.Batch, in.Steps)
	} else {
		padded, own := b.steps*m.InputSize(), in.Steps*m.InputSize()
		copyBlocks(b.in.X[row*padded:], padded, in.X, own, in.Batch, own)
	}
	sizes := rnn.Call{Steps: in.Steps, Lengths: in.Lengths}
	for i := range in.Batch {
		b.in.Lengths = append(b.in.Lengths, sizes.Length(i))
	}
	for i := range 2 * len(in.State) {
		if given := *statePart(in.State, i); len(given) > 0 {
			directions, size := m.states[i].Shape[0], m.states[i].Shape[2]
			copyBlocks((*statePart(b.in.State, i))[row*size:], b.rows*size, given, in.Batch*size, directions, in.Batch*size)
		}
	}
}

// scatter returns a copy of the output for the input that is at a row.
func (b *batch) scatter(m *model, in *lstmrt.Input, row int) lstmrt.Output {
	padded, own := m.OutputSteps(b.steps)*m.OutputSize(), m.OutputSteps(in.Steps)*m.OutputSize()
	out := lstmrt.Output{Y: make([]float32, in.Batch*own), Shape: slices.Clone(b.out.Shape), State: make(rnn.State, len(b.out.State))}
	if out.Shape[0] = in.Batch; m.ReturnsSequences() {
		out.Shape[1] = m.OutputSteps(in.Steps)
	}
	copyBlocks(out.Y, own, b.out.Y[row*padded:], padded, in.Batch, own)
	room := make([]float32, in.Batch*m.stateSize)
	for i, a := range m.states {
		directions, size := a.Shape[0], a.Shape[2]
		copyBlocks(room, in.Batch*size, (*statePart(b.out.State, i))[row*size:], b.rows*size, directions, in.Batch*size)
		n := directions * in.Batch * size
		*statePart(out.State, i), room = room[:n], room[n:]
	}
	return out
}

// statePart numbers the arrays of a state: h_0, c_0, h_1 and so on.
func statePart(state rnn.State, i int) *[]float32 {
	if i%2 == 0 {
		return &state[i/2].H
	}
	return &state[i/2].C
}

// copyBlocks copies n blocks of one size, which lie a stride apart on each side.
func copyBlocks[T any](to []T, toStride int, from []T, fromStride, n, size int) {
	for i := range n {
		copy(to[i*toStride:][:size], from[i*fromStride:][:size])
	}
}
