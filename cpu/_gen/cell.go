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
	sums, unit, units reg.Register // the row's sums, the panel's first unit, and how many it has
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

// finish turns the tile's sums into c and h.
func (g *generator) finish() {
	g.Comment("The cell.")
	c := cellRow{g.load(g.target), g.load(g.column), g.load(g.columns)}
	g.SHRQ(operand.U8(2), c.unit)
	g.SHRQ(operand.U8(2), c.units)
	cell, mask := g.load(field(g.job, "job_cell")), g.firstLanes(c.units)
	rows := func(member string) func() operand.Mem {
		origin, offsets := g.viewRows(g.job, member)
		g.LEAQ(at(origin, 0).Idx(c.unit, floatSize), origin)
		return func() operand.Mem {
			offset := g.load(at(offsets, 0))
			g.ADDQ(imm(8), offsets)
			return at(origin, 0).Idx(offset, floatSize)
		}
	}
	nextC, nextH := rows("job_c"), rows("job_out")
	// Masked moves are slow on some processors, so whole panels avoid them.
	whole := func(plain, masked func()) {
		g.CMPQ(c.units, imm(g.lanes))
		g.either(g.JNE, masked, plain)
	}
	left := g.load(g.height)
	g.hold(cellConstants, func() {
		g.repeat("row", g.JNE, func() {
			cAt, state, h := nextC(), g.vector(), g.vector()
			whole(func() { g.VMOVUPS(cAt, state) }, func() { g.loadMasked(cAt, mask, state) })
			g.CMPB(field(cell, "gating_standard"), operand.U8(0))
			g.either(g.JEQ, func() { g.generalCell(c, cell, state, h) }, func() { g.standardCell(c, state, h) })
			hAt := nextH()
			whole(func() {
				g.VMOVUPS(h, hAt)
				g.VMOVUPS(state, cAt)
			}, func() {
				g.storeMasked(h, mask, hAt)
				g.storeMasked(state, mask, cAt)
			})
			g.ADDQ(imm(g.panelSize()), c.sums)
			g.DECQ(left)
		})
	})
}

// standardCell needs three divisions, since each product of a sigmoid and a tanh
// is one fraction.
func (g *generator) standardCell(c cellRow, state, h reg.Register) {
	denominator := func(gate int) reg.Register {
		return g.sigmoidDenominator(g.apply(g.VMOVUPS, g.gate(c, c.sums, gate)))
	}
	gatedTanh := func(x reg.Register, gate int, result reg.Register) {
		above, below := g.tanhFraction(x)
		g.VMULPS(denominator(gate), below, below)
		g.VDIVPS(below, above, result)
	}
	fresh := g.vector()
	gatedTanh(g.apply(g.VMOVUPS, g.gate(c, c.sums, candidateGate)), inputGate, fresh)
	g.VDIVPS(denominator(forgetGate), state, state)
	g.VADDPS(fresh, state, state)
	gatedTanh(state, outputGate, h)
}

// generalCell follows the equations, with every option.
func (g *generator) generalCell(c cellRow, cell, state, h reg.Register) {
	clip := func(x reg.Register, member string) {
		bound := g.apply(g.VBROADCASTSS, field(cell, member))
		g.clamp(x, g.apply(g.VXORPS, g.constant(float32(math.Copysign(0, -1))), bound), bound, x)
	}
	gate := func(which int, function string) reg.Register {
		z := g.apply(g.VMOVUPS, g.gate(c, c.sums, which))
		if which != candidateGate {
			peepholes := g.load(field(cell, "gating_peepholes"))
			g.TESTQ(peepholes, peepholes)
			g.unless(g.JEQ, func() {
				g.LEAQ(at(peepholes, 0).Idx(g.load(g.column), floatSize), peepholes)
				g.VFMADD231PS(g.gate(c, peepholes, which), state, z)
			})
		}
		clip(z, "gating_gateClip")
		return g.activate(z, cell, function)
	}
	fresh := g.apply(g.VMULPS, gate(inputGate, "gating_gate"), gate(candidateGate, "gating_candidate"))
	g.VFMADD213PS(fresh, gate(forgetGate, "gating_gate"), state)
	clip(state, "gating_cellClip")
	g.VMULPS(gate(outputGate, "gating_gate"), g.activate(state, cell, "gating_output"), h)
}

// activate applies the activation that base points to, or that is the given member of it.
func (g *generator) activate(x, base reg.Register, member ...string) reg.Register {
	y := g.vector()
	own := func(name string) operand.Mem { return field(base, append(member, "activation_"+name)...) }
	setting := func(name string) reg.Register { return g.apply(g.VBROADCASTSS, own(name)) }
	when := func(flag string, set, otherwise func()) {
		g.CMPB(own(flag), operand.U8(0))
		g.either(g.JEQ, otherwise, set)
	}
	when("sigmoid", func() { g.VDIVPS(g.sigmoidDenominator(x), g.constant(1), y) }, func() {
		when("tanh", func() {
			above, below := g.tanhFraction(x)
			g.VDIVPS(below, above, y)
		}, func() {
			line := setting("beta")
			g.VFMADD231PS(setting("alpha"), x, line)
			g.clamp(line, setting("low"), setting("high"), y)
		})
	})
	return y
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

	series = g.apply(g.VMOVAPS, g.constant(exp2Series[0]))
	for _, coefficient := range exp2Series[1:] {
		g.VFMADD213PS(g.constant(coefficient), f, series)
	}
	g.VMULPS(power, f, f)
	return power, f, series
}
