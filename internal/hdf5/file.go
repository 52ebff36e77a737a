// Package hdf5 reads and writes the part of HDF5 that h5py uses by default, as laid
// down in the HDF5 File Format Specification: superblocks 0 and 1, version 1 object
// headers, and version 1 B-trees. Reading is lazy, so a feature outside that part is
// an error only for the object that uses it. Nothing here is safe for concurrent use.
package hdf5

import (
	"errors"
	"fmt"
	"io"
)

const signature = "\x89HDF\r\n\x1a\n"

// Limits on a file, far above what real ones need.
const (
	maxDepth     = 64      // of nested groups
	maxObjects   = 1 << 18 // met by one walk
	maxSoftLinks = 16      // followed for one path, as in the HDF5 library

	// All values read from a file may fill freeExpansion bytes plus maxExpansion times its size.
	freeExpansion = 256 << 20
	maxExpansion  = 16

	// A sound file's structures do not overlap, and each is read about once.
	maxRereading = 4
)

// Offsets in a superblock: of the base address in version 0, and of later fields from that.
const (
	superblockBase  = 24
	baseToEnd       = 16
	baseToRootEntry = 32
)

// ErrNotFound is wrapped by the error for a path or attribute that does not exist.
var ErrNotFound = errors.New("is not in the HDF5 file")

func damaged(format string, args ...any) error {
	return fmt.Errorf("the HDF5 file is cut short or damaged: %s; copy or download it again", fmt.Sprintf(format, args...))
}

func unsupported(feature, remedy string) error {
	return fmt.Errorf("unsupported HDF5 feature: %s; %s", feature, remedy)
}

const resave = "write the file again with h5py's default settings"

type file struct {
	r          io.ReaderAt
	start      int64  // of the superblock, from which addresses count
	end        uint64 // the first address past the data
	storedBase uint64 // what the superblock says start is; a user block may have been added since
	baseField  uint64 // the address of storedBase
	leafK      int    // a symbol node holds up to twice this many entries
	internalK  int    // a group's B-tree node has up to twice this many children
	root       uint64

	structureLeft, valuesLeft uint64 // bytes

	headers map[uint64]*header
	heaps   map[uint64]map[int]string
}

// Match reports whether the data is an HDF5 file, of any version.
func Match(r io.ReaderAt, size int64) bool {
	_, found := findSuperblock(r, size)
	return found
}

// findSuperblock looks at 0, 512, 1024, 2048 and so on, to pass over a user block.
func findSuperblock(r io.ReaderAt, size int64) (int64, bool) {
	var got [len(signature)]byte
	for at := int64(0); at >= 0 && at < size; at = max(512, 2*at) {
		if n, _ := r.ReadAt(got[:], at); string(got[:n]) == signature {
			return at, true
		}
	}
	return 0, false
}

// Open returns a file's root group. The objects that it leads to go on reading from r.
func Open(r io.ReaderAt, size int64) (*Object, error) {
	start, found := findSuperblock(r, size)
	if !found {
		return nil, errors.New("not an HDF5 file")
	}
	f := &file{
		r: r, start: start, end: uint64(size - start),
		structureLeft: maxRereading * uint64(size),
		valuesLeft:    freeExpansion + maxExpansion*uint64(size),
		headers:       map[uint64]*header{},
		heaps:         map[uint64]map[int]string{},
	}
	if err := f.readSuperblock(); err != nil {
		return nil, err
	}
	root, err := f.object("/", f.root)
	if err == nil && !root.IsGroup() {
		return nil, damaged("its root is not a group")
	}
	return root, err
}

func (f *file) readSuperblock() error {
	c, err := f.structure("the superblock", 0, superblockBase, signature)
	if err != nil {
		return err
	}
	version := c.u8()
	if version > 1 {
		return unsupported(fmt.Sprintf(`superblock version %d, as from libver="latest"`, version), resave)
	}
	c.skip(4)
	if offsets, lengths := c.u8(), c.u8(); offsets != 8 || lengths != 8 {
		return unsupported(fmt.Sprintf("%d-byte addresses and %d-byte lengths", offsets, lengths), resave)
	}
	c.skip(1)
	f.leafK, f.internalK = c.u16(), c.u16()
	if f.leafK == 0 || f.internalK == 0 {
		return damaged("its B-trees have no room")
	}

	f.baseField = superblockBase + 4*uint64(version)
	if c, err = f.structure("the superblock", f.baseField, baseToRootEntry+entrySize, ""); err != nil {
		return err
	}
	f.storedBase = c.u64()
	c.skip(8)
	end := c.u64() - f.storedBase
	if driver := c.u64(); driver != undefined {
		return unsupported("a driver that spreads it over several files", resave)
	}
	if end > f.end {
		return damaged("it has %d of its %d bytes", f.end, end)
	}
	c.skip(8)
	f.end, f.root = end, c.u64()
	return nil
}

func (f *file) check(what string, address, size uint64) error {
	if address > f.end || size > f.end-address {
		return damaged("%s (%d bytes at %d) lies past the end, %d", what, size, address, f.end)
	}
	return nil
}

// readInto takes a range that has been checked.
func (f *file) readInto(data []byte, address uint64) error {
	if n, err := f.r.ReadAt(data, f.start+int64(address)); n < len(data) {
		return fmt.Errorf("cannot read the HDF5 file at byte %d: %w", address, err)
	}
	return nil
}

func (f *file) read(what string, address, size uint64) ([]byte, error) {
	if err := f.check(what, address, size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	return data, f.readInto(data, address)
}

// structure reads a piece of the file's own bookkeeping, and steps over its magic.
func (f *file) structure(what string, address, size uint64, magic string) (*cursor, error) {
	data, err := f.read(what, address, size)
	if err != nil {
		return nil, err
	}
	c := &cursor{data: data}
	if string(c.bytes(len(magic))) != magic {
		return nil, damaged("%s is missing at %d", what, address)
	}
	return c, f.spendOnStructure(size)
}

func (f *file) spendOnStructure(size uint64) error {
	if size > f.structureLeft {
		return damaged("its structures overlap or form a loop")
	}
	f.structureLeft -= size
	return nil
}

func (f *file) spendOnValues(size uint64) error {
	if size > f.valuesLeft {
		return fmt.Errorf("the HDF5 file expands past the limit of %d MiB plus %d times its size; save it without compression",
			freeExpansion>>20, maxExpansion)
	}
	f.valuesLeft -= size
	return nil
}
