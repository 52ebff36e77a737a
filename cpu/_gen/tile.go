package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	// chains is how many independent sums keep two FMA units with a latency of
	// four busy, with some to spare.
	chains = 12
	// prefetchDistance is how many bytes ahead a tile asks for its weights.
	prefetchDistance = 2048
)

// A tile is the sums of a few rows and one panel, held in registers. Only the
// last panel can be narrower than four vectors.
type tile struct {
	height, width int
	// A small tile has several banks of sums, which take turns along the depth.
	banks    [][][]reg.Register // [bank][row][vector]
	integers bool               // the sums are those of a rounded term
}

// large reports whether the tile has load slots to spare for prefetching.
func (t tile) large() bool { return t.height > 2 && t.width == gates }

// multiply emits a tile of each shape and jumps to the right one.
func (g *generator) multiply() {
	from, fromStride := g.gridTile("job_start")
	done := g.newLabel("multiplied")
	for width := gates; width > 0; width-- {
		g.CMPQ(g.columns, imm((width-1)*g.lanes))
		g.unless(g.JLE, func() {
			for height := 1; height <= g.maxHeight; height++ {
				g.CMPQ(g.height, imm(height))
				g.unless(g.JNE, func() {
					g.Commentf("Tile of %d by %d vectors.", height, width)
					t := g.startTile(height, width, from, fromStride)
					g.addTerms(t)
					g.storeTile(t)
					g.JMP(done)
				})
			}
		})
	}
	g.place(done)
}

func (g *generator) startTile(height, width int, from, stride reg.Register) tile {
	banks := 1
	for banks < 4 && banks*height*width < chains && 2*banks*height*width <= g.maxHeight*gates {
		banks *= 2
	}
	t := tile{height: height, width: width, banks: make([][][]reg.Register, banks)}
	var nothing reg.Register
	if banks > 1 {
		nothing = g.constant(negativeZero) // unlike +0, adding it changes no sum
	}
	for b := range t.banks {
		t.banks[b] = make([][]reg.Register, height)
		for r := range height {
			if b == 0 && r > 0 {
				g.ADDQ(stride, from)
			}
			for v := range width {
				sum := g.vector()
				if b == 0 {
					g.VMOVUPS(at(from, v*g.vectorSize()), sum)
				} else {
					g.VMOVAPS(nothing, sum)
				}
				t.banks[b][r] = append(t.banks[b][r], sum)
			}
		}
	}
	if t.large() {
		g.TESTQ(stride, stride)
		g.unless(g.JEQ, func() { g.prefetchRows(height, from, stride) })
	}
	return t
}

// prefetchRows asks for the start of the tile below, whose rows follow the given one.
func (g *generator) prefetchRows(rows int, row, stride reg.Register) {
	left := g.load(imm(rows))
	g.repeat("below", g.JNE, func() {
		g.ADDQ(stride, row)
		for line := 0; line < g.panelSize(); line += cacheLine {
			g.PREFETCHT0(at(row, line))
		}
		g.DECQ(left)
	})
}

func (g *generator) addTerms(t tile) {
	g.eachTerm(func(term, depth reg.Register) {
		if !g.rounds {
			g.addProduct(t, term, depth)
			return
		}
		g.CMPQ(field(term, "term_rounding"), imm(0))
		g.either(g.JEQ, func() { g.addProduct(t, term, depth) }, func() { g.addRounded(t, term) })
	})
}

// eachTerm emits a loop over those of the job's two terms that have a depth. They lie side by side.
func (g *generator) eachTerm(body func(term, depth reg.Register)) {
	term := g.GP64()
	g.LEAQ(field(g.job, "job_x"), term)
	g.repeat("term", g.JLS, func() {
		k := g.load(field(term, "term_depth"))
		g.TESTQ(k, k)
		g.unless(g.JEQ, func() { body(term, k) })
		last := g.GP64()
		g.LEAQ(field(term, "term__size"), term)
		g.LEAQ(field(g.job, "job_h"), last)
		g.CMPQ(term, last)
	})
}

// addProduct adds one term, whose depth is k.
func (g *generator) addProduct(t tile, term, k reg.Register) {
	origin, offsets := g.viewRows(term, "term_view")
	g.LEAQ(at(origin, 0).Idx(k, floatSize), origin)
	rowEnds := make([]reg.Register, t.height)
	for r := range rowEnds {
		rowEnds[r] = g.load(at(offsets, 8*r))
		g.LEAQ(at(origin, 0).Idx(rowEnds[r], floatSize), rowEnds[r])
	}
	weights, coming := g.panels(t, term, k)
	g.addDepth(t, rowEnds, k, weights, coming)
}

// panels returns the address of the tile's weights and, if it prefetches them, of
// the coming ones. A column has k words.
func (g *generator) panels(t tile, term, k reg.Register) (weights, coming reg.Register) {
	packedAt := func(column operand.Mem) reg.Register {
		address := g.load(column)
		g.IMULQ(k, address)
		g.SHLQ(operand.U8(2), address)
		g.ADDQ(field(term, "term_weights"), address)
		return address
	}
	weights = packedAt(g.column)
	if t.large() {
		coming = packedAt(g.comingColumn)
	}
	return weights, coming
}

