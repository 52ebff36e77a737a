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

const (
	leastLegs     = 4   // repay the first and the last, in which a thread stands idle
	heaviestStage = 0.7 // of all the weights
)

func (r *relay) init(w *workspace) { r.owner, r.legTask = w, r.runLeg }

// stagesFor is how many of some threads should form a relay. It is 1 if the call is no case for one.
func (r *relay) stagesFor(threads int) int {
	w := r.owner
	stages := min(threads, len(w.layers))
	if stages == 1 || w.call.Batch > 1 || w.directions > 1 || w.tape != nil || w.stepThreads(3) == 3 || w.call.Length(0) < leastLegs*r.bestLeg() {
		return 1
	}
	// A stage that has nearly all the weights has a wide input, whose product is better shared.
	if _, heaviest := r.weigh(stages); float64(heaviest) > heaviestStage*float64(w.weights) {
		return 1
	}
	return stages
}

func (r *relay) weigh(stages int) (lightest, heaviest int64) {
	lightest = r.owner.weights
	for stage := range stages {
		var weights int64
		for k, end := r.layersOf(stage, stages); k < end; k++ {
			weights += r.owner.layers[k].cells[0].weights()
		}
		lightest, heaviest = min(lightest, weights), max(heaviest, weights)
	}
	return lightest, heaviest
}

// bestLeg balances the meeting after each leg against the idle time, which is one leg long.
func (r *relay) bestLeg() int {
	w := r.owner
	steps := math.Sqrt(float64(w.call.Length(0)) * float64(w.tuning.stepWork) / float64(w.tuning.work(1, w.widest)))
	return min(roundUp(max(1, int(steps)), tallestTile), w.tuning.aheadRows)
}

// reserve makes room for any leg.
func (r *relay) reserve() {
	w := r.owner
	for k := len(r.batons); k < len(w.layers)-1; k++ {
		r.batons = append(r.batons, aligned(2*w.tuning.aheadRows*w.layers[k].output))
	}
}

func (r *relay) run(team *crew, stages int) error {
	w := r.owner
	clearPadding(&w.call, w.call.Y, 0)
	r.leg, r.stages = r.bestLeg(), stages
	for stage, g := range w.runners[:stages] {
		g.team, g.members, g.nextLeg = nil, append(g.members[:0], 0), -stage
	}
	lightest, _ := r.weigh(stages)
	err := team.march(r.stages, ceilDiv(w.call.Length(0), r.leg)+r.stages-1, float64(w.weights)/float64(lightest), r.legTask)
	r.leg = 0
	return err
}

// layersOf gives the early stages the odd layers, since the first tends to have few inputs.
func (r *relay) layersOf(stage, stages int) (first, end int) {
	layers := len(r.owner.layers)
	return ceilDiv(stage*layers, stages), ceilDiv((stage+1)*layers, stages)
}

func (r *relay) runLeg(stage int) error {
	g := r.owner.runners[stage]
	leg := g.nextLeg
	if g.nextLeg++; leg < 0 || leg*r.leg >= g.call.Length(0) {
		return nil
	}
	steps := g.openWindow(leg*r.leg, r.leg)
	g.inBuffer[0] = leg % 2 * r.leg
	first, end := r.layersOf(stage, r.stages)
	return g.runLayers(first, end, steps)
}
