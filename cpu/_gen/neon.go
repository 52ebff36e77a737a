package main

import (
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The NEON kernels are described in amd64's instructions on 128-bit registers, and
// then translated. This file has the steps that NEON takes in a way of its own.

// fmlaByLane is the opcode of the one instruction that has no counterpart on amd64.
const fmlaByLane = "VFMLALANE"

// flushToZero is FPCR.FZ, which covers both operands and results.
const flushToZero = 1 << 24

// An outerProduct adds element k+offset of each row, times one row of weights.
type outerProduct func(sums [][]reg.Register, rowEnds []reg.Register, k reg.Register, offset int, weights operand.Mem)

// byLane loads the next elements of each row, either one or a whole vector, and returns
// an outer product that multiplies by their lanes. So NEON needs no broadcasts.
func (g *generator) byLane(rowEnds []reg.Register, k reg.Register, elements int) outerProduct {
	load, index, scale := g.VMOVSS, k, uint8(floatSize)
	if elements > 1 {
		// A vector load cannot scale its index by the size of a float.
		load, index, scale = g.VMOVUPS, g.GP64(), 1
		g.IMUL3Q(operand.U8(floatSize), k, index)
	}
	var inputs []reg.Register
	for _, end := range rowEnds {
		inputs = append(inputs, g.apply(load, at(end, 0).Idx(index, scale)))
	}
	return func(sums [][]reg.Register, _ []reg.Register, _ reg.Register, lane int, weights operand.Mem) {
		// The tallest tile leaves registers for one pair of weights.
		for first := 0; first < len(sums[0]); first += 2 {
			var pair []reg.Register
			for v := first; v < min(first+2, len(sums[0])); v++ {
				pair = append(pair, g.apply(g.VMOVUPS, weights.Offset(v*g.vectorSize())))
			}
			for v, w := range pair {
				for r, input := range inputs {
					sum := sums[r][first+v]
					g.Instruction(&ir.Instruction{
						Opcode: fmlaByLane, Operands: []operand.Op{operand.U8(lane), input, w, sum},
						Inputs: []operand.Op{input, w, sum}, Outputs: []operand.Op{sum},
					})
				}
			}
		}
	}
}

// eachLane emits a move for each of the first n lanes, of which there is at least one.
// NEON has no masked moves, so its mask is that count.
func (g *generator) eachLane(n reg.Register, first operand.Mem, move func(lane operand.Op, place operand.Mem)) {
	done := g.newLabel("moved")
	for lane := range g.lanes {
		if lane > 0 {
			g.CMPQ(n, imm(lane))
			g.JLE(done)
		}
		move(operand.U8(lane), first.Offset(lane*floatSize))
	}
	g.place(done)
}

// loadLanes sets v to the first n lanes from memory, and the others from filler.
func (g *generator) loadLanes(from operand.Mem, n, filler, v reg.Register) reg.Register {
	g.VMOVAPS(filler, v)
	g.eachLane(n, from, func(lane operand.Op, place operand.Mem) { g.VPINSRD(lane, place, v, v) })
	return v
}

func (g *generator) storeLanes(v, n reg.Register, to operand.Mem) {
	g.eachLane(n, to, func(lane operand.Op, place operand.Mem) { g.VPEXTRD(lane, v, place) })
}
