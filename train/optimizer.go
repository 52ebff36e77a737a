package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/rnn"
)

// Adam returns Adam with PyTorch's defaults: betas of 0.9 and 0.999, and an epsilon of 1e-8.
func Adam(rate float64) rnn.OptimizerSettings {
	return rnn.OptimizerSettings{Algorithm: rnn.Adam, Rate: rate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
}

// AdamW returns [Adam] with a weight decay that bypasses the moments. PyTorch's default decay is 0.01.
func AdamW(rate, decay float64) rnn.OptimizerSettings {
	o := Adam(rate)
	o.Algorithm, o.WeightDecay = rnn.AdamW, decay
	return o
}

// SGD returns gradient descent. With a momentum of 0 it is plain.
func SGD(rate, momentum float64) rnn.OptimizerSettings {
	return rnn.OptimizerSettings{Algorithm: rnn.SGD, Rate: rate, Momentum: momentum}
}

// An optimizer updates a network's weights in place.
type optimizer struct {
	recipe      *Recipe
	trained     []parameter
	frozen      map[string]rnn.Moments // kept for when they are trained again
	lowestLayer int                    // the first with a trained parameter
	undoable    bool                   // the parameters' previous weights are set
}

type parameter struct {
	rnn.Moments
	name                        string
	layer, slot                 int
	weights, previous, gradient []float32
}

func newOptimizer(net *rnn.Network, recipe *Recipe, moments map[string]rnn.Moments) (*optimizer, error) {
	o := &optimizer{recipe: recipe, frozen: map[string]rnn.Moments{}}
	frozen := net.ParamsUnder(recipe.Frozen...)
	for i, layer := range net.Layers {
		for j, s := range rnn.Slots(layer) {
			size := len(*s.Values)
			m, usable := moments[s.Name], continues(recipe.Optimizer, moments[s.Name])
			switch {
			case size == 0:
			case !frozen[s.Name]:
				if m = cloneMoments(m); !usable {
					m = newMoments(recipe.Optimizer, size)
				}
				o.trained = append(o.trained, parameter{Moments: m, name: s.Name, layer: i, slot: j, weights: *s.Values, previous: make([]float32, size)})
			case usable:
				o.frozen[s.Name] = cloneMoments(m)
			}
		}
	}
	if len(o.trained) == 0 {
		return nil, errors.New("every parameter is frozen, so there is nothing to train; freeze fewer")
	}
	o.lowestLayer = o.trained[0].layer
	return o, nil
}

// continues reports whether an optimizer can go on from these moments. Adam and AdamW share theirs.
func continues(o rnn.OptimizerSettings, m rnn.Moments) bool {
	first, second := keeps(o)
	return first && len(m.First) > 0 && second == (len(m.Second) > 0)
}

// keeps says which moments an optimizer has.
func keeps(o rnn.OptimizerSettings) (first, second bool) {
	return o.Algorithm != rnn.SGD || o.Momentum > 0, o.Algorithm != rnn.SGD
}

func newMoments(o rnn.OptimizerSettings, size int) (m rnn.Moments) {
	first, second := keeps(o)
	if first {
		m.First = make([]float32, size)
	}
	if second {
		m.Second = make([]float32, size)
	}
	return m
}

func cloneMoments(m rnn.Moments) rnn.Moments {
	return rnn.Moments{Updates: m.Updates, First: slices.Clone(m.First), Second: slices.Clone(m.Second)}
}

// moments returns a copy of those that are worth keeping.
func (o *optimizer) moments() map[string]rnn.Moments {
	all := map[string]rnn.Moments{}
	for name, m := range o.frozen {
		all[name] = cloneMoments(m)
	}
	for _, p := range o.trained {
		if len(p.First) > 0 && allFinite(p.First) && allFinite(p.Second) {
			all[p.name] = cloneMoments(p.Moments)
		}
	}
	return all
}

// update takes gradients that are the same arrays at each call. If it fails, undo should follow.
func (o *optimizer) update(gradients *rnn.Network) error {
	scale, err := o.clip(gradients)
	if err != nil {
		return err
	}
	o.undoable = true
	for i := range o.trained {
		p := &o.trained[i]
		p.Updates++
		if !p.update(&o.recipe.Optimizer, scale) && err == nil {
			err = fmt.Errorf("the update leaves %q not finite", p.name)
		}
	}
	return err
}

// clip returns the factor for the gradients, which is that of PyTorch's clip_grad_norm_.
func (o *optimizer) clip(gradients *rnn.Network) (float32, error) {
	squares := 0.0
	for i := range o.trained {
		p := &o.trained[i]
		if p.gradient == nil {
			p.gradient = *rnn.Slots(gradients.Layers[p.layer])[p.slot].Values
		}
		if g := p.gradient; o.recipe.ClipNorm > 0 {
			squares += sumOfSquares(g)
		} else {
			squares += float64(blas.Sdot(len(g), g, 1, g, 1)) // only to see that it is finite
		}
	}
	norm, scale := math.Sqrt(squares), 1.0
	if limit := o.recipe.ClipNorm; limit > 0 {
		scale = min(limit/(norm+1e-6), 1)
	}
	// Adam's second moment must hold the squares.
	if !finite(squares * scale * scale) {
		return 0, fmt.Errorf("the norm of the gradient is %.3g", norm)
	}
	return float32(scale), nil
}

// undo goes back to the weights before the latest update, if there was one. The moments stay.
func (o *optimizer) undo() {
	for _, p := range o.trained {
		if o.undoable {
			copy(p.weights, p.previous)
		}
	}
	o.undoable = false
}
