package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	// amd64's integer registers become R0 to R15, and a translation may use R19 to R26.
	// The others belong to the linker, the platform, the assembler and the runtime.
	firstScratch = 19
	// The link register lies at the bottom of a frame.
	localsOffset = 8
	// A paired move reaches this many bytes from its base.
	pairReach = 1008
	// The sizes of an integer register and a vector register.
	wordSize, quadSize = 8, 16
)

// A translator turns a function, with its registers allocated, from amd64 into arm64.
type translator struct {
	allocation reg.Allocation
	nodes      []ir.Node
	err        error

	// These concern the instruction at hand.
	from      *ir.Instruction
	setsFlags bool  // a later instruction reads its flags
	scratch   int   // the next free integer register
	borrowed  []int // vector registers
}

// translate is the pass that rewrites a function by the rules in arm64.go.
func translate(f *ir.Function) error {
	t := &translator{allocation: f.Allocation}
	setters := t.flagSetters(f.Nodes)
	for rest := f.Nodes; len(rest) > 0 && t.err == nil; rest = rest[1:] {
		i, ok := rest[0].(*ir.Instruction)
		if !ok {
			t.nodes = append(t.nodes, rest[0])
			continue
		}
		t.from, t.setsFlags, t.scratch, t.borrowed = i, setters[i], firstScratch, nil
		if rule := rules[i.OpcodeWithSuffixes()]; rule == nil {
			t.fail("it needs a rule in arm64.go")
		} else if len(rest) > 1 && t.pair(i, rest[1]) {
			rest = rest[1:]
		} else {
			rule(t, i.Operands)
		}
	}
	if t.err != nil {
		return fmt.Errorf("%s: %w", f.Name, t.err)
	}
	f.Nodes, f.ISA = t.nodes, nil
	return nil
}

func (t *translator) fail(reason string) {
	if t.err == nil {
		t.err = fmt.Errorf("cannot translate %s: %s", t.from.OpcodeWithSuffixes(), reason)
	}
}

