package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A mover loads and stores whole vectors or, with a mask, their first lanes.
type mover struct {
	*generator
	mask reg.Register
}

func (m mover) get(from operand.Mem) reg.Register {
	v := m.vector()
	m.getInto(from, v)
	return v
}

func (m mover) getInto(from operand.Mem, v reg.Register) {
	if m.mask == nil {
		m.VMOVUPS(from, v)
	} else {
		m.loadMasked(from, m.mask, v)
	}
}

// getOr fills the lanes outside the mask with the given value, not with zero.
func (m mover) getOr(from operand.Mem, filler float32) reg.Register {
	if m.mask == nil {
		return m.get(from)
	}
	return m.loadOr(from, m.mask, m.constant(filler))
}

func (m mover) put(v reg.Register, to operand.Mem) {
	if m.mask == nil {
		m.VMOVUPS(v, to)
	} else {
		m.storeMasked(v, m.mask, to)
	}
}

// acrossArrays emits a loop over the vectors of several arrays of n floats. It advances the pointers.
func (g *generator) acrossArrays(n operand.Op, pointers []reg.Register, body func(mover)) {
	left, tail := g.load(n), g.newLabel("tail")
	g.repeat("vector", g.JMP, func() {
		g.CMPQ(left, imm(g.lanes))
		g.JLT(tail)
		body(mover{g, nil})
		for _, p := range pointers {
			g.ADDQ(imm(g.vectorSize()), p)
		}
		g.SUBQ(imm(g.lanes), left)
	})
	g.place(tail)
	g.TESTQ(left, left)
	g.unless(g.JEQ, func() { body(mover{g, g.firstLanes(left)}) })
}
