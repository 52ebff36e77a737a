package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These equal the constants of the same names in package cpu.
const rowNorm, leastSquares = 32767, 1e-30

// words returns what a row of a rounded term takes: its pairs, and its scale.
func (g *generator) words(term reg.Register) operand.Mem {
	return field(g.load(field(term, "term_rounding")), "rounding_words")
}

// roundedRow returns the address of a row's scale, which follows its pairs, and
// the bytes from row to row.
func (g *generator) roundedRow(term reg.Register, row operand.Op) (scale, stride reg.Register) {
	room := g.load(field(g.job, "job_room"))
	scale, stride = g.load(row), g.load(field(room, "room_rounded", "grid_row"))
	g.SHLQ(operand.U8(2), stride)
	g.IMULQ(stride, scale)
	g.ADDQ(field(room, "room_rounded", "grid_data"), scale)
	g.LEAQ(at(scale, 0).Idx(g.load(field(g.load(field(term, "term_rounding")), "rounding_scaleAt")), floatSize), scale)
	return scale, stride
}

// roundRows emits the twin of roundRow, for all the rows of this step.
func (g *generator) roundRows() {
	g.eachTerm(func(term, _ reg.Register) {
		g.CMPQ(field(term, "term_rounding"), imm(0))
		g.unless(g.JEQ, func() {
			g.count("round", g.row, field(g.job, "job_rows"), func() operand.Op {
				g.roundRow(term)
				return imm(1)
			})
		})
	})
}

func (g *generator) roundRow(term reg.Register) {
	row, offsets := g.viewRows(term, "term_view")
	g.LEAQ(at(row, 0).Idx(g.load(at(offsets, 0)), floatSize), row)
	eachVector := func(body func(reg.Register)) {
		x, factors := g.load(row), g.load(field(g.load(field(term, "term_rounding")), "rounding_factors"))
		g.acrossArrays(field(term, "term_depth"), []reg.Register{x, factors}, func(m mover) {
			body(g.apply(g.VMULPS, at(factors, 0), m.get(at(x, 0))))
		})
	}
	squares := g.apply(g.VMOVAPS, g.constant(leastSquares))
	eachVector(func(x reg.Register) { g.VFMADD231PS(x, x, squares) })
	g.spread(squares, g.VADDPS)
	norm := g.apply(g.VSQRTPS, squares)
	gain := g.apply(g.VDIVPS, norm, g.constant(rowNorm))

	scale, _ := g.roundedRow(term, g.row)
	to := g.load(g.words(term))
	g.NEGQ(to)
	g.LEAQ(at(scale, floatSize).Idx(to, floatSize), to)
	eachVector(func(x reg.Register) {
		g.storeHalves(g.apply(g.VCVTPS2DQ, g.apply(g.VMULPS, gain, x)), at(to, 0))
		g.ADDQ(imm(g.vectorSize()/2), to)
	})
	g.VFMADD231PS(g.constant(0), norm, norm) // Inf becomes NaN
	g.VMOVSS(norm.(reg.Vec).AsX(), at(scale, 0))
}

// storeHalves stores 32-bit integers in 16 bits each.
func (g *generator) storeHalves(v reg.Register, to operand.Mem) {
	if g.evex {
		g.VPMOVSDW(v, to)
		return
	}
	halves := g.XMM()
	g.VEXTRACTI128(operand.U8(1), v, halves)
	g.VPACKSSDW(halves, v.(reg.Vec).AsX(), halves)
	g.VMOVDQU(halves, to)
}

// addRounded is addProduct for a rounded term. The sums so far wait in the target
// while their registers count in integers.
func (g *generator) addRounded(t tile, term reg.Register) {
	g.storeTile(t)
	g.clearBanks(t.banks)
	end, stride := g.roundedRow(term, g.row)
	rowEnds := []reg.Register{end}
	for r := 1; r < t.height; r++ {
		rowEnds = append(rowEnds, g.GP64())
		g.LEAQ(at(rowEnds[r-1], 0).Idx(stride, 1), rowEnds[r])
	}
	k := g.load(g.words(term))
	weights, coming := g.panels(t, term, k)
	g.DECQ(k)
	t.integers = true
	g.addDepth(t, rowEnds, k, weights, coming)

	// The weights now point at the scales of the columns.
	g.foldBanks(t, g.VPADDD)
	g.eachTargetRow(t, func(r int, sums []reg.Register, target reg.Register) {
		scale := g.apply(g.VBROADCASTSS, at(rowEnds[r], 0))
		for v, sum := range sums {
			g.VCVTDQ2PS(sum, sum)
			g.VMULPS(at(weights, v*g.vectorSize()), sum, sum)
			g.VFMADD213PS(at(target, v*g.vectorSize()), scale, sum)
		}
	})
	g.clearBanks(t.banks[1:])
}

func (g *generator) clearBanks(banks [][][]reg.Register) {
	for _, bank := range banks {
		for _, row := range bank {
			for _, sum := range row {
				g.VXORPS(sum, sum, sum)
			}
		}
	}
}

// addPairs adds the products of 16-bit integers to 32-bit sums, two to each.
func (g *generator) addPairs(operands ...operand.Op) {
	if g.evex {
		g.VPDPWSSD(operands...)
	} else {
		g.VPADDD(g.apply(g.VPMADDWD, operands[0], operands[1]), operands[2], operands[2])
	}
}
