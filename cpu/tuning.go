package cpu

import (
	"math"
	"time"
)

// tuning holds the sizes at which scheduling changes. They decide only the order
// of the work, so tests shrink them to reach every path with small models.
type tuning struct {
	l1, l2 int64 // weights that stay in each cache, on the smaller of common processors

	groupRows  int // sequences that go through the stack together
	aheadRows  int // rows, over all its steps, of an input product that is taken ahead
	windowRows int // rows, over all its steps, that one layer runs before the next takes over; at least aheadRows

	outerRows, outerFeatures int // of the inputs that are transposed at a time, for the gradient of the weights

	callWork  int64 // the most for one kernel call, which nothing can preempt
	shareWork int64 // the least that repays sharing it with a thread that is awake
	stepWork  int64 // the same for each of many steps, which the threads take together
	wakeWork  int64 // the least that repays waking a thread

	shareDepth int // the least of an input product that threads share, when one alone takes the steps

	roundDepth, roundColumns, roundWeights int // the least of a matrix that is faster in 16 bits

	maxRest time.Duration // the longest that a crew stays out of use
}

var defaultTuning = tuning{
	l1: 32 << 10 / 4, l2: 768 << 10 / 4,
	groupRows: 96, aheadRows: 120, windowRows: 480, outerRows: 512, outerFeatures: 2048,
	callWork: 4 << 20, shareWork: 450_000, stepWork: 80_000, wakeWork: 16 << 20, shareDepth: 64,
	roundDepth: 32, roundColumns: 64, roundWeights: 10_000,
	maxRest: 250 * time.Millisecond,
}

// work counts the multiply-adds of rows times weights. A few rows take as long
// as more would, since they wait for the weights to load.
func (t *tuning) work(rows int, weights int64) int64 {
	least := 2
	if weights > t.l2 {
		least = 4
	}
	return int64(max(rows, least)) * weights
}

// repaysRounding reports whether a product in 16 bits saves more than it takes to round
// its inputs and scale its sums.
func (t *tuning) repaysRounding(depth, columns int) bool {
	return depth > 0 && depth >= t.roundDepth && columns >= t.roundColumns && depth*columns >= t.roundWeights
}

// threadsFor is how many threads, up to a limit, some work can keep busy.
func (t *tuning) threadsFor(work int64, limit int) int { return repaid(work, t.shareWork, limit) }

// threadsForSteps is threadsFor for some steps that each take so much work.
func (t *tuning) threadsForSteps(work int64, steps, limit int) int {
	return repaid(work, t.stepWork, t.threadsFor(work*int64(steps), limit))
}

// repaid is the threads that some work repays, given the least that repays two. Each one
// added makes the shares shorter and the meeting longer, so twice as many need four times the work.
func repaid(work, forTwo int64, limit int) int {
	if limit == 1 || work < forTwo {
		return 1
	}
	return int(min(2*math.Sqrt(float64(work)/float64(forTwo)), float64(limit)))
}
