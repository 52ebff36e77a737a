//go:build race && !noasm

package cpu

import (
	"runtime"
	"unsafe"
)

// announce tells the race detector, which cannot see into assembly, what a job
// reads and writes. The weights never change, so they are left out.
func announce(j *job, lanes int) {
	from, to := j.span(j.firstPanel, j.panels, lanes)
	for step := range j.steps {
		for row := range j.rows {
			for _, t := range []*term{&j.x, &j.h} {
				if t.depth > 0 {
					tell(runtime.RaceReadRange, t.view.row(step, row)[:t.depth])
				}
			}
			tell(runtime.RaceReadRange, j.start.line(step, row)[from:to])
			if j.cell == nil {
				tell(runtime.RaceWriteRange, j.sums.line(step, row)[from:to])
				continue
			}
			tell(runtime.RaceWriteRange, j.c.row(step, row)[from/gates:to/gates])
			tell(runtime.RaceWriteRange, j.out.row(step, row)[from/gates:to/gates])
		}
	}
}

func announceWrite(values []float32) { tell(runtime.RaceWriteRange, values) }

func tell(access func(unsafe.Pointer, int), values []float32) {
	access(unsafe.Pointer(unsafe.SliceData(values)), 4*len(values))
}