// flagSetters finds the instructions whose flags are read. On amd64 all arithmetic
// sets the flags; in the translation only these do.
func (t *translator) flagSetters(nodes []ir.Node) map[*ir.Instruction]bool {
	setters := map[*ir.Instruction]bool{}
	var readers []string
	for _, node := range slices.Backward(nodes) {
		switch node := node.(type) {
		case ir.Label:
			if readers != nil {
				t.fail("it reads flags that were set before the label " + string(node))
			}
		case *ir.Instruction:
			switch {
			case node.IsConditional || hasPrefix(node.Opcode, "CMOV"):
				t.from, readers = node, append(readers, node.Opcode)
			case readers != nil && !hasPrefix(node.Opcode, "MOV", "LEA", "PREFETCH", "V"):
				if slices.Contains(readers, "JLS") && node.Opcode != "CMPQ" {
					t.fail("only CMPQ gives the carry the same meaning on both processors")
				}
				setters[node], readers = true, nil
			}
		}
	}
	return setters
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// pair joins two loads or two stores of neighbouring vectors, if that is what they are.
func (t *translator) pair(first *ir.Instruction, next ir.Node) bool {
	second, ok := next.(*ir.Instruction)
	if !ok || first.Opcode != "VMOVUPS" || second.Opcode != "VMOVUPS" {
		return false
	}
	for side, opcode := range []string{"FLDPQ", "FSTPQ"} {
		m, ok := first.Operands[side].(operand.Mem)
		if !ok || m.Base.Kind() != reg.KindGP || m.Index != nil || m.Symbol.Name != "" || m.Disp%quadSize != 0 ||
			max(m.Disp, -m.Disp) > pairReach || second.Operands[side].Asm() != m.Offset(quadSize).Asm() {
			continue
		}
		var operands [2]string
		operands[side] = t.address(m, quadSize)
		operands[1-side] = fmt.Sprintf("(F%d, F%d)", number(first.Operands[1-side]), number(second.Operands[1-side]))
		t.emit(opcode, operands[:]...)
		return true
	}
	return false
}

// verbatim is an operand in arm64's syntax.
type verbatim string

func (v verbatim) Asm() string { return string(v) }

func (t *translator) emit(opcode string, operands ...string) {
	i := &ir.Instruction{Opcode: opcode}
	for _, o := range operands {
		i.Operands = append(i.Operands, verbatim(o))
	}
	t.nodes = append(t.nodes, i)
}

// word emits an instruction that Go's assembler lacks, with its text in Arm's syntax.
func (t *translator) word(encoding int, format string, arguments ...any) {
	t.emit("WORD", fmt.Sprintf("$0x%08x // ", encoding)+fmt.Sprintf(format, arguments...))
}

// number is a register's, on both processors.
func number(r operand.Op) int { return int(r.(reg.Physical).PhysicalIndex()) }

func integer(r operand.Op) string { return fmt.Sprint("R", number(r)) }

func (t *translator) spareInteger() string {
	t.scratch++
	return fmt.Sprint("R", t.scratch-1)
}

// spareVector finds a register that holds nothing, since a tile leaves none to set aside.
func (t *translator) spareVector() int {
	taken := slices.Clone(t.borrowed)
	for _, r := range t.from.Registers() {
		if r.Kind() == reg.KindVector {
			taken = append(taken, number(r))
		}
	}
	for id := range t.from.LiveOut.OfKind(reg.KindVector) {
		taken = append(taken, int(t.allocation.LookupDefault(id).Index()))
	}
	for v := range neon.registers {
		if !slices.Contains(taken, v) {
			t.borrowed = append(t.borrowed, v)
			return v
		}
	}
	t.fail("no vector register is free")
	return 0
}

// value returns a register that holds an integer operand.
func (t *translator) value(o operand.Op) string {
	if operand.IsRegister(o) {
		return integer(o)
	}
	r := t.spareInteger()
	t.emit("MOVD", t.place(o, wordSize), r)
	return r
}

// source is value for an instruction that also takes a constant.
func (t *translator) source(o operand.Op) string {
	if _, ok := o.(operand.Constant); ok {
		return o.Asm()
	}
	return t.value(o)
}

// place names an integer operand of any kind, as a move takes it.
func (t *translator) place(o operand.Op, size int) string {
	if m, ok := o.(operand.Mem); ok {
		return t.address(m, size)
	}
	return t.source(o)
}

// vector returns a register that holds a vector operand.
func (t *translator) vector(o operand.Op) int {
	m, ok := o.(operand.Mem)
	if !ok {
		return number(o)
	}
	v := t.spareVector()
	t.loadVector(m, v)
	return v
}

func (t *translator) loadVector(from operand.Mem, v int) {
	if from.Index != nil && from == at(from.Base, 0).Idx(from.Index, 1) {
		base, index := number(from.Base), number(from.Index)
		t.word(0x3ce06800|index<<16|base<<5|v, "ldr q%d, [x%d, x%d]", v, base, index)
	} else {
		t.emit("FMOVQ", t.address(from, quadSize), fmt.Sprint("F", v))
	}
}

// address returns an operand for moving size bytes. It may have an offset or an index,
// but not both. An index can be scaled only by the size, and Go has none for vectors.
func (t *translator) address(m operand.Mem, size int) string {
	switch m.Base {
	case reg.FramePointer, reg.StaticBase:
		return m.Asm()
	case reg.StackPointer:
		if m.Index != nil {
			t.fail("it indexes the stack")
		}
		return fmt.Sprintf("%d(RSP)", localsOffset+m.Disp)
	}
	base, offset := integer(m.Base), operand.Mem{Symbol: m.Symbol, Disp: m.Disp}.Asm()
	if m.Index != nil {
		if offset == "" && size < quadSize && (m.Scale == 1 || int(m.Scale) == size) {
			return fmt.Sprintf("(%s)(%s)", base, scaledIndex(m))
		}
		sum := t.spareInteger()
		t.emit("ADD", scaledIndex(m), base, sum)
		base = sum
	}
	return offset + "(" + base + ")"
}

func scaledIndex(m operand.Mem) string {
	if m.Scale == 1 {
		return integer(m.Index)
	}
	return fmt.Sprintf("%s<<%d", integer(m.Index), bits.TrailingZeros8(m.Scale))
}

// point sets a register to an address.
func (t *translator) point(m operand.Mem, r string) {
	if m.Index != nil && m == at(m.Base, 0).Idx(m.Index, m.Scale) {
		t.emit("ADD", scaledIndex(m), integer(m.Base), r)
	} else {
		t.emit("MOVD", "$"+t.address(m, quadSize), r)
	}
}

// indirect returns an operand for the instructions that take neither offset nor index.
func (t *translator) indirect(o operand.Op) string {
	m := o.(operand.Mem)
	if m.Base.Kind() == reg.KindGP && m == at(m.Base, 0) {
		return t.address(m, quadSize)
	}
	r := t.spareInteger()
	t.point(m, r)
	return "(" + r + ")"
}
