package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is all that differs between the kernels.
type isa struct {
	name      string
	lanes     int  // floats in a vector
	maxHeight int  // rows in the tallest tile, which fills the registers
	registers int  // vector registers
	evex      bool // has mask registers
	arm       bool // is translated to arm64
}

var (
	avx512 = isa{name: "AVX512", lanes: 16, maxHeight: 6, registers: 32, evex: true}
	avx2   = isa{name: "AVX2", lanes: 8, maxHeight: 3, registers: 16}
	neon   = isa{name: "NEON", lanes: 4, maxHeight: 6, registers: 32, arm: true}
)

const (
	gates     = 4 // also the vectors across a whole panel
	floatSize = 4
	cacheLine = 64
)

// The immediates of a comparison, and of two permutations of four things.
const (
	less                       = operand.U8(0x11)
	swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)
)

var negativeZero = float32(math.Copysign(0, -1))

func (s isa) vectorSize() int { return s.lanes * floatSize }
func (s isa) panelSize() int  { return gates * s.vectorSize() }

// A generator emits the kernel for one instruction set.
type generator struct {
	*build.Context
	isa
	frame
	job    reg.Register
	rounds bool // the job kernel takes terms in 16-bit integers too
	labels int
	data   map[string]operand.Mem
	held   map[uint32]reg.Register // constants that are in registers, by their bits
}

// field addresses a member of a Go struct by its path of names from go_asm.h.
func field(base reg.Register, path ...string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: strings.Join(path, "+")}, Base: base}
}

// at addresses a byte offset from a pointer.
func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func imm(n int) operand.Op { return operand.I32(n) }

// load returns a new register that holds an integer or a pointer.
func (g *generator) load(from operand.Op) reg.Register {
	r := g.GP64()
	g.MOVQ(from, r)
	return r
}

// lower sets r to min(r, bound).
func (g *generator) lower(r reg.Register, bound int) {
	b := g.load(imm(bound))
	g.CMPQ(r, b)
	g.CMOVQGT(b, r)
}

func (g *generator) newLabel(name string) operand.LabelRef {
	g.labels++
	return operand.LabelRef(fmt.Sprint(name, g.labels))
}

func (g *generator) place(label operand.LabelRef) { g.Label(string(label)) }

// unless emits a body that the given jump skips.
func (g *generator) unless(jump func(operand.Op), body func()) {
	skip := g.newLabel("skip")
	jump(skip)
	body()
	g.place(skip)
}

// either emits two branches, of which the given jump takes the first.
func (g *generator) either(jump func(operand.Op), taken, otherwise func()) {
	done := g.newLabel("done")
	g.unless(jump, func() {
		otherwise()
		g.JMP(done)
	})
	taken()
	g.place(done)
}

// repeat emits a body that runs again while the given jump is taken.
func (g *generator) repeat(name string, jump func(operand.Op), body func()) {
	top := g.newLabel(name)
	g.place(top)
	body()
	jump(top)
}

func (g *generator) vector() reg.Register {
	if g.evex {
		return g.ZMM()
	}
	if g.arm {
		return g.XMM()
	}
	return g.YMM()
}

// apply emits a vector instruction and returns its result, in a new register.
func (g *generator) apply(instruction func(...operand.Op), operands ...operand.Op) reg.Register {
	v := g.vector()
	instruction(append(operands, v)...)
	return v
}

// table returns read-only data, which it emits on first use.
func (g *generator) table(name string, words ...uint32) operand.Mem {
	if _, ok := g.data[name]; !ok {
		g.data[name] = g.StaticGlobal(name)
		g.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, w := range words {
			g.AppendDatum(operand.U32(w))
		}
	}
	return g.data[name]
}

// constant returns a register full of v, which must not be written.
func (g *generator) constant(v float32) reg.Register {
	bits := math.Float32bits(v)
	if r, ok := g.held[bits]; ok {
		return r
	}
	return g.apply(g.VBROADCASTSS, g.table(fmt.Sprintf("f%08x", bits), bits))
}

