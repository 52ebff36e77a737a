package main

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

// A rule emits arm64 code for an amd64 instruction, whose operands are in Go's order.
type rule func(t *translator, o []operand.Op)

// rules has the amd64 instructions that the description may use for NEON.
var rules = map[string]rule{
	"MOVQ": move("MOVD", wordSize), "MOVL": move("MOVWU", 4), "MOVBQZX": move("MOVBU", 1),
	"MOVB": move("MOVB", 1), // extends the sign, so that TESTB can test the whole register
	"LEAQ": func(t *translator, o []operand.Op) { t.point(o[0].(operand.Mem), integer(o[1])) },

	"ADDQ": arithmetic("ADD"), "SUBQ": arithmetic("SUB"), "INCQ": byOne("ADD"), "DECQ": byOne("SUB"),
	"ANDQ": arithmetic("AND"), "XORQ": arithmetic("EOR"), "ORL": arithmetic("ORRW"),
	"SHLQ": arithmetic("LSL"), "SHRQ": arithmetic("LSR"), "IMULQ": arithmetic("MUL"), "IMUL3Q": shiftToMultiply,
	"NEGQ": func(t *translator, o []operand.Op) { t.emit(t.flagged("NEG"), integer(o[0]), integer(o[0])) },

	"CMPQ": compare("CMP"), "TESTQ": compare("TST"), "TESTB": compare("TST"), "CMPB": compareByte,
	"CMOVQGT": choose("GT"), "CMOVQLT": choose("LT"), "CMOVQEQ": choose("EQ"), "CMOVQNE": choose("NE"),
	"JEQ": jump("BEQ"), "JNE": jump("BNE"), "JLT": jump("BLT"), "JLE": jump("BLE"), "JGT": jump("BGT"), "JGE": jump("BGE"),
	"JLS": jump("BLS"), "JMP": jump("B"),
	"RET": func(t *translator, _ []operand.Op) { t.emit("RET") },

	"PREFETCHT0": prefetch("PLDL1KEEP"), "PREFETCHT1": prefetch("PLDL2KEEP"),
	"VSTMXCSR": saveControl, "VLDMXCSR": setControl, "VZEROUPPER": func(*translator, []operand.Op) {},

	"VMOVUPS": moveVector, "VMOVAPS": moveVector, "VMOVSS": moveFloat,
	"VBROADCASTSS": func(t *translator, o []operand.Op) {
		t.emit("VLD1R", t.indirect(o[0]), "["+floats(number(o[1]))+"]")
	},
	"VPINSRD": insertLane, "VPERMILPS": permute,
	"VPEXTRD": func(t *translator, o []operand.Op) { t.emit("VST1", lane(o[1], o[0]), t.indirect(o[2])) },

	"VADDPS": binary("fadd", 0x4e20d400), "VSUBPS": binary("fsub", 0x4ea0d400),
	"VMULPS": binary("fmul", 0x6e20dc00), "VDIVPS": binary("fdiv", 0x6e20fc00),
	// These keep a NaN from either operand, and amd64's only from the first.
	"VMAXPS": binary("fmax", 0x4e20f400), "VMINPS": binary("fmin", 0x4ea0f400),
	"VSQRTPS": func(t *translator, o []operand.Op) { t.unary("fsqrt", 0x6ea1f800, t.vector(o[0]), number(o[1])) },
	"VCMPPS":  compareFloats,
	"VANDPS":  native("VAND", bytes), "VXORPS": native("VEOR", bytes),
	"VPSLLD": func(t *translator, o []operand.Op) {
		t.emit("VSHL", o[0].Asm(), floats(number(o[1])), floats(number(o[2])))
	},

	"VFMADD231PS": native("VFMLA", floats), "VFNMADD231PS": native("VFMLS", floats), fmlaByLane: multiplyByLane,
	"VFMADD213PS": overwriteFactor((*translator).copyVector),
	"VFMSUB213PS": overwriteFactor(func(t *translator, from, to int) { t.unary("fneg", 0x6ea0f800, from, to) }),
}

func floats(v int) string { return fmt.Sprintf("V%d.S4", v) }

func bytes(v int) string { return fmt.Sprintf("V%d.B16", v) }

func lane(v, index operand.Op) string { return fmt.Sprintf("V%d.S[%d]", number(v), index) }

func move(opcode string, size int) rule {
	return func(t *translator, o []operand.Op) {
		if operand.IsMem(o[1]) {
			t.emit(opcode, t.value(o[0]), t.place(o[1], size))
		} else {
			t.emit(opcode, t.place(o[0], size), integer(o[1]))
		}
	}
}

// flagged returns the form of an opcode that sets the flags, if they are read.
func (t *translator) flagged(opcode string) string {
	if !t.setsFlags {
		return opcode
	}
	if !slices.Contains([]string{"ADD", "SUB", "AND", "NEG"}, opcode) {
		t.fail("its flags are read, and " + opcode + " sets none")
	}
	return opcode + "S"
}

func arithmetic(opcode string) rule {
	return func(t *translator, o []operand.Op) {
		result := t.value(o[1])
		t.emit(t.flagged(opcode), t.source(o[0]), result)
		if operand.IsMem(o[1]) {
			if t.from.Opcode == "ORL" {
				t.fail("only whole words can be changed in memory")
			}
			t.emit("MOVD", result, t.place(o[1], wordSize))
		}
	}
}

