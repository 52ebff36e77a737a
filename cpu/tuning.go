package cpu

// tuning holds the sizes at which scheduling changes. None affects what is
// computed, so tests shrink them to reach every path with small models.
// Work is counted in multiply-adds, as by [cost].
type tuning struct {
	l1, l2 int64 // weights that stay in each cache, on the smaller of common processors

	groupRows  int // sequences that go through the stack together
	aheadRows  int // rows, over all its steps, of an input product that is taken ahead
	windowRows int // rows, over all its steps, that one layer runs before the next takes over

	callWork  int64 // the most for one kernel call, which nothing can preempt
	shareWork int64 // the least that repays handing it to a thread that is awake
	wakeWork  int64 // the least that repays waking a thread
}

var defaultTuning = tuning{
	l1: 32 << 10 / 4, l2: 768 << 10 / 4,
	groupRows: 96, aheadRows: 120, windowRows: 480,
	callWork: 4 << 20, shareWork: 200_000, wakeWork: 16 << 20,
}

// cost is the work of multiplying rows by weights. One row waits for the
// weights to load, so it takes as long as two.
func cost(rows int, weights int64) int64 { return int64(max(rows, 2)) * weights }
