//go:build !noasm && (amd64 || arm64)

package cpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

const (
	sentinel = 12345
	gap      = 17 // sentinels on each side of a row
)

// scattered returns shuffled rows of random values, with the filler between them.
func scattered(rng *rand.Rand, steps, rows, width int, filler float32) view {
	pitch := width + gap
	v := view{data: slices.Repeat([]float32{filler}, gap+steps*rows*pitch), at: gap, step: rows * pitch}
	for _, r := range rng.Perm(rows) {
		v.offsets = append(v.offsets, r*pitch)
		for step := range steps {
			rnntest.Fill(rng, v.data[gap+step*v.step+r*pitch:][:width])
		}
	}
	return v
}

// randomJob draws a job for a cell of the given size. Equal seeds give equal jobs.
func randomJob(seed uint64, b *Backend, rows, hidden int) job {
	lanes := b.kernels.lanes
	rng := rand.New(rand.NewPCG(seed, 0))
	stack := rnn.Geometry{Input: 1 + rng.IntN(9), Hidden: hidden, Layers: 1}.Zeros("lstm")
	for range rng.IntN(4) {
		rnntest.Variants[rng.IntN(len(rnntest.Variants))].Apply(&stack[0].Cells[0])
	}
	c := packCell(&stack.Randomize(seed)[0].Cells[0], lanes, 1)
	if b.rounds {
		b.tuning.roundDepth = rng.IntN(12) // so that either term may stay in float32
		c.round(&stack[0].Cells[0], b)
	}
	steps, panels, nan := 1+rng.IntN(3), ceilDiv(hidden, lanes), float32(math.NaN())
	j := job{
		x:     term{scattered(rng, steps, rows, c.input, nan), c.inputWeights, c.input * min(rng.IntN(5), 1), c.inputRounding},
		h:     term{scattered(rng, steps, rows, hidden, nan), c.recurrentWeights, hidden * min(rng.IntN(5), 1), c.recurrentRounding},
		start: grid{data: c.bias}, room: new(room),
		cell: &c.gating, c: scattered(rng, 1, rows, hidden, sentinel), out: scattered(rng, steps, rows, hidden, sentinel),
		steps: steps, rows: rows, columns: gates * hidden, firstPanel: rng.IntN(panels) * rng.IntN(2),
		backward: rng.IntN(2) == 0, alternate: rng.IntN(2) == 0, distant: rng.IntN(2) == 0,
	}
	j.c.step, j.panels = 0, max(1, panels-j.firstPanel-rng.IntN(4)/3)
	j.room.reserve(rows, max(c.inputRounding.end(), c.recurrentRounding.end()))
	newGrid := func() grid {
		row := gridRow(j.columns)
		return grid{slices.Repeat([]float32{sentinel}, gap+steps*rows*row), gap, rows * row, row}
	}
	if rng.IntN(2) == 0 {
		j.start = newGrid()
		rnntest.Fill(rng, j.start.data)
	}
	if rng.IntN(4) == 0 {
		j.cell, j.sums = nil, newGrid()
	}
	if j.ordered = rng.IntN(2) == 0; j.ordered {
		j.slopes = new(scattered(rng, steps, rows, c.slopeBlocks()*hidden, sentinel))
	}
	return j
}

// The arrays are compared whole, so a write outside a row shows as a lost sentinel.
func TestAssemblyEqualsItsTwin(t *testing.T) {
	for _, k := range assemblyKernels() {
		var seed uint64
		b := &Backend{kernels: k}
		for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 11, 13, 26} {
			for hidden := 1; hidden <= 3*k.lanes; hidden++ {
				for i := range 6 {
					seed++
					tolerance := rnntest.Tolerance
					if b.rounds = k.canRound && i >= 4; b.rounds {
						tolerance = 2e-4 // the last digit of a norm can decide which way an input is rounded
					}
					got, want := randomJob(seed, b, rows, hidden), randomJob(seed, b, rows, hidden)
					k.run(&got)
					runPortable(&want, k.lanes)
					if got.cell == nil {
						// Only the assembly writes the padding of a row of sums.
						for i := range got.steps * rows {
							copy(got.sums.line(0, i)[got.columns:padded(got.columns, k.lanes)], want.sums.line(0, i)[got.columns:])
						}
					}
					d := max(rnn.Distance(got.c.data, want.c.data), rnn.Distance(got.out.data, want.out.data), rnn.Distance(got.sums.data, want.sums.data))
					if got.slopes != nil {
						d = max(d, rnn.Distance(got.slopes.data, want.slopes.data))
					}
					if d > tolerance {
						t.Fatalf("%s, seed %d, %d rows, %d units: off by %g", k.name, seed, rows, hidden, d)
					}
				}
			}
		}
	}
}

func TestUnwindingEqualsItsTwin(t *testing.T) {
	random := func(rows, units int) unwinding {
		rng := rand.New(rand.NewPCG(uint64(rows), uint64(units)))
		dh := scattered(rng, 1, rows, units, float32(math.NaN()))
		return unwinding{
			slopes: scattered(rng, 1, rows, stateBlock*units, sentinel), dc: scattered(rng, 1, rows, units, sentinel),
			dy: scattered(rng, 1, rows, units, float32(math.NaN())), dh: grid{data: dh.data, at: gap, row: units + gap},
			rows: rows, units: units,
		}
	}
	for _, k := range assemblyKernels() {
		for units := 1; units <= 3*k.lanes; units++ {
			got, want := random(1+units%5, units), random(1+units%5, units)
			k.unwind(&got)
			unwindPortable(&want)
			if d := max(rnn.Distance(got.slopes.data, want.slopes.data), rnn.Distance(got.dc.data, want.dc.data)); d > 1e-6 {
				t.Errorf("%s, %d units: off by %g", k.name, units, d)
			}
		}
	}
}
