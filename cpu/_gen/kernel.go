package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A frame holds the state of the outer loops, since a tile needs the registers.
type frame struct {
	step, visited, row   operand.Mem // the loop counters
	backward             operand.Mem // this step's order of panels
	column, columns      operand.Mem // the panel's first column, and how many it has
	comingColumn         operand.Mem // where the tile's part of the next panel starts
	height               operand.Mem // the rows in the tile
	target, targetStride operand.Mem // where the tile's sums go, and the bytes from row to row
	slopes, slopeOffsets operand.Mem // the origin of the panel's slopes, and the next row's offset
}

// The MXCSR bits that read denormals as zero and flush denormal results to zero.
const flushDenormals = 1<<6 | 1<<15

// function emits a function whose body runs with denormals off. avo needs only the
// sizes of the arguments, and cannot name the package's types.
func (g *generator) function(name, signature string, body func()) {
	g.Function(name + g.name)
	g.SignatureExpr(signature)
	callers, ours := g.AllocLocal(4), g.AllocLocal(4)
	control, flush := g.GP32(), operand.U32(flushDenormals)
	if g.arm {
		flush = flushToZero
	}
	g.VSTMXCSR(callers)
	g.MOVL(callers, control)
	g.ORL(flush, control)
	g.MOVL(control, ours)
	g.VLDMXCSR(ours)
	body()
	g.VLDMXCSR(callers)
	g.VZEROUPPER()
	g.RET()
}

// jobKernel emits the twin of runPortable.
func (g *generator) jobKernel(name string) {
	g.function(name, "func(j *struct{})", func() {
		g.job = g.Load(g.Param("j"), g.GP64())
		for _, local := range []*operand.Mem{&g.step, &g.visited, &g.row, &g.backward, &g.column, &g.columns, &g.comingColumn, &g.height, &g.target, &g.targetStride, &g.slopes, &g.slopeOffsets} {
			*local = g.AllocLocal(8)
		}
		room := g.GP64()
		g.LEAQ(g.AllocLocal(g.maxHeight*g.panelSize()+cacheLine).Offset(cacheLine), room)
		g.ANDQ(imm(-cacheLine), room)
		g.MOVQ(room, g.target)
		g.MOVQ(imm(g.panelSize()), g.targetStride)
		g.steps()
	})
}

func (g *generator) steps() {
	flag := g.GP64()
	g.MOVBQZX(field(g.job, "job_backward"), flag)
	g.MOVQ(flag, g.backward)
	g.count("step", g.step, field(g.job, "job_steps"), func() operand.Op {
		if g.rounds {
			g.CMPB(field(g.job, "job_rounded"), operand.U8(0))
			g.unless(g.JNE, g.roundRows)
		}
		g.count("panel", g.visited, field(g.job, "job_panels"), func() operand.Op {
			g.choosePanel()
			g.count("tile", g.row, field(g.job, "job_rows"), func() operand.Op {
				g.chooseHeight()
				g.chooseComing()
				g.CMPQ(field(g.job, "job_cell"), imm(0))
				g.unless(g.JNE, g.targetGrid)
				g.multiply()
				g.CMPQ(field(g.job, "job_cell"), imm(0))
				g.unless(g.JEQ, g.finish)
				return g.load(g.height)
			})
			return imm(1)
		})
		g.MOVBQZX(field(g.job, "job_alternate"), flag)
		g.XORQ(flag, g.backward)
		return imm(1)
	})
}

// count emits a loop from zero to a positive limit. The body returns its stride.
func (g *generator) count(name string, counter, limit operand.Mem, body func() operand.Op) {
	g.MOVQ(imm(0), counter)
	g.repeat(name, g.JLT, func() {
		stride := body()
		next := g.load(counter)
		g.ADDQ(stride, next)
		g.MOVQ(next, counter)
		g.CMPQ(next, limit)
	})
}

