// Package pickle reads Python's pickle protocols 2 to 5 as plain data, and writes
// protocol 2. It never runs what a pickle asks for: a call becomes an [Object].
//
// A value is nil, a bool, an int64, a float64, a string, [Bytes], a [Long], a
// [Tuple], a [Global] or an [*Object]. Values may be shared, and may form cycles.
package pickle

// Bytes is a bytes or bytearray value. A Python 2 str becomes a string.
type Bytes string

// A Long is an integer beyond 64 bits, as little-endian bytes in two's complement.
type Long string

// A Tuple is a Python tuple.
type Tuple []any

// A Global names a class or a function.
type Global struct{ Module, Name string }

// The classes of the objects that have opcodes of their own.
var (
	Dict = Global{"builtins", "dict"}
	List = Global{"builtins", "list"}
	Set  = Global{"builtins", "set"}
)

// An Object records a call that was not made, and what was then put into its result.
type Object struct {
	Class Global // zero if what was called is itself the result of a call
	Args  Tuple
	// State is what __setstate__ would get: for most classes, a dict of the attributes.
	State any
	// Items holds a list's or a set's elements, and Entries a mapping's.
	Items   []any
	Entries []Entry
}

// An Entry is a key of a mapping, with its value.
type Entry struct{ Key, Value any }

// A PersistentID stands for an object that is stored outside the pickle.
type PersistentID struct{ ID any }

// The opcodes, as Python's pickletools names them.
const (
	opMark            = '('
	opEmptyTuple      = ')'
	opStop            = '.'
	opPop             = '0'
	opPopMark         = '1'
	opDup             = '2'
	opBinBytes        = 'B'
	opShortBinBytes   = 'C'
	opBinFloat        = 'G'
	opInt             = 'I'
	opBinInt          = 'J'
	opBinInt1         = 'K'
	opBinInt2         = 'M'
	opNone            = 'N'
	opBinPersID       = 'Q'
	opReduce          = 'R'
	opBinString       = 'T'
	opShortBinString  = 'U'
	opBinUnicode      = 'X'
	opEmptyList       = ']'
	opAppend          = 'a'
	opBuild           = 'b'
	opGlobal          = 'c'
	opAppends         = 'e'
	opBinGet          = 'h'
	opLongBinGet      = 'j'
	opBinPut          = 'q'
	opLongBinPut      = 'r'
	opSetItem         = 's'
	opTuple           = 't'
	opSetItems        = 'u'
	opEmptyDict       = '}'
	opObj             = 'o'
	opProto           = 0x80
	opNewObj          = 0x81
	opTuple1          = 0x85
	opTuple2          = 0x86
	opTuple3          = 0x87
	opNewTrue         = 0x88
	opNewFalse        = 0x89
	opLong1           = 0x8a
	opLong4           = 0x8b
	opShortBinUnicode = 0x8c
	opBinUnicode8     = 0x8d
	opBinBytes8       = 0x8e
	opEmptySet        = 0x8f
	opAddItems        = 0x90
	opFrozenSet       = 0x91
	opNewObjEx        = 0x92
	opStackGlobal     = 0x93
	opMemoize         = 0x94
	opFrame           = 0x95
	opByteArray8      = 0x96
)

// Match reports whether head, a file's first bytes, starts a pickle of protocol 2 to 5.
func Match(head []byte) bool {
	return len(head) > 2 && head[0] == opProto && head[1] >= 2 && head[1] <= 5
}
