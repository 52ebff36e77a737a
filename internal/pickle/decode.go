package pickle

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// The limits on one pickle. They bound the memory that a byte of input can claim.
const (
	MaxOpcodes = 1 << 24
	MaxObjects = 1 << 21
)

// ErrTooLarge is the error for a pickle beyond the limits.
var ErrTooLarge = fmt.Errorf("the pickle exceeds the limit of %d opcodes or %d objects", MaxOpcodes, MaxObjects)

// A Decoder reads pickles that follow one another.
type Decoder struct {
	// Resolve, if not nil, gives the value that takes the place of each [PersistentID].
	Resolve func(id any) (any, error)

	input
	stack   []any
	marks   []int // the stack's height at each open mark
	memo    []any
	objects int
}

// NewDecoder returns a decoder for the size bytes that r really holds.
func NewDecoder(r io.Reader, size int64) *Decoder {
	return &Decoder{input: input{r: bufio.NewReader(r), size: size}}
}

// Offset is the number of bytes in the pickles decoded so far.
func (d *Decoder) Offset() int64 { return d.offset }

// Decode reads the next pickle.
func (d *Decoder) Decode() (any, error) {
	d.stack, d.marks, d.memo, d.objects = nil, nil, nil, 0
	for range MaxOpcodes {
		at, op := d.offset, byte(d.uint(1))
		if op == opStop {
			if value := d.pop(); d.err == nil {
				return value, nil
			}
		} else if d.err == nil {
			d.execute(op)
		}
		if d.err != nil {
			return nil, fmt.Errorf("at byte %d of the pickle: %w", at, d.err)
		}
		if d.objects > MaxObjects {
			break
		}
	}
	return nil, ErrTooLarge
}

// widths gives the size of the number or length that follows an opcode.
var widths = [256]int{
	opProto: 1, opFrame: 8, opBinInt1: 1, opBinInt2: 2, opBinInt: 4, opBinFloat: 8, opLong1: 1, opLong4: 4,
	opShortBinString: 1, opBinString: 4, opShortBinUnicode: 1, opBinUnicode: 4, opBinUnicode8: 8,
	opShortBinBytes: 1, opBinBytes: 4, opBinBytes8: 8, opByteArray8: 8,
	opBinGet: 1, opLongBinGet: 4, opBinPut: 1, opLongBinPut: 4,
}

func (d *Decoder) execute(op byte) {
	width := widths[op]
	switch op {
	case opProto, opFrame: // frames only help a reader to buffer
		d.uint(width)
	case opNone:
		d.push(nil)
	case opNewTrue, opNewFalse:
		d.push(op == opNewTrue)
	case opBinInt1, opBinInt2, opBinInt:
		d.push(int64(int32(d.uint(width))))
	case opInt: // Python 2 writes this for an int beyond 32 bits
		n, err := strconv.ParseInt(d.line(), 10, 64)
		d.push(n)
		d.err = errors.Join(d.err, err)
	case opLong1, opLong4:
		d.push(long(d.counted(width)))
	case opBinFloat:
		d.push(math.Float64frombits(bits.ReverseBytes64(d.uint(width))))
	case opShortBinString, opBinString, opShortBinUnicode, opBinUnicode, opBinUnicode8:
		d.push(d.counted(width))
	case opShortBinBytes, opBinBytes, opBinBytes8, opByteArray8:
		d.push(Bytes(d.counted(width)))

	case opMark:
		d.marks = append(d.marks, len(d.stack))
	case opPopMark:
		d.popMark()
	case opPop:
		d.pop()
	case opDup:
		d.push(d.top())
	case opMemoize:
		d.memo = append(d.memo, d.top())
	case opBinPut, opLongBinPut:
		d.put(d.uint(width))
	case opBinGet, opLongBinGet:
		d.get(d.uint(width))

	case opEmptyTuple:
		d.push(Tuple{})
	case opTuple1, opTuple2, opTuple3:
		d.push(Tuple(slices.Clone(d.popN(int(op-opTuple1) + 1))))
	case opTuple, opFrozenSet:
		d.push(Tuple(slices.Clone(d.popMark())))
	case opEmptyDict:
		d.call(Dict, Tuple{})
	case opEmptyList:
		d.call(List, Tuple{})
	case opEmptySet:
		d.call(Set, Tuple{})
	case opAppend:
		d.addItems(d.popN(1))
	case opAppends, opAddItems:
		d.addItems(d.popMark())
	case opSetItem:
		d.addEntries(d.popN(2))
	case opSetItems:
		d.addEntries(d.popMark())

	case opGlobal:
		d.push(Global{d.line(), d.line()})
	case opStackGlobal:
		name, module := expect[string](d, d.pop()), expect[string](d, d.pop())
		d.push(Global{module, name})
	case opNewObjEx:
		d.pop() // the keyword arguments
		fallthrough
	case opReduce, opNewObj:
		args := expect[Tuple](d, d.pop())
		d.call(d.pop(), args)
	case opObj: // an instance of one of Python 2's old-style classes
		if values := d.popMark(); len(values) > 0 {
			d.call(values[0], slices.Clone(values[1:]))
		}
	case opBuild:
		state := d.pop()
		if object, ok := d.top().(*Object); ok {
			object.State = state
		}
	case opBinPersID:
		d.persistent(d.pop())
	default:
		d.fail("the opcode %#02x is not supported", op)
	}
}

