package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The blocks of a row of slopes that follow those of the gates.
const (
	carryBlock = gates + iota
	outputBlock
	stateBlock
)

// trainingCell updates the state as generalCell does, and stores the slopes. Unless
// it is general, it leaves out the options.
func (g *generator) trainingCell(c cellRow, state, h reg.Register, general bool) {
	gate := func(which int) (y, slope reg.Register) {
		y, slope = g.vector(), g.vector()
		switch {
		case general:
			y = g.generalGate(c, which, state, slope)
		case which == candidateGate:
			g.tanh(g.apply(g.VMOVUPS, g.gate(c, c.sums, which)), y, slope)
		default:
			g.sigmoid(g.apply(g.VMOVUPS, g.gate(c, c.sums, which)), y, slope)
		}
		return y, slope
	}
	input, byInput := gate(inputGate)
	candidate, byCandidate := gate(candidateGate)
	g.VMULPS(candidate, byInput, byInput)
	g.VMULPS(input, byCandidate, byCandidate)
	fresh := g.apply(g.VMULPS, input, candidate)
	carry, byForget := gate(forgetGate)
	g.VMULPS(state, byForget, byForget)
	g.VFMADD213PS(fresh, carry, state)
	if general {
		low, high := g.bounds(c, "gating_cellClip")
		g.clamp(state, low, high, state)
		g.keepWithin(state, low, high, byInput, byCandidate, byForget, carry)
		g.addPeephole(c, inputGate, byInput, carry)
		g.addPeephole(c, forgetGate, byForget, carry)
	}
	g.storeSlopes(c, []reg.Register{inputGate: byInput, candidateGate: byCandidate, forgetGate: byForget, carryBlock: carry})

	output, byOutput := gate(outputGate)
	squashed, byState := g.vector(), g.vector()
	if general {
		squashed = g.activate(state, byState, c.cell, "gating_output")
	} else {
		g.tanh(state, squashed, byState)
	}
	g.VMULPS(output, squashed, h)
	g.VMULPS(squashed, byOutput, byOutput)
	g.VMULPS(output, byState, byState)
	if general {
		g.addPeephole(c, outputGate, byOutput, byState)
		g.CMPQ(field(c.cell, "gating_peepholes"), imm(0))
		g.unless(g.JEQ, func() { g.storeSlopes(c, []reg.Register{stateBlock: state}) })
	}
	g.storeSlopes(c, []reg.Register{outputGate: byOutput, outputBlock: byState})
	g.ADDQ(imm(8), g.slopeOffsets)
}

// storeSlopes writes the blocks that are not nil to the present row of slopes.
func (g *generator) storeSlopes(c cellRow, blocks []reg.Register) {
	to := g.load(at(g.load(g.slopeOffsets), 0))
	g.SHLQ(operand.U8(2), to)
	g.ADDQ(g.slopes, to)
	blockSize := g.load(field(g.job, "job_columns")) // four for each unit, as a float has bytes
	g.moveUnits(c, func(m mover) {
		for block, v := range blocks {
			if block > 0 {
				g.ADDQ(blockSize, to)
			}
			if v != nil {
				m.put(v, at(to, 0))
			}
		}
	})
}

// unwindKernel emits the twin of unwindPortable.
func (g *generator) unwindKernel() {
	g.function("unwind", "func(j *struct{})", func() {
		j := g.Load(g.Param("j"), g.GP64())
		g.row = g.AllocLocal(8)
		g.count("row", g.row, field(j, "unwinding_rows"), func() operand.Op {
			address := func(member, kind string, offset reg.Register) reg.Register {
				g.ADDQ(field(j, member, kind+"_at"), offset)
				g.SHLQ(operand.U8(2), offset)
				g.ADDQ(field(j, member, kind+"_data"), offset)
				return offset
			}
			rowOf := func(member string) reg.Register {
				offsets := g.load(field(j, member, "view_offsets"))
				return address(member, "view", g.load(at(offsets, 0).Idx(g.load(g.row), 8)))
			}
			dh := g.load(g.row)
			g.IMULQ(field(j, "unwinding_dh", "grid_row"), dh)
			address("unwinding_dh", "grid", dh)
			dy, dc, units := rowOf("unwinding_dy"), rowOf("unwinding_dc"), g.load(field(j, "unwinding_units"))

			// An index reaches three blocks from each of two pointers.
			lower, upper := rowOf("unwinding_slopes"), g.GP64()
			g.LEAQ(at(lower, 0).Idx(units, 2*floatSize), upper)
			g.LEAQ(at(upper, 0).Idx(units, floatSize), upper)
			block := func(b int) operand.Mem {
				base := at([]reg.Register{lower, upper}[b/3], 0)
				if b%3 == 0 {
					return base
				}
				return base.Idx(units, uint8(b%3*floatSize))
			}
			g.acrossArrays(units, []reg.Register{dh, dy, dc, lower, upper}, func(m mover) {
				var slopes [stateBlock]reg.Register
				for b := range slopes {
					slopes[b] = m.get(block(b))
				}
				byH, byC := g.apply(g.VADDPS, m.get(at(dh, 0)), m.get(at(dy, 0))), m.get(at(dc, 0))
				g.VFMADD231PS(slopes[outputBlock], byH, byC)
				for gate := range outputGate {
					m.put(g.apply(g.VMULPS, slopes[gate], byC), block(gate))
				}
				m.put(g.apply(g.VMULPS, slopes[outputGate], byH), block(outputGate))
				m.put(g.apply(g.VMULPS, slopes[carryBlock], byC), at(dc, 0))
			})
			return imm(1)
		})
	})
}

// adamKernel emits the twin of adamPortable.
func (g *generator) adamKernel() {
	g.function("adam", "func(a *struct{}, weights, gradient, m, v []float32)", func() {
		a, weights := g.Load(g.Param("a"), g.GP64()), g.span("weights")
		array := func(name string) reg.Register { return g.Load(g.Param(name).Base(), g.GP64()) }
		w, gradient, first, second := weights.data, array("gradient"), array("m"), array("v")
		setting := func(name string) reg.Register { return g.apply(g.VBROADCASTSS, field(a, "adam_"+name)) }
		g.acrossArrays(weights.length, []reg.Register{w, gradient, first, second}, func(each mover) {
			times := func(name string, array reg.Register) reg.Register {
				return g.apply(g.VMULPS, setting(name), each.get(at(array, 0)))
			}
			d, m, v, weight := times("scale", gradient), times("beta1", first), times("beta2", second), times("keep", w)
			g.VFMADD231PS(setting("rest1"), d, m)
			g.VFMADD231PS(g.apply(g.VMULPS, setting("rest2"), d), d, v)
			below := setting("epsilon")
			g.VFMADD231PS(setting("unbias"), g.apply(g.VSQRTPS, v), below)
			g.VFNMADD231PS(setting("rate"), g.apply(g.VDIVPS, below, m), weight)
			each.put(m, at(first, 0))
			each.put(v, at(second, 0))
			each.put(weight, at(w, 0))
		})
	})
}
