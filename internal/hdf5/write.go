package hdf5

import (
	"io"
	"maps"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

const (
	superblockSize    = superblockBase + baseToRootEntry + entrySize
	defaultLeafK      = 4
	defaultInternalK  = 16
	minGlobalHeapSize = 4096
)

var (
	// Little-endian, with an implied leading bit and the sign in bit 31.
	float32Type = fields{1<<4 | classFloat, 0x20, 31, 0}.u32(4).u8(floatProperties[floats.Float32]...)
	// A variable-length UTF-8 string, whose elements are bytes.
	stringType = fields{1<<4 | classVariable, 1, 1, 0}.u32(16).u8(1<<4|classInteger, 0, 0, 0).u32(1).u16(0).u16(8)
	// Version 2: allocate late, fill only if a value is set, and the default value.
	defaultFill = fields{2, 2, 2, 1}.u32(0)
)

// Write writes a new file, which h5py can both read and add to.
func Write(w io.Writer, root *Group) error {
	if err := root.validate("/", 0); err != nil {
		return err
	}
	b := builder{end: superblockSize, leafK: defaultLeafK, internalK: defaultInternalK}
	address := b.group(root)
	superblock := fields(signature).zeros(5).u8(8, 8, 0).u16(b.leafK).u16(b.internalK).u32(0).
		u64(0).u64(undefined).u64(b.end).u64(undefined).
		u64(0).u64(address).fillTo(superblockSize)
	if _, err := w.Write(superblock); err != nil {
		return err
	}
	return b.writeTo(w)
}

// A builder lays out new structures one after another, each before whatever points to it.
type builder struct {
	end              uint64
	leafK, internalK int
	pieces           []piece

	heap      piece // the global heap being filled
	heapUsed  int
	heapCount int
}

func (b *builder) add(p piece) uint64 {
	p.address = b.end
	b.pieces = append(b.pieces, p)
	b.end += p.size()
	return p.address
}

func (b *builder) addBytes(f fields) uint64 { return b.add(piece{bytes: f}) }

func (b *builder) writeTo(w io.Writer) error {
	for _, p := range b.pieces {
		if err := p.writeTo(w); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) group(g *Group) uint64 {
	links := map[string]link{}
	for _, name := range sortedKeys(g.groups) {
		links[name] = link{address: b.group(g.groups[name])}
	}
	for _, name := range sortedKeys(g.datasets) {
		links[name] = link{address: b.dataset(g.datasets[name])}
	}
	messages := []message{b.tableMessage(links)}
	for _, name := range sortedKeys(g.attrs) {
		messages = append(messages, b.attribute(name, g.attrs[name]))
	}
	return b.header(messages...)
}

func (b *builder) tableMessage(links map[string]link) message {
	root, heap := b.symbolTable(links)
	return message{kind: msgSymbolTable, data: fields{}.u64(b.addBytes(root)).u64(b.addBytes(heap))}
}

func (b *builder) dataset(a array.Array) uint64 {
	values := piece{address: undefined, floats: a.Floats}
	if values.size() > 0 {
		values.address = b.add(values)
	}
	return b.header(
		message{kind: msgDataspace, data: dataspace(a.Shape)},
		message{kind: msgDatatype, data: float32Type},
		message{kind: msgFillValue, data: defaultFill},
		message{kind: msgLayout, data: fields{layoutVersion, layoutContiguous}.u64(values.address).u64(values.size())})
}

func dataspace(shape []int) fields {
	f := fields{1, byte(len(shape))}.aligned()
	for _, size := range shape {
		f = f.u64(uint64(size))
	}
	return f
}

func (b *builder) attribute(name, value string) message {
	scalar := dataspace(nil)
	heap, index := b.globalString(value)
	return message{kind: msgAttribute, data: fields{1, 0}.u16(len(name) + 1).u16(len(stringType)).u16(len(scalar)).
		text(name).u8(0).aligned().u8(stringType...).aligned().u8(scalar...).
		u32(len(value)).u64(heap).u32(index)}
}

func (b *builder) globalString(s string) (heap uint64, index int) {
	object := fields{}.zeros(8).u64(uint64(len(s))).text(s).aligned()
	needed := len(object) + globalObjectPrefix // with the object that stands for free space
	if b.heapUsed+needed > len(b.heap.bytes) {
		size := max(minGlobalHeapSize, globalHeapPrefixSize+needed)
		b.heap.bytes = fields(globalHeapMagic).u8(1).aligned().u64(uint64(size)).fillTo(size)
		b.heap.address, b.heapUsed, b.heapCount = b.add(b.heap), globalHeapPrefixSize, 0
	}
	b.heapCount++
	le.PutUint16(object, uint16(b.heapCount))
	b.heapUsed += copy(b.heap.bytes[b.heapUsed:], object)
	free := b.heap.bytes[b.heapUsed:]
	le.PutUint64(free[8:], uint64(len(free)))
	return b.heap.address, b.heapCount
}

func (b *builder) header(messages ...message) uint64 {
	var body fields
	for _, m := range messages {
		body = body.u16(m.kind).u16((len(m.data) + 7) &^ 7).zeros(4).u8(m.data...).aligned()
	}
	const version, hardLinks = 1, 1
	return b.addBytes(fields{version, 0}.u16(len(messages)).u32(hardLinks).u32(len(body)).aligned().u8(body...))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
