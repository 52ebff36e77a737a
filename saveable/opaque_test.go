package saveable_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/layouttest"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable"
)

// cuDNN numbers a cell's parts by gate, i f g o: first for the input, then for the
// output of the step before. The ninth matrix is the projection.
var cudnnGates = []int{rnn.InputGate, rnn.ForgetGate, rnn.CandidateGate, rnn.OutputGate}

const projectionID = 8

var allBiases = []saveable.Biases{saveable.BothBiases, saveable.InputBias, saveable.RecurrentBias, saveable.NoBias}

func recorded(t *testing.T) []layouttest.Recorded {
	return layouttest.Layouts(t, "../testdata/weight-layouts.json")
}

func TestSpansAreAtTheRecordedOffsets(t *testing.T) {
	offsets := func(parts int, spans ...saveable.Span) (all []int) {
		for _, s := range spans {
			for part := range parts {
				if all = append(all, -1); s.Len > 0 {
					all[len(all)-1] = s.Offset + part*s.Len/parts
				}
			}
		}
		return all
	}
	for _, r := range recorded(t) {
		spans, size := r.Layout.Spans()
		if err := r.Layout.Validate(); err != nil || size != r.Elements || len(spans) != len(r.Cells) {
			t.Fatalf("%+v has %d values in %d cells, and cuDNN %d in %d: %v", r.Layout, size, len(spans), r.Elements, len(r.Cells), err)
		}
		for i, s := range spans {
			w, b := append(offsets(rnn.Gates, s.Input, s.Recurrent), offsets(1, s.Projection)...), offsets(rnn.Gates, s.Bias, s.RecurrentBias)
			if !slices.Equal(w, r.Cells[i].W) || !slices.Equal(b, r.Cells[i].B) {
				t.Errorf("%+v, cell %d: got %v and %v, want %+v", r.Layout, i, w, b, r.Cells[i])
			}
		}
	}
}

// Each value's bits are its offset, so the portable form shows where it came from.
func TestPortableValuesComeFromTheRecordedOffsets(t *testing.T) {
	for _, r := range recorded(t) {
		if r.Elements > 1<<18 {
			continue
		}
		opaque := make([]float32, r.Elements)
		for i := range opaque {
			opaque[i] = math.Float32frombits(uint32(i))
		}
		stack := must.Get(saveable.FromOpaque(r.Layout, "rnn", opaque))
		for i, at := range r.Cells {
			c := stack[i/r.Layout.Directions()].Cells[i%r.Layout.Directions()]
			// check compares a [rows, columns] matrix with the transposed block of a portable one.
			check := func(offset, rows, columns int, portable []float32, first, stride int) {
				for n := 0; offset >= 0 && n < rows*columns; n++ {
					if got := math.Float32bits(portable[first+n%columns*stride+n/columns]); int(got) != offset+n {
						t.Fatalf("%+v: %s has the value from %d in place of that from %d", r.Layout, c.Name, got, offset+n)
					}
				}
			}
			units := rnn.Gates * c.Hidden
			for id, gate := range cudnnGates {
				check(at.W[id], c.Hidden, c.Input, c.Kernel, gate*c.Hidden, units)
				check(at.W[rnn.Gates+id], c.Hidden, c.Output, c.Kernel, c.Input*units+gate*c.Hidden, units)
				check(at.B[id], c.Hidden, 1, c.Bias, gate*c.Hidden, 0)
				check(at.B[rnn.Gates+id], c.Hidden, 1, c.RecurrentBias, gate*c.Hidden, 0)
			}
			check(at.W[projectionID], c.Output, c.Hidden, c.Projection, 0, c.Output)
		}
	}
}

func randomLayout(rng *rand.Rand, biases saveable.Biases) saveable.Layout {
	g := rnn.Geometry{Input: 1 + rng.IntN(20), Hidden: 1 + rng.IntN(35), Layers: 1 + rng.IntN(3), Bidirectional: rng.IntN(2) == 0}
	g.Projection = rng.IntN(2) * rng.IntN(g.Hidden)
	return saveable.Layout{Geometry: g, Biases: biases}
}

func sameBits(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) })
}

func TestRoundTripKeepsEveryBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 80 {
		layout := randomLayout(rng, allBiases[i%len(allBiases)])
		opaque := make([]float32, layout.Size())
		for k := range opaque {
			const negativeZero, signallingNaN, quietNaN, denormal, infinity = 0x80000000, 0x7f800123, 0xffc00456, 1, 0x7f800000
			opaque[k] = math.Float32frombits([]uint32{negativeZero, signallingNaN, quietNaN, denormal, infinity, rng.Uint32()}[rng.IntN(6)])
		}
		if got := must.Get(saveable.ToOpaque(layout, must.Get(saveable.FromOpaque(layout, "rnn", opaque)))); !sameBits(got, opaque) {
			t.Errorf("%+v changed the bits", layout)
		}
	}
}

