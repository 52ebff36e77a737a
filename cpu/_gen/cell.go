package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The gates, in their order across a panel.
const (
	inputGate = iota
	candidateGate
	forgetGate
	outputGate
)

const (
	// Beyond these bounds the functions are constant in float32. Within them 2ⁿ
	// has a float32's exponent, and 1/exp(88) is denormal, so it flushes to zero.
	sigmoidBound, tanhBound = 88, 10
	// Adding rounder rounds to an integer n, and leaves the biased exponent of 2ⁿ
	// in the low bits.
	rounder      = 1.5*(1<<23) + 127
	mantissaBits = 23
)

// exp2Series interpolates (2ᶠ-1)/f at the Chebyshev nodes of [-½, ½], highest
// power first. Its relative error is below 5e-7.
var exp2Series = []float32{0.00133813025, 0.00966636852, 0.0555038101, 0.24022349, 0.693147181}

var cellConstants = append([]float32{
	1, 2, rounder, -math.Log2E, 2 * math.Log2E, sigmoidBound, -sigmoidBound, tanhBound, -tanhBound,
}, exp2Series...)

// A cellRow is the place of one row's units in a panel.
type cellRow struct {
	sums, cell  reg.Register // the row's sums, and the gating
	units, mask reg.Register // how many the panel has, and their lanes
}

// gate addresses the units of a gate in a row that is laid out like the panel.
// In a narrow panel the vector runs on into lanes whose results are dropped.
func (g *generator) gate(c cellRow, row reg.Register, gate int) operand.Mem {
	if gate == inputGate {
		return at(row, 0)
	}
	if gate == outputGate {
		forget := g.GP64()
		g.LEAQ(g.gate(c, row, forgetGate), forget)
		return at(forget, 0).Idx(c.units, floatSize)
	}
	return at(row, 0).Idx(c.units, uint8(gate*floatSize))
}

// finish turns the tile's sums into c and h, and in training into slopes too.
func (g *generator) finish() {
	g.CMPQ(field(g.job, "job_slopes"), imm(0))
	g.either(g.JNE, func() { g.finishRows(true) }, func() { g.finishRows(false) })
}

func (g *generator) finishRows(training bool) {
	g.Comment("The cell.")
	c := cellRow{sums: g.load(g.target), units: g.load(g.columns), cell: g.load(field(g.job, "job_cell"))}
	unit := g.load(g.column)
	g.SHRQ(operand.U8(2), unit)
	g.SHRQ(operand.U8(2), c.units)
	c.mask = g.firstLanes(c.units)
	panelRows := func(base reg.Register, member ...string) (origin, offsets reg.Register) {
		origin, offsets = g.viewRows(base, member...)
		g.LEAQ(at(origin, 0).Idx(unit, floatSize), origin)
		return origin, offsets
	}
	rows := func(member string) func() operand.Mem {
		origin, offsets := panelRows(g.job, member)
		return func() operand.Mem {
			offset := g.load(at(offsets, 0))
			g.ADDQ(imm(8), offsets)
			return at(origin, 0).Idx(offset, floatSize)
		}
	}
	if training {
		origin, offsets := panelRows(g.load(field(g.job, "job_slopes")))
		g.MOVQ(origin, g.slopes)
		g.MOVQ(offsets, g.slopeOffsets)
	}
	nextC, nextH := rows("job_c"), rows("job_out")
	left := g.load(g.height)
	// update takes the next row's c through a step, and returns it.
	update := func(step func(state reg.Register)) reg.Register {
		place, state := nextC(), g.vector()
		g.moveUnits(c, func(m mover) { m.getInto(place, state) })
		step(state)
		g.moveUnits(c, func(m mover) { m.put(state, place) })
		g.ADDQ(imm(g.panelSize()), c.sums)
		return state
	}
	output := func(h reg.Register) {
		place := nextH()
		g.moveUnits(c, func(m mover) { m.put(h, place) })
	}
	eachRow := func(cell func(state, h reg.Register)) func() {
		return func() {
			g.repeat("row", g.JNE, func() {
				h := g.vector()
				update(func(state reg.Register) { cell(state, h) })
				output(h)
				g.DECQ(left)
			})
		}
	}
	g.hold(cellConstants, func() {
		g.CMPB(field(c.cell, "gating_standard"), operand.U8(0))
		if training {
			g.either(g.JEQ, eachRow(func(state, h reg.Register) { g.trainingCell(c, state, h, true) }),
				eachRow(func(state, h reg.Register) { g.trainingCell(c, state, h, false) }))
		} else {
			g.either(g.JEQ, eachRow(func(state, h reg.Register) { g.generalCell(c, state, h) }),
				func() { g.standardRows(c, left, update, output) })
		}
	})
}

