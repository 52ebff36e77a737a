package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

type dropout struct {
	rate float32
	seed uint64
}

// SetDropout sets the dropout of later runs, on the inputs of the LSTM and dense layers above the first LSTM.
func (t *Tape) SetDropout(rate float32, seed uint64) error {
	if !(rate >= 0 && rate < 1) {
		return fmt.Errorf("the dropout rate is %v; it must be at least 0 and less than 1", rate)
	}
	if rate > 0 && !slices.ContainsFunc(t.records, func(r record) bool { return r.drops }) {
		return errors.New("dropout goes between layers, but the network has no LSTM or dense layer above its first LSTM; leave dropout off")
	}
	t.dropout = dropout{rate, seed}
	return nil
}

// apply multiplies src, which is shaped like the input of a layer, by that layer's mask.
// Each sequence has a generator of its own, so that lengths and padding do not shift the mask.
func (d dropout) apply(f *flow, layer int, dst, src []float32) {
	threshold, factors := uint64(float64(d.rate)*(1<<32)), [2]float32{0, 1 / (1 - d.rate)}
	for b := range f.Batch {
		var random rand.PCG
		random.Seed(d.seed, uint64(layer)<<40|uint64(b))
		random.Seed(random.Uint64(), random.Uint64()) // so that neighbouring seeds give unrelated streams
		to := f.valid(dst, b, f.width)
		for i, x := range f.valid(src, b, f.width) {
			kept := 0 // an index, since a branch would be mispredicted
			if random.Uint64()>>32 >= threshold {
				kept = 1
			}
			to[i] = x * factors[kept]
		}
	}
}