// A step of gradient descent gives the same weights in either form.
func TestGradientsConvertAsWeightsDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	step := func(weights, gradients []float32) []float32 {
		for i := range weights {
			weights[i] -= gradients[i]
		}
		return weights
	}
	for _, biases := range allBiases {
		layout := randomLayout(rng, biases)
		flat := func(opaque []float32) []float32 {
			return must.Get(saveable.FromOpaque(layout, "rnn", opaque)).Network().Params().Flat()
		}
		weights, gradients := make([]float32, layout.Size()), make([]float32, layout.Size())
		rnntest.Fill(rng, weights)
		rnntest.Fill(rng, gradients)
		if portable := step(flat(weights), flat(gradients)); len(portable) != layout.Size() || !sameBits(portable, flat(step(weights, gradients))) {
			t.Errorf("%+v: the forms differ", layout)
		}
	}
}

func TestBufferComputesTheSame(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, biases := range allBiases[:3] {
		g := rnn.Geometry{Input: 3, Hidden: 5, Projection: 4, Layers: 2, Bidirectional: true}
		stack := g.Zeros("rnn")
		stack[1] = rnn.Geometry{Input: 4, Hidden: 5, Projection: 4, Layers: 1, Bidirectional: true}.Zeros("top")[0]
		stack[1].Separate, stack[1].Cells[0].Bias = true, nil
		stack[0].Cells[0].ForgetBias, stack[0].Cells[1].RecurrentBias = 1, make([]float32, 20)
		net, layout := stack.Randomize(1).Network(), saveable.Layout{Geometry: g, Biases: biases}
		back := must.Get(saveable.FromOpaque(layout, "rnn", must.Get(saveable.ToOpaque(layout, stack))))
		in := rnntest.RaggedInput(rng, net, 3, 4)
		if d := rnn.Distance(rnntest.RunNetwork(back.Network(), in).Y, rnntest.RunNetwork(net, in).Y); d > 1e-6 {
			t.Errorf("bias mode %d is off by %g", biases, d)
		}
	}
}

func TestLayoutOfStopsWhereTheLayersDiffer(t *testing.T) {
	g := rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}
	for _, above := range []rnn.Geometry{{Hidden: 4}, {Hidden: 3, Bidirectional: true}, {Hidden: 3, Projection: 2}} {
		above.Input, above.Layers = 3, 1
		if got := saveable.LayoutOf(append(g.Zeros("a"), above.Zeros("b")...)); got != (saveable.Layout{Geometry: g}) {
			t.Errorf("below %+v: got %+v", above, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	g := rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}
	plain := saveable.Layout{Geometry: g}
	from := func(layout saveable.Layout, size int) error {
		_, err := saveable.FromOpaque(layout, "rnn", make([]float32, size))
		return err
	}
	to := func(layout saveable.Layout, change func(*rnn.Cell)) error {
		stack := g.Zeros("rnn")
		change(&stack[0].Cells[0])
		_, err := saveable.ToOpaque(layout, stack)
		return err
	}
	three := make([]float32, 3)
	for want, err := range map[string]error{
		"has 83 values":          from(plain, 83),
		"need 84":                from(plain, 85),
		"from 1 to":              from(saveable.Layout{}, 0),
		"exceed the limit":       from(saveable.Layout{Geometry: rnn.Geometry{Input: 1 << 20, Hidden: 1 << 20, Layers: 9}}, 0),
		"narrower than":          from(saveable.Layout{Geometry: rnn.Geometry{Input: 2, Hidden: 3, Projection: 3, Layers: 1}}, 0),
		"unknown bias mode":      from(saveable.Layout{Geometry: g, Biases: 4}, 0),
		"peepholes":              to(plain, func(c *rnn.Cell) { c.InputPeephole, c.ForgetPeephole, c.OutputPeephole = three, three, three }),
		"clipping":               to(plain, func(c *rnn.Cell) { c.GateClip = 1 }),
		"activations relu,tanh":  to(plain, func(c *rnn.Cell) { c.Activations.Gate.Function = rnn.ReLU }),
		"is no narrower":         to(plain, func(c *rnn.Cell) { c.Projection = make([]float32, 9) }),
		`"rnn/cell_0/kernel"`:    to(plain, func(c *rnn.Cell) { c.Kernel = three }),
		"has no place for one":   to(saveable.Layout{Geometry: g, Biases: saveable.NoBias}, func(c *rnn.Cell) { c.ForgetBias = 1 }),
		"do not fit the layout ": to(saveable.Layout{Geometry: rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}}, func(*rnn.Cell) {}),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