func (g *generator) choosePanel() {
	column, mirrored := g.load(g.visited), g.load(field(g.job, "job_panels"))
	g.DECQ(mirrored)
	g.SUBQ(column, mirrored)
	g.CMPQ(g.backward, imm(0))
	g.CMOVQNE(mirrored, column)
	g.ADDQ(field(g.job, "job_firstPanel"), column)
	g.SHLQ(operand.U8(bits.TrailingZeros(uint(gates*g.lanes))), column)
	g.MOVQ(column, g.column)

	columns := g.load(field(g.job, "job_columns"))
	g.SUBQ(column, columns)
	g.lower(columns, gates*g.lanes)
	g.MOVQ(columns, g.columns)
}

// chooseHeight takes as many rows as fit, but splits the last two tiles evenly,
// since a low tile makes little use of the weights that it loads.
func (g *generator) chooseHeight() {
	height := g.load(field(g.job, "job_rows"))
	g.SUBQ(g.row, height)
	g.CMPQ(height, imm(g.maxHeight))
	g.unless(g.JLE, func() {
		g.INCQ(height)
		g.SHRQ(operand.U8(1), height)
		g.lower(height, g.maxHeight)
	})
	g.MOVQ(height, g.height)
}

// chooseComing has each of a panel's first four tiles fetch a quarter of the next
// panel into L2. Otherwise its first tile would wait for all of it. Later tiles
// aim at the present panel, which costs nothing.
func (g *generator) chooseComing() {
	coming, before, quarter := g.load(imm(gates*g.lanes)), g.load(imm(-gates*g.lanes)), g.load(imm(0))
	g.CMPQ(g.backward, imm(0))
	g.CMOVQNE(before, coming)
	row := g.load(g.row)
	for tile := 1; tile < gates; tile++ {
		g.CMPQ(row, imm((tile-1)*g.maxHeight))
		g.CMOVQGT(g.load(imm(tile*g.lanes)), quarter)
	}
	g.ADDQ(quarter, coming)
	g.CMPQ(row, imm((gates-1)*g.maxHeight))
	g.CMOVQGT(g.load(imm(0)), coming)
	g.ADDQ(g.column, coming)
	g.MOVQ(coming, g.comingColumn)
}

// targetGrid sends the sums to the job's grid. Otherwise they stay in the frame,
// for the cell.
func (g *generator) targetGrid() {
	corner, stride := g.gridTile("job_sums")
	g.MOVQ(corner, g.target)
	g.MOVQ(stride, g.targetStride)
}

// origin returns the address of a view's or a grid's data at this step. base points to
// it, or has it as the given member.
func (g *generator) origin(kind string, base reg.Register, member ...string) reg.Register {
	own := func(name string) operand.Mem { return field(base, append(member, kind+name)...) }
	index, data := g.load(g.step), g.load(own("_data"))
	g.IMULQ(own("_step"), index)
	g.ADDQ(own("_at"), index)
	g.LEAQ(at(data, 0).Idx(index, floatSize), data)
	return data
}

// viewRows returns a view's origin, and the address of the tile's offsets from it.
func (g *generator) viewRows(base reg.Register, member ...string) (origin, offsets reg.Register) {
	origin, offsets = g.origin("view", base, member...), g.load(field(base, append(member, "view_offsets")...))
	g.LEAQ(at(offsets, 0).Idx(g.load(g.row), 8), offsets)
	return origin, offsets
}

// gridTile returns the address of the tile in one of the job's grids, and the
// bytes from row to row.
func (g *generator) gridTile(member string) (corner, stride reg.Register) {
	corner, stride = g.origin("grid", g.job, member), g.load(field(g.job, member, "grid_row"))
	index := g.load(g.row)
	g.IMULQ(stride, index)
	g.ADDQ(g.column, index)
	g.LEAQ(at(corner, 0).Idx(index, floatSize), corner)
	g.SHLQ(operand.U8(2), stride)
	return corner, stride
}