func long(bytes string) any {
	if len(bytes) > 8 {
		return Long(bytes)
	}
	var n int64
	for i := range len(bytes) {
		n |= int64(bytes[i]) << (8 * i)
	}
	spare := 64 - 8*len(bytes)
	return n << spare >> spare
}

func expect[T any](d *Decoder, value any) T {
	typed, ok := value.(T)
	if !ok {
		d.fail("found a %T in place of a %T", value, typed)
	}
	return typed
}

func (d *Decoder) push(value any) { d.stack = append(d.stack, value) }

// popN removes n values, which stay valid until the next push.
func (d *Decoder) popN(n int) []any {
	start := len(d.stack) - n
	if start < 0 || len(d.marks) > 0 && start < d.marks[len(d.marks)-1] {
		d.fail("the stack runs out")
		return make([]any, n)
	}
	values := d.stack[start:]
	d.stack = d.stack[:start]
	return values
}

func (d *Decoder) pop() any { return d.popN(1)[0] }

func (d *Decoder) top() any {
	value := d.pop()
	d.push(value)
	return value
}

func (d *Decoder) popMark() []any {
	if len(d.marks) == 0 {
		d.fail("a mark is missing")
		return nil
	}
	start := d.marks[len(d.marks)-1]
	d.marks = d.marks[:len(d.marks)-1]
	return d.popN(len(d.stack) - start)
}

// put expects indexes to count up, as Python's do, so that the memo grows with the input.
func (d *Decoder) put(index uint64) {
	if index > uint64(min(d.offset, MaxOpcodes)) {
		d.fail("the memo index %d is out of order", index)
		return
	}
	for uint64(len(d.memo)) <= index {
		d.memo = append(d.memo, nil)
	}
	d.memo[index] = d.top()
}

func (d *Decoder) get(index uint64) {
	if index >= uint64(len(d.memo)) {
		d.fail("the memo has no entry %d", index)
		return
	}
	d.push(d.memo[index])
}

func (d *Decoder) call(callee any, args Tuple) {
	class, _ := callee.(Global)
	d.objects++
	d.push(&Object{Class: class, Args: args})
}

func (d *Decoder) addItems(items []any) {
	if object := expect[*Object](d, d.top()); d.err == nil {
		object.Items = append(object.Items, items...)
	}
}

func (d *Decoder) addEntries(pairs []any) {
	object := expect[*Object](d, d.top())
	if len(pairs)%2 != 0 {
		d.fail("a key has no value")
	}
	for i := 0; i < len(pairs) && d.err == nil; i += 2 {
		object.Entries = append(object.Entries, Entry{pairs[i], pairs[i+1]})
	}
}

func (d *Decoder) persistent(id any) {
	var value any = PersistentID{id}
	if d.Resolve != nil && d.err == nil {
		d.objects++
		value, d.err = d.Resolve(id)
	}
	d.push(value)
}