// moveUnits emits a body whose moves touch only the panel's units. Masked moves are
// slow on some processors, so whole panels avoid them.
func (g *generator) moveUnits(c cellRow, body func(mover)) {
	g.CMPQ(c.units, imm(g.lanes))
	g.either(g.JNE, func() { body(mover{g, c.mask}) }, func() { body(mover{g, nil}) })
}

// standardRows needs three divisions a row, since each product of a sigmoid and a tanh
// is one fraction. A row's h has to wait for its c, so the next row's c goes between them.
func (g *generator) standardRows(c cellRow, left reg.Register, update func(func(reg.Register)) reg.Register, output func(reg.Register)) {
	denominator := func(gate int) reg.Register {
		return g.sigmoidDenominator(g.apply(g.VMOVUPS, g.gate(c, c.sums, gate)))
	}
	gatedTanh := func(x, denominator reg.Register) reg.Register {
		above, below := g.tanhFraction(x)
		return g.apply(g.VDIVPS, g.apply(g.VMULPS, denominator, below), above)
	}
	nextState := func() (state, outputDenominator reg.Register) {
		state = update(func(state reg.Register) {
			fresh := gatedTanh(g.apply(g.VMOVUPS, g.gate(c, c.sums, candidateGate)), denominator(inputGate))
			g.VDIVPS(denominator(forgetGate), state, state)
			g.VADDPS(fresh, state, state)
			outputDenominator = denominator(outputGate)
		})
		return state, outputDenominator
	}
	state, gate := nextState()
	g.DECQ(left)
	g.unless(g.JEQ, func() {
		g.repeat("row", g.JNE, func() {
			comingState, comingGate := nextState()
			output(gatedTanh(state, gate))
			g.VMOVAPS(comingState, state)
			g.VMOVAPS(comingGate, gate)
			g.DECQ(left)
		})
	})
	output(gatedTanh(state, gate))
}

// generalCell follows the equations, with every option.
func (g *generator) generalCell(c cellRow, state, h reg.Register) {
	gate := func(which int) reg.Register { return g.generalGate(c, which, state, nil) }
	fresh := g.apply(g.VMULPS, gate(inputGate), gate(candidateGate))
	g.VFMADD213PS(fresh, gate(forgetGate), state)
	low, high := g.bounds(c, "gating_cellClip")
	g.clamp(state, low, high, state)
	g.VMULPS(gate(outputGate), g.activate(state, nil, c.cell, "gating_output"), h)
}

// generalGate returns a gate's value. Unless slope is nil, it gets the derivative by the gate's sum.
func (g *generator) generalGate(c cellRow, which int, state, slope reg.Register) reg.Register {
	z, function := g.apply(g.VMOVUPS, g.gate(c, c.sums, which)), "gating_candidate"
	if which != candidateGate {
		g.addPeephole(c, which, state, z)
		function = "gating_gate"
	}
	low, high := g.bounds(c, "gating_gateClip")
	g.clamp(z, low, high, z)
	y := g.activate(z, slope, c.cell, function)
	if slope != nil {
		low, high = g.bounds(c, "gating_gateClip")
		g.keepWithin(z, low, high, slope)
	}
	return y
}

// addPeephole adds x times a gate's peephole, if there is one, to sum.
func (g *generator) addPeephole(c cellRow, gate int, x, sum reg.Register) {
	peepholes := g.load(field(c.cell, "gating_peepholes"))
	g.TESTQ(peepholes, peepholes)
	g.unless(g.JEQ, func() {
		g.LEAQ(at(peepholes, 0).Idx(g.load(g.column), floatSize), peepholes)
		g.VFMADD231PS(g.gate(c, peepholes, gate), x, sum)
	})
}

