package rnn

import "math"

// Distance is the largest absolute difference between two arrays. It is infinite
// if their lengths differ, or if one has a NaN where the other has none.
func Distance(a, b []float32) float64 {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	worst := 0.0
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		if math.IsNaN(x) != math.IsNaN(y) {
			return math.Inf(1)
		}
		if d := math.Abs(x - y); d > worst {
			worst = d
		}
	}
	return worst
}

// Distance is the largest [Distance] between the results of two calls.
func (c *Call) Distance(other *Call) float64 {
	worst := Distance(c.Y, other.Y)
	for k := range c.Final {
		worst = max(worst, Distance(c.Final[k].H, other.Final[k].H), Distance(c.Final[k].C, other.Final[k].C))
	}
	return worst
}

// Twin returns a call with the same inputs and room of its own for the results.
func (c *Call) Twin() Call {
	twin := *c
	twin.Y, twin.Final = make([]float32, len(c.Y)), c.Final.Clone()
	return twin
}
