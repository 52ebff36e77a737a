//go:build race && !noasm && (amd64 || arm64)

package cpu

import (
	"runtime"
	"unsafe"
)

// announce tells the race detector, which cannot see into assembly, what a job
// reads and writes. No other thread writes its weights, so they are left out.
func announce(j *job, lanes int) {
	from, to := j.span(j.firstPanel, j.panels, lanes)
	for step := range j.steps {
		for row := range j.rows {
			for _, t := range []*term{&j.x, &j.h} {
				if t.depth > 0 {
					announceRead(t.view.row(step, row)[:t.depth])
				}
			}
			announceRead(j.start.line(step, row)[from:to])
			if j.cell == nil {
				announceWrite(j.sums.line(step, row)[from:to])
				continue
			}
			announceWrite(j.c.row(step, row)[from/gates:to/gates], j.out.row(step, row)[from/gates:to/gates])
			for block := 0; j.slopes != nil && block < j.cell.slopeBlocks(); block++ {
				announceWrite(j.slopes.row(step, row)[block*j.columns/gates:][from/gates : to/gates])
			}
		}
	}
}

func announceUnwinding(j *unwinding) {
	for row := range j.rows {
		announceRead(j.dh.line(0, row)[:j.units])
		announceRead(j.dy.row(0, row)[:j.units])
		announceWrite(j.dc.row(0, row)[:j.units], j.slopes.row(0, row)[:stateBlock*j.units])
	}
}

func announceRead(values []float32) { tell(runtime.RaceReadRange, values) }

func announceWrite(arrays ...[]float32) {
	for _, values := range arrays {
		tell(runtime.RaceWriteRange, values)
	}
}

func tell(access func(unsafe.Pointer, int), values []float32) {
	access(unsafe.Pointer(unsafe.SliceData(values)), 4*len(values))
}
