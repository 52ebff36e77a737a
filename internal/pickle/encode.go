package pickle

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// Encode returns a pickle of protocol 2, in the opcodes that PyTorch's restricted
// loader knows. It takes bools, int64s, strings, tuples, globals, persistent IDs, and
// objects with arguments and entries, none of which may contain itself.
func Encode(value any) ([]byte, error) {
	e := encoder{out: []byte{opProto, 2}}
	e.values(opStop, value)
	return e.out, e.err
}

type encoder struct {
	out []byte
	err error
}

// values writes the operands of an opcode, and then the opcode.
func (e *encoder) values(op byte, values ...any) {
	for _, value := range values {
		e.value(value)
	}
	e.out = append(e.out, op)
}

func (e *encoder) value(value any) {
	le := binary.LittleEndian
	switch v := value.(type) {
	case bool:
		e.values(map[bool]byte{true: opNewTrue, false: opNewFalse}[v])
	case int64:
		e.out = le.AppendUint64(append(e.out, opLong1, 8), uint64(v))
	case string:
		if !utf8.ValidString(v) {
			e.err = fmt.Errorf("%q is not UTF-8", v)
		}
		e.out = append(le.AppendUint32(append(e.out, opBinUnicode), uint32(len(v))), v...)
	case Global:
		e.out = fmt.Appendf(e.out, "%c%s\n%s\n", opGlobal, v.Module, v.Name)
	case Tuple:
		e.values(opMark)
		e.values(opTuple, v...)
	case PersistentID:
		e.values(opBinPersID, v.ID)
	case *Object:
		e.values(opReduce, v.Class, v.Args)
		for _, entry := range v.Entries {
			e.values(opSetItem, entry.Key, entry.Value)
		}
	default:
		e.err = fmt.Errorf("cannot pickle a %T", value)
	}
}
