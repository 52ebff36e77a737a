package cpu

// A group takes some sequences through all the layers, one window of steps at a time.
type group struct {
	*workspace
	team    *crew // the threads that work on this group, if any
	members []int // the sequences, longest first

	// The window: for each member that reaches it, its steps there, and the first
	// of them counted along the caller's arrays and along the buffers.
	lengths, inCall, inBuffer []int
	buffers                   [2][]float32 // the outputs of the inner layers, in turn

	layer          int
	sweeps         [2]sweep // by direction
	directionsTask task
}

// A series is the input or the output of a layer during a window.
type series struct {
	data   []float32
	width  int
	starts []int // the first step of each member
}

func newGroup(w *workspace) *group {
	g := &group{workspace: w}
	for d := range g.sweeps {
		g.sweeps[d].init(g, d)
	}
	g.directionsTask = func(direction int) error { return g.sweeps[direction].run(nil) }
	return g
}

func (g *group) run() error {
	call, width := &g.call, g.layers[len(g.layers)-1].output
	if len(call.Lengths) > 0 {
		for _, b := range g.members {
			clear(call.Y[(b*call.Steps+call.Lengths[b])*width : (b+1)*call.Steps*width])
		}
	}
	// A backward direction needs all of its input, so it allows only one window.
	longest := call.Length(g.members[0])
	window := longest
	if g.oneWay && len(g.layers) > 1 && longest > 1 {
		window = max(1, g.tuning.windowRows/len(g.members))
	}
	for from := 0; from < longest; from += window {
		steps := g.openWindow(from, window)
		for g.layer = range g.layers {
			if g.layer < len(g.layers)-1 {
				g.buffers[g.layer%2] = resizeAligned(g.buffers[g.layer%2], steps*g.layers[g.layer].output)
			}
			if err := g.runLayer(steps); err != nil {
				return err
			}
		}
	}
	return nil
}

// openWindow returns the number of steps in the window, over all members.
func (g *group) openWindow(from, window int) (steps int) {
	g.lengths, g.inCall, g.inBuffer = g.lengths[:0], g.inCall[:0], g.inBuffer[:0]
	for _, b := range g.members {
		n := min(g.call.Length(b)-from, window)
		if n <= 0 {
			break
		}
		g.lengths, g.inCall, g.inBuffer = append(g.lengths, n), append(g.inCall, b*g.call.Steps+from), append(g.inBuffer, steps)
		steps += n
	}
	return steps
}

// below returns the input of layer k, which is also the output of the layer before.
func (g *group) below(k int) series {
	switch k {
	case 0:
		return series{g.call.X, g.layers[0].input, g.inCall}
	case len(g.layers):
		return series{g.call.Y, g.layers[k-1].output, g.inCall}
	default:
		return series{g.buffers[(k-1)%2], g.layers[k].input, g.inBuffer}
	}
}

// runLayer gives each direction a thread, unless more than two can share the
// steps of one direction.
func (g *group) runLayer(steps int) error {
	cells := g.layers[g.layer].cells
	if len(cells) == 2 && g.team.size() > 1 && cost(steps, cells[0].weights()) >= g.tuning.shareWork {
		if g.team.size() == 2 || cost(len(g.lengths), int64(len(cells[0].recurrentWeights))) < 4*g.tuning.shareWork {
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
