package cpu

import "math"

// A relay divides the layers of a lone sequence among threads, where their steps are too
// short to divide. The sequence is cut into legs, and each thread runs its layers one leg
// behind the thread before.
type relay struct {
	owner   *workspace
	leg     int         // its steps; 0 unless the relay is running
	batons  [][]float32 // the output of each inner layer, for two legs
	stages  int
	legTask task // runLeg, bound once so that calls do not allocate
}

// leastLegs repays the first leg and the last, in which a thread stands idle.
const leastLegs = 4

func (r *relay) init(w *workspace) { r.owner, r.legTask = w, r.runLeg }

func (r *relay) suits(threads int) bool {
	w := r.owner
	return threads > 1 && w.call.Batch == 1 && len(w.layers) > 1 && w.directions == 1 && w.tape == nil &&
		w.stepThreads(3) < 3 && w.call.Length(0) >= leastLegs*r.bestLeg()
}

// bestLeg balances the meeting after each leg against the idle time, which is one leg long.
func (r *relay) bestLeg() int {
	w := r.owner
	steps := math.Sqrt(float64(w.call.Length(0)) * float64(w.tuning.stepWork) / float64(w.tuning.work(1, w.widest)))
	return min(roundUp(max(1, int(steps)), tallestTile), r.longestLeg())
}

func (r *relay) longestLeg() int { return min(r.owner.tuning.aheadRows, r.owner.tuning.windowRows) }

// reserve makes room for any leg, and returns the most stages that the threads can form.
func (r *relay) reserve(threads int) int {
	w := r.owner
	for k := len(r.batons); k < len(w.layers)-1; k++ {
		r.batons = append(r.batons, aligned(2*r.longestLeg()*w.layers[k].output))
	}
	return min(threads, len(w.layers))
}

func (r *relay) run(team *crew) error {
	w := r.owner
	clearPadding(&w.call, w.call.Y, 0)
	r.leg, r.stages = r.bestLeg(), min(team.size(), len(w.layers))
	lightest := w.weights
	for stage, g := range w.runners[:r.stages] {
		g.team, g.members, g.nextLeg = nil, append(g.members[:0], 0), -stage
		var weights int64
		for k, end := r.layersOf(stage); k < end; k++ {
			weights += w.layers[k].cells[0].weights()
		}
		lightest = min(lightest, weights)
	}
	err := team.march(r.stages, ceilDiv(w.call.Length(0), r.leg)+r.stages-1, float64(w.weights)/float64(lightest), r.legTask)
	r.leg = 0
	return err
}

// layersOf gives the early stages the odd layers, since the first tends to have few inputs.
func (r *relay) layersOf(stage int) (first, end int) {
	layers := len(r.owner.layers)
	return ceilDiv(stage*layers, r.stages), ceilDiv((stage+1)*layers, r.stages)
}

func (r *relay) runLeg(stage int) error {
	g := r.owner.runners[stage]
	leg := g.nextLeg
	if g.nextLeg++; leg < 0 || leg*r.leg >= g.call.Length(0) {
		return nil
	}
	steps := g.openWindow(leg*r.leg, r.leg)
	g.inBuffer[0] = leg % 2 * r.leg
	first, end := r.layersOf(stage)
	return g.runLayers(first, end, steps)
}