// addDepth takes the tile through k words of its rows, and moves the weights past
// theirs. It counts from -k to zero.
func (g *generator) addDepth(t tile, rowEnds []reg.Register, k, weights, coming reg.Register) {
	g.NEGQ(k)
	advance := func(banks [][][]reg.Register, ahead, next bool) {
		add := g.byBroadcast(t)
		if g.arm {
			add = g.byLane(rowEnds, k, len(banks))
		}
		for b, sums := range banks {
			row := at(weights, b*t.width*g.vectorSize())
			add(sums, rowEnds, k, b, row)
			for line := 0; ahead && line < g.panelSize(); line += cacheLine {
				g.PREFETCHT0(row.Offset(prefetchDistance + line))
			}
			if next && b == 0 {
				g.PREFETCHT1(at(coming, 0))
				g.ADDQ(imm(len(banks)*g.vectorSize()), coming)
			}
		}
		g.ADDQ(imm(len(banks)*t.width*g.vectorSize()), weights)
		g.ADDQ(imm(len(banks)), k)
	}
	done := g.newLabel("added")
	turns := t.banks
	if g.arm {
		turns = slices.Repeat(t.banks, g.lanes/len(t.banks)) // one for each lane of the inputs
	}
	if len(turns) > 1 {
		// The first bank takes what the others cannot share evenly, or all of an ordered job.
		odd := g.load(imm(len(turns) - 1))
		if len(t.banks) > 1 {
			g.CMPB(field(g.job, "job_ordered"), operand.U8(0))
			g.CMOVQNE(g.load(imm(-1)), odd)
		}
		g.repeat("odd", g.JMP, func() {
			g.TESTQ(odd, k)
			g.JEQ(done + "Odd")
			advance(t.banks[:1], false, false)
			g.JEQ(done)
		})
		g.place(done + "Odd")
	}
	loop := func(ahead, next bool) func() {
		return func() { g.repeat("depth", g.JNE, func() { advance(turns, ahead, next) }) }
	}
	switch {
	case t.height == 1 && t.width == gates:
		// Within L2, prefetching only takes load slots from a single row.
		g.CMPB(field(g.job, "job_distant"), operand.U8(0))
		g.either(g.JEQ, loop(false, false), loop(true, false))
	case t.large():
		// With few tiles to a panel, fetching the next one slows the reading of this one.
		rows := g.load(field(g.job, "job_rows"))
		g.CMPB(field(g.job, "job_distant"), operand.U8(0))
		g.CMOVQEQ(g.load(imm(0)), rows)
		g.CMPQ(rows, imm(2*g.maxHeight))
		g.either(g.JLT, loop(true, false), loop(true, true))
	default:
		loop(false, false)()
	}
	g.place(done)
}

// byBroadcast returns an outer product that broadcasts each input.
func (g *generator) byBroadcast(t tile) outerProduct {
	multiplyAdd, loadsOnce := g.VFMADD231PS, t.height > 1
	if t.integers {
		// AVX2 needs a register for the products, so its tallest tile has none for the weights.
		multiplyAdd, loadsOnce = g.addPairs, loadsOnce && (g.evex || t.height < g.maxHeight)
	}
	return func(sums [][]reg.Register, rowEnds []reg.Register, k reg.Register, offset int, weights operand.Mem) {
		var inputs []reg.Register
		for _, end := range rowEnds {
			inputs = append(inputs, g.apply(g.VBROADCASTSS, at(end, offset*floatSize).Idx(k, floatSize)))
		}
		for v := range sums[0] {
			var w operand.Op = weights.Offset(v * g.vectorSize())
			if loadsOnce {
				w = g.apply(g.VMOVUPS, w)
			}
			for r, input := range inputs {
				multiplyAdd(w, input, sums[r][v])
			}
		}
	}
}

// storeTile adds up the banks and writes the sums to the target.
func (g *generator) storeTile(t tile) {
	g.foldBanks(t, g.VADDPS)
	g.eachTargetRow(t, func(_ int, sums []reg.Register, target reg.Register) {
		for v, sum := range sums {
			g.VMOVUPS(sum, at(target, v*g.vectorSize()))
		}
	})
}

// foldBanks adds the other banks to the first.
func (g *generator) foldBanks(t tile, add func(...operand.Op)) {
	for n := len(t.banks) / 2; n > 0; n /= 2 {
		for b, bank := range t.banks[:n] {
			for r, row := range bank {
				for v, sum := range row {
					add(t.banks[b+n][r][v], sum, sum)
				}
			}
		}
	}
}

func (g *generator) eachTargetRow(t tile, body func(r int, sums []reg.Register, target reg.Register)) {
	to, stride := g.load(g.target), g.load(g.targetStride)
	for r, row := range t.banks[0] {
		if r > 0 {
			g.ADDQ(stride, to)
		}
		body(r, row, to)
	}
}
