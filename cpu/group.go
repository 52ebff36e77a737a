package cpu

import "github.com/lstmrt/lstmrt/rnn"

// A group takes some sequences through all the layers, one window of steps at a time.
type group struct {
	*workspace
	team    *crew // the threads that work on this group; nil for one
	members []int // the sequences, longest first

	// The window: for each member that reaches it, its steps there, and the first
	// of them counted along the caller's arrays and along the buffers.
	lengths, inCall, inBuffer []int
	buffers                   [2][]float32 // the outputs of the inner layers, in turn
	stepsReserved             int

	nextLeg        int // in a relay
	layer          int
	sweeps         []sweep // by direction
	directionsTask task
}

// newGroup returns a group that up to the given number of threads can work on.
func newGroup(w *workspace, threads int) *group {
	g := &group{workspace: w, sweeps: make([]sweep, w.directions)}
	for d := range g.sweeps {
		g.sweeps[d].init(g, d, threads)
	}
	g.directionsTask = func(direction int) error { return g.sweeps[direction].run(nil) }
	return g
}

// reserve makes room for some members, whose lengths add up to steps.
func (g *group) reserve(rows, steps int) {
	if g.directions == 1 {
		steps = min(steps, max(rows, g.tuning.windowRows))
	}
	if rows <= cap(g.members) && steps <= g.stepsReserved {
		return
	}
	rows, steps = max(rows, cap(g.members)), max(steps, g.stepsReserved)
	g.stepsReserved = steps
	makeInts(rows, &g.members, &g.lengths, &g.inCall, &g.inBuffer)
	if g.tape == nil {
		var widths [2]int
		for k, l := range g.layers[:len(g.layers)-1] {
			widths[k%2] = max(widths[k%2], l.output)
		}
		g.buffers = [2][]float32{aligned(steps * widths[0]), aligned(steps * widths[1])}
	}
	for d := range g.sweeps {
		g.sweeps[d].reserve(rows, steps)
	}
}

// makeInts makes empty slices with room for n, which share no cache line.
func makeInts(n int, slices ...*[]int) {
	const lineInts = lineFloats / 2
	for _, s := range slices {
		*s = make([]int, roundUp(n, lineInts))[:0:n]
	}
}

func (g *group) runStack() error {
	call := &g.call
	if len(call.Lengths) > 0 && !g.unwinding() {
		for _, b := range g.members {
			clearPadding(call, call.Y, b)
		}
	}
	if g.tape != nil {
		return g.runTaped()
	}
	for from := 0; from < call.Length(g.members[0]); from += g.lengths[0] {
		g.dropEnded(from)
		// A backward direction needs all of its input, and a lone layer needs no buffer.
		window := call.Steps
		if g.directions == 1 && len(g.layers) > 1 {
			window = max(1, g.tuning.windowRows/len(g.members))
		}
		if err := g.runLayers(0, len(g.layers), g.openWindow(from, window)); err != nil {
			return err
		}
	}
	return nil
}

// runLayers takes the window, which has so many steps, through some layers.
func (g *group) runLayers(first, end, steps int) error {
	for g.layer = first; g.layer < end; g.layer++ {
		if err := g.runLayer(steps); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) unwinding() bool { return g.tape != nil && g.tape.unwinding }

// clearPadding zeroes what lies past the length of sequence b, in an array [batch, steps, width].
func clearPadding(call *rnn.Call, values []float32, b int) {
	width := len(values) / (call.Batch * call.Steps)
	clear(values[(b*call.Steps+call.Length(b))*width : (b+1)*call.Steps*width])
}

// dropEnded drops the members that do not reach a step.
func (g *group) dropEnded(step int) {
	for g.call.Length(g.members[len(g.members)-1]) <= step {
		g.members = g.members[:len(g.members)-1]
	}
}

// openWindow starts a window of up to some steps, and returns their number over all the members.
func (g *group) openWindow(from, window int) (steps int) {
	g.lengths, g.inCall, g.inBuffer = g.lengths[:0], g.inCall[:0], g.inBuffer[:0]
	for _, b := range g.members {
		n := min(g.call.Length(b)-from, window)
		g.lengths, g.inCall, g.inBuffer = append(g.lengths, n), append(g.inCall, b*g.call.Steps+from), append(g.inBuffer, steps)
		steps += n
	}
	return steps
}

// below returns the input of layer k, which is also the output of the layer
// before: its values, their width, and the first step of each member.
func (g *group) below(k int) (data []float32, width int, starts []int) {
	if width = g.layers[0].input; k > 0 {
		width = g.layers[k-1].output
	}
	switch {
	case g.tape != nil:
		return g.tape.values[k], width, g.inBuffer
	case k == 0:
		return g.call.X, width, g.inCall
	case k == len(g.layers):
		return g.call.Y, width, g.inCall
	case g.relay.leg > 0:
		return g.relay.batons[k-1], width, g.inBuffer
	default:
		return g.buffers[(k-1)%2], width, g.inBuffer
	}
}

// runLayer gives each direction a thread, unless more than three can share the
// steps of one direction.
func (g *group) runLayer(steps int) error {
	cells := g.layers[g.layer].cells
	if t := &g.tuning; len(cells) == 2 && 2*t.work(steps, cells[0].weights()) >= t.shareWork {
		threads, stepWork := g.team.size(), t.work(len(g.members), int64(len(cells[0].recurrentWeights)))
		if threads > 1 && t.threadsForSteps(stepWork, g.lengths[0], threads) <= 3 {
			return g.team.do(2, g.directionsTask)
		}
	}
	for d := range cells {
		if err := g.sweeps[d].run(g.team); err != nil {
			return err
		}
	}
	return nil
}