func byOne(opcode string) rule {
	return func(t *translator, o []operand.Op) { arithmetic(opcode)(t, []operand.Op{imm(1), o[0]}) }
}

func shiftToMultiply(t *translator, o []operand.Op) {
	factor := uint8(o[0].(operand.U8))
	if bits.OnesCount8(factor) != 1 {
		t.fail("the factor is not a power of two")
	}
	t.emit(t.flagged("LSL"), fmt.Sprint("$", bits.TrailingZeros8(factor)), t.value(o[1]), integer(o[2]))
}

func compare(opcode string) rule {
	return func(t *translator, o []operand.Op) { t.emit(opcode, t.source(o[1]), t.value(o[0])) }
}

func compareByte(t *translator, o []operand.Op) {
	r := t.spareInteger()
	t.emit("MOVB", t.place(o[0], 1), r)
	t.emit("CMP", fmt.Sprint("$", int8(o[1].(operand.U8))), r)
}

func choose(condition string) rule {
	return func(t *translator, o []operand.Op) {
		t.emit("CSEL", condition, t.value(o[0]), integer(o[1]), integer(o[1]))
	}
}

func jump(opcode string) rule {
	return func(t *translator, o []operand.Op) { t.emit(opcode, o[0].Asm()) }
}

func prefetch(hint string) rule {
	return func(t *translator, o []operand.Op) { t.emit("PRFM", t.place(o[0], wordSize), hint) }
}

// saveControl loses nothing, as the upper half of FPCR is reserved.
func saveControl(t *translator, o []operand.Op) {
	r := t.spareInteger()
	t.emit("MRS", "FPCR", r)
	t.emit("MOVWU", r, t.place(o[0], 4))
}

func setControl(t *translator, o []operand.Op) {
	r := t.spareInteger()
	t.emit("MOVWU", t.place(o[0], 4), r)
	t.emit("MSR", r, "FPCR")
}

func moveVector(t *translator, o []operand.Op) {
	if from, ok := o[0].(operand.Mem); ok {
		t.loadVector(from, number(o[1]))
	} else if to, ok := o[1].(operand.Mem); ok {
		t.emit("FMOVQ", fmt.Sprint("F", number(o[0])), t.address(to, quadSize))
	} else {
		t.copyVector(number(o[0]), number(o[1]))
	}
}

func (t *translator) copyVector(from, to int) {
	if from != to {
		t.emit("VMOV", bytes(from), bytes(to))
	}
}

func moveFloat(t *translator, o []operand.Op) {
	if from, ok := o[0].(operand.Mem); ok {
		t.emit("FMOVS", t.address(from, floatSize), fmt.Sprint("F", number(o[1])))
	} else {
		t.emit("FMOVS", fmt.Sprint("F", number(o[0])), t.place(o[1], floatSize))
	}
}

func insertLane(t *translator, o []operand.Op) {
	t.copyVector(number(o[2]), number(o[3]))
	t.emit("VLD1", t.indirect(o[1]), lane(o[3], o[0]))
}

func permute(t *translator, o []operand.Op) {
	from, to := t.vector(o[1]), number(o[2])
	switch o[0] {
	case swapHalves:
		t.emit("VEXT", "$8", bytes(from), bytes(from), bytes(to))
	case swapNeighbours:
		t.emit("VREV64", floats(from), floats(to))
	default:
		t.fail("the order of lanes is unknown")
	}
}

// native is the rule for an instruction on three vectors that Go's assembler has.
func native(opcode string, arranged func(int) string) rule {
	return func(t *translator, o []operand.Op) {
		t.emit(opcode, arranged(t.vector(o[0])), arranged(number(o[1])), arranged(number(o[2])))
	}
}

// binary is the rule for one that it lacks. The encoding is that with all registers zero.
func binary(name string, encoding int) rule {
	return func(t *translator, o []operand.Op) {
		m, n, d := t.vector(o[0]), t.vector(o[1]), number(o[2])
		t.word(encoding|m<<16|n<<5|d, "%s v%d.4s, v%d.4s, v%d.4s", name, d, n, m)
	}
}

func (t *translator) unary(name string, encoding, n, d int) {
	t.word(encoding|n<<5|d, "%s v%d.4s, v%d.4s", name, d, n)
}

func compareFloats(t *translator, o []operand.Op) {
	if o[0] != less {
		t.fail("the comparison is unknown")
	}
	binary("fcmgt", 0x6ea0e400)(t, []operand.Op{o[2], o[1], o[3]})
}

func multiplyByLane(t *translator, o []operand.Op) {
	index, m, n, d := int(o[0].(operand.U8)), number(o[1]), number(o[2]), number(o[3])
	t.word(0x4f801000|index&1<<21|m<<16|index>>1<<11|n<<5|d, "fmla v%d.4s, v%d.4s, v%d.s[%d]", d, n, m, index)
}

// overwriteFactor is the rule for the forms whose result replaces a factor. FMLA's
// replaces the addend, so it works on a spare register, which start fills.
func overwriteFactor(start func(t *translator, addend, sum int)) rule {
	return func(t *translator, o []operand.Op) {
		sum := t.spareVector()
		start(t, t.vector(o[0]), sum)
		t.emit("VFMLA", floats(number(o[1])), floats(number(o[2])), floats(sum))
		t.copyVector(sum, number(o[2]))
	}
}