// bounds returns the range of one of the cell's clips.
func (g *generator) bounds(c cellRow, clip string) (low, high reg.Register) {
	high = g.apply(g.VBROADCASTSS, field(c.cell, clip))
	return g.apply(g.VXORPS, g.constant(negativeZero), high), high
}

// activate applies the activation that base points to, or that is the given member
// of it. Unless slope is nil, it gets the derivative.
func (g *generator) activate(x, slope, base reg.Register, member ...string) reg.Register {
	y := g.vector()
	own := func(name string) operand.Mem { return field(base, append(member, "activation_"+name)...) }
	setting := func(name string) reg.Register { return g.apply(g.VBROADCASTSS, own(name)) }
	when := func(flag string, set, otherwise func()) {
		g.CMPB(own(flag), operand.U8(0))
		g.either(g.JEQ, otherwise, set)
	}
	when("sigmoid", func() { g.sigmoid(x, y, slope) }, func() {
		when("tanh", func() { g.tanh(x, y, slope) }, func() {
			line := setting("beta")
			g.VFMADD231PS(setting("alpha"), x, line)
			low, high := setting("low"), setting("high")
			g.clamp(line, low, high, y)
			if slope != nil {
				g.VBROADCASTSS(own("alpha"), slope)
				g.keepWithin(y, low, high, slope)
			}
		})
	})
	return y
}

func (g *generator) sigmoid(x, y, slope reg.Register) {
	g.VDIVPS(g.sigmoidDenominator(x), g.constant(1), y)
	if slope != nil {
		g.VMOVAPS(y, slope)
		g.VFNMADD231PS(y, y, slope)
	}
}

func (g *generator) tanh(x, y, slope reg.Register) {
	above, below := g.tanhFraction(x)
	g.VDIVPS(below, above, y)
	if slope != nil {
		g.VMOVAPS(g.constant(1), slope)
		g.VFNMADD231PS(y, y, slope)
	}
}

// clamp keeps a NaN, because min and max return their first operand if either is one.
func (g *generator) clamp(x, low, high, result reg.Register) {
	g.VMAXPS(x, low, result)
	g.VMINPS(result, high, result)
}

// sigmoidDenominator returns 1/sigmoid(x).
func (g *generator) sigmoidDenominator(x reg.Register) reg.Register {
	return g.exp2Plus(x, sigmoidBound, -math.Log2E, g.VADDPS)
}

// tanhFraction returns tanh(x) as (e²ˣ-1) / (e²ˣ+1).
func (g *generator) tanhFraction(x reg.Register) (above, below reg.Register) {
	above = g.exp2Plus(x, tanhBound, 2*math.Log2E, g.VSUBPS)
	return above, g.apply(g.VADDPS, g.constant(2), above)
}

// exp2Plus returns 2^(scale·x) ± 1, for x clamped to ±bound. With scale·x = n + f,
// that is (2ⁿ ± 1) + 2ⁿ·(2ᶠ - 1), which loses no digits near zero.
func (g *generator) exp2Plus(x reg.Register, bound, scale float32, addOrSubtract func(...operand.Op)) reg.Register {
	power, scaled, series := g.exp2Parts(x, bound, scale)
	result := g.apply(addOrSubtract, g.constant(1), power)
	g.VFMADD231PS(series, scaled, result)
	return result
}

// exp2Parts returns 2ⁿ, 2ⁿ·f and (2ᶠ-1)/f.
func (g *generator) exp2Parts(x reg.Register, bound, scale float32) (power, scaled, series reg.Register) {
	f := g.vector()
	g.clamp(x, g.constant(-bound), g.constant(bound), f)
	factor, magic := g.constant(scale), g.constant(rounder)
	power = g.apply(g.VMOVAPS, magic)
	g.VFMADD231PS(factor, f, power)
	g.VFMSUB213PS(g.apply(g.VSUBPS, magic, power), factor, f)
	g.VPSLLD(operand.U8(mantissaBits), power, power)

	series = g.polynomial(exp2Series, f)
	g.VMULPS(power, f, f)
	return power, f, series
}