// hold keeps constants in registers, if there are enough, while it emits body.
func (g *generator) hold(constants []float32, body func()) {
	if g.registers >= 2*len(constants) {
		for _, v := range constants {
			g.held[math.Float32bits(v)] = g.constant(v)
		}
	}
	body()
	clear(g.held)
}

// polynomial evaluates coefficients, highest power first. Each step overwrites a
// factor on amd64, but a copy of the addend on arm64.
func (g *generator) polynomial(coefficients []float32, x reg.Register) reg.Register {
	sum := g.constant(coefficients[0])
	if !g.arm {
		sum = g.apply(g.VMOVAPS, sum)
	}
	for _, coefficient := range coefficients[1:] {
		if g.arm {
			factor := sum
			sum = g.apply(g.VMOVAPS, g.constant(coefficient))
			g.VFMADD231PS(factor, x, sum)
		} else {
			g.VFMADD213PS(g.constant(coefficient), x, sum)
		}
	}
	return sum
}

// firstLanes returns a mask of the first n lanes.
func (g *generator) firstLanes(n reg.Register) reg.Register {
	if g.arm {
		return n
	}
	if g.evex {
		bits, mask := g.load(imm(0)), g.K()
		g.BTSQ(n, bits)
		g.DECQ(bits)
		g.KMOVW(bits.(reg.GP).As32(), mask)
		return mask
	}
	words := make([]uint32, 2*g.lanes)
	for i := range g.lanes {
		words[i] = math.MaxUint32
	}
	middle, back := g.GP64(), g.load(n)
	g.LEAQ(g.table("ramp", words...).Offset(g.vectorSize()), middle)
	g.NEGQ(back)
	return g.apply(g.VMOVUPS, at(middle, 0).Idx(back, floatSize))
}

func (g *generator) loadMasked(from operand.Mem, mask, v reg.Register) {
	if g.evex {
		g.VMOVUPS_Z(from, mask, v)
	} else if g.arm {
		g.loadLanes(from, mask, g.constant(0), v)
	} else {
		g.VMASKMOVPS(from, mask, v)
	}
}

// loadOr returns the masked lanes from memory, and the others from filler.
func (g *generator) loadOr(from operand.Mem, mask, filler reg.Register) reg.Register {
	v := g.vector()
	if g.arm {
		return g.loadLanes(from, mask, filler, v)
	}
	g.loadMasked(from, mask, v)
	if g.evex {
		g.VBLENDMPS(v, filler, mask, v)
	} else {
		g.VBLENDVPS(mask, v, filler, v)
	}
	return v
}

// keepWithin zeroes the lanes of some vectors in which x is not strictly between the bounds.
func (g *generator) keepWithin(x, low, high reg.Register, vectors ...reg.Register) {
	if g.evex {
		above, mask := g.K(), g.K()
		g.VCMPPS(less, x, low, above)
		g.VCMPPS(less, high, x, above, mask)
		for _, v := range vectors {
			g.VMOVAPS_Z(v, mask, v)
		}
		return
	}
	mask := g.apply(g.VANDPS, g.apply(g.VCMPPS, less, x, low), g.apply(g.VCMPPS, less, high, x))
	for _, v := range vectors {
		g.VANDPS(mask, v, v)
	}
}

// spread combines all the lanes of v, and leaves the result in each.
func (g *generator) spread(v reg.Register, combine func(...operand.Op)) {
	if g.evex {
		combine(g.apply(g.VSHUFF32X4, swapHalves, v, v), v, v)
		combine(g.apply(g.VSHUFF32X4, swapNeighbours, v, v), v, v)
	} else if !g.arm {
		swapped := g.vector()
		g.VPERM2F128(operand.U8(1), v, v, swapped)
		combine(swapped, v, v)
	}
	combine(g.apply(g.VPERMILPS, swapHalves, v), v, v)
	combine(g.apply(g.VPERMILPS, swapNeighbours, v), v, v)
}

func (g *generator) storeMasked(v, mask reg.Register, to operand.Mem) {
	if g.evex {
		g.VMOVUPS(v, mask, to)
	} else if g.arm {
		g.storeLanes(v, mask, to)
	} else {
		g.VMASKMOVPS(v, mask, to)
	}
}
