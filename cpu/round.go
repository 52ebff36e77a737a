package cpu

import (
	"math"

	"github.com/lstmrt/lstmrt/rnn"
)

const (
	// rowNorm is the Euclidean norm of a row of inputs once it is scaled, so that each fits 16 bits.
	rowNorm = math.MaxInt16
	// leastSquares keeps the norm of zeros, which is a divisor, above zero.
	leastSquares = 1e-30
)

// A rounding says how a term multiplies in 16-bit integers. Each row of its inputs, and
// each column of its weights, is then 32-bit words: pairs of integers, and last their
// scale as a float. Both are scaled by their norms, whose product bounds the sum.
type rounding struct {
	// Each input is multiplied by the norm of its weights, and they are divided by it.
	// Otherwise a feature in large units would take the digits of the others.
	factors []float32
	words   int
	scaleAt int // in a row of [room.rounded]
}

// end is the room that a row of [room.rounded] needs. The kernels write whole vectors.
func (r *rounding) end() int {
	if r == nil {
		return 0
	}
	return roundUp(r.scaleAt+1, lineFloats)
}

// A room is a thread's scratch memory.
type room struct {
	// The sums of one row and one panel, which the assembly does not need. They cannot
	// be on the stack, since whatever gonum is given escapes.
	sums    [gates * portableLanes]float32
	rounded grid // a step's rows of the terms that have a rounding, side by side
}

// reserve makes room for rounded rows of the given width, which may be zero.
func (r *room) reserve(rows, width int) {
	if width > 0 {
		r.rounded.row = gridRow(width)
		grow(&r.rounded.data, rows*r.rounded.row)
	}
}

// round repacks those of the cell's matrices that are faster in 16 bits.
func (p *cell) round(c *rnn.Cell, b *Backend) {
	kernel := whole(c.Kernel, gates*c.Hidden)
	p.inputRounding = b.round(&p.inputWeights, kernel.rows(0, c.Input), gates, 0)
	p.recurrentRounding = b.round(&p.recurrentWeights, kernel.rows(c.Input, c.Output), gates, p.inputRounding.end())
	p.projectionRounding = b.round(&p.projection, whole(c.Projection, c.Output), 1, 0)
}

// round replaces the panels of m with rounded ones, whose inputs will start at the given
// word of a row. It returns nil if they stay in float32.
func (b *Backend) round(packed *[]float32, m matrix, blocks, at int) *rounding {
	if !b.rounds || !b.tuning.repaysRounding(m.height, m.width) {
		return nil
	}
	r := &rounding{factors: aligned(roundUp(m.height, lineFloats)), words: ceilDiv(m.height, 2) + 1}
	r.scaleAt = at + r.words - 1
	for k := range m.height {
		var squares float64
		for _, w := range m.row(k) {
			squares += float64(w) * float64(w)
		}
		if r.factors[k] = float32(math.Sqrt(squares)); r.factors[k]*0 != 0 {
			return nil // integers have no NaN or Inf
		}
	}
	*packed = packedRoom(r.words, m.width, b.kernels.lanes)
	solePacker(b.kernels.lanes).pack(*packed, r.roundColumns(m), blocks)
	return r
}

// roundColumns returns the words of m's columns.
func (r *rounding) roundColumns(m matrix) matrix {
	words, gains := whole(make([]float32, r.words*m.width), m.width), r.gains(m)
	for k := range m.height {
		inverse, pairs := r.inverse(k), words.row(k/2)
		for column, w := range m.row(k) {
			setHalf(&pairs[column], k, float64(w)*inverse*gains[column])
		}
	}
	for column, gain := range gains {
		words.row(r.words - 1)[column] = float32(1 / (gain * rowNorm))
	}
	return words
}

// inverse is what row k of the weights is multiplied by.
func (r *rounding) inverse(k int) float64 {
	if r.factors[k] == 0 {
		return 0
	}
	return 1 / float64(r.factors[k])
}

// gains returns the most that each column can be multiplied by.
func (r *rounding) gains(m matrix) []float64 {
	squares, peaks := make([]float64, m.width), make([]uint64, m.width)
	for k := range m.height {
		inverse := r.inverse(k)
		for column, w := range m.row(k) {
			square := float64(w) * inverse * float64(w) * inverse
			squares[column] += square
			peaks[column] = max(peaks[column], math.Float64bits(square)) // faster than comparing floats
		}
	}
	// Rounding can lengthen either vector by the slack, and their product must still fit 32 bits.
	slack := math.Sqrt(float64(m.height))/2 + 1
	norm := math.MaxInt32/(rowNorm+slack) - slack
	gains := make([]float64, m.width)
	for column := range gains {
		gains[column] = min(norm/math.Sqrt(squares[column]+leastSquares), math.MaxInt16/math.Sqrt(math.Float64frombits(peaks[column])))
	}
	return gains
}

// setHalf rounds v into element k's half of a word, which must be zero.
func setHalf(word *float32, k int, v float64) {
	*word = math.Float32frombits(math.Float32bits(*word) | uint32(uint16(int32(math.RoundToEven(v))))<<(k&1*16))
}

func half(word float32, k int) int32 { return int32(int16(math.Float32bits(word) >> (k & 1 * 16))) }

// in returns a term's words in a row of [room.rounded].
func (r *rounding) in(row []float32) []float32 { return row[r.scaleAt+1-r.words:][:r.words] }

// roundRow turns x into words. If its norm is not finite, their scale is NaN.
func (r *rounding) roundRow(words, x []float32) {
	squares := float32(leastSquares)
	for k, v := range x {
		v *= r.factors[k]
		squares += v * v
	}
	norm := float32(math.Sqrt(float64(squares)))
	clear(words)
	for k, v := range x {
		setHalf(&words[k/2], k, float64(v*r.factors[k]*(rowNorm/norm)))
	}
	words[r.words-1] = norm + 0*norm
}

// addProduct adds the product of a row of words and a panel to z.
func (r *rounding) addProduct(z, words []float32, panel matrix) {
	for column := range z {
		var sum int32
		for k := range 2 * (r.words - 1) {
			sum += half(words[k/2], k) * half(panel.row(k / 2)[column], k)
		}
		z[column] += float32(sum) * panel.row(r.words - 1)[column] * words[r.words-1]
	}
}
