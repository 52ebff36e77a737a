package hdf5

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
)

// Merge writes a copy of a file with a tree laid over its root: groups are added or
// added to, and datasets added or replaced. All else keeps its bytes and its address,
// so even what this package cannot read survives. Where something would be lost,
// Merge refuses before it writes.
func Merge(w io.Writer, r io.ReaderAt, size int64, tree *Group) error {
	if err := tree.validate("/", 0); err != nil {
		return err
	}
	root, err := Open(r, size)
	if err != nil {
		return err
	}
	f := root.file
	if tree.Replace {
		if _, err := io.CopyN(w, io.NewSectionReader(r, 0, size), f.start); err != nil { // the user block
			return err
		}
		return Write(w, tree)
	}
	m := merger{
		builder: builder{end: uint64(size - f.start), leafK: f.leafK, internalK: f.internalK},
		file:    f, merged: map[*header]bool{},
	}
	if err := m.merge(root, tree); err != nil {
		return err
	}
	m.patch(f.baseField+baseToEnd, fields{}.u64(f.storedBase+m.end))
	if err := m.copyPatched(w, size); err != nil {
		return err
	}
	return m.writeTo(w)
}

// A merger appends with its builder, and patches the old bytes to point to the new.
type merger struct {
	builder
	file    *file
	patches []piece
	merged  map[*header]bool
}

func (m *merger) patch(address uint64, f fields) {
	m.patches = append(m.patches, piece{address: address, bytes: f})
}

func (m *merger) merge(old *Object, g *Group) error {
	links, err := old.links()
	if err != nil {
		return err
	}
	if m.merged[old.header] {
		return fmt.Errorf("%q is a second name for another group that is being written", old.path)
	}
	m.merged[old.header] = true
	if len(g.attrs) > 0 {
		return fmt.Errorf("%q exists, so its attributes cannot be set", old.path)
	}
	updated := maps.Clone(links)
	for _, name := range sortedKeys(g.groups) {
		if _, exists := links[name]; !exists || g.groups[name].Replace {
			updated[name] = link{address: m.group(g.groups[name])}
			continue
		}
		child, err := old.Get(name)
		if err != nil {
			return err
		}
		if err := m.merge(child, g.groups[name]); err != nil {
			return err
		}
	}
	for _, name := range sortedKeys(g.datasets) {
		if _, exists := links[name]; !exists {
			updated[name] = link{address: m.dataset(g.datasets[name])}
		} else if updated[name], err = m.replace(old, name, g.datasets[name]); err != nil {
			return err
		}
	}
	if maps.Equal(updated, links) {
		return nil
	}
	return m.relink(old, updated)
}

// replace overwrites the values where they lie if it can, so that saving again and again does not grow the file.
func (m *merger) replace(parent *Object, name string, a array.Array) (link, error) {
	l := parent.header.links[name]
	old, err := parent.Get(name)
	if err != nil {
		return l, err
	}
	if l.kind != hardLink || !old.IsDataset() {
		return l, fmt.Errorf("%q exists and is not a dataset, so it would be lost", old.path)
	}
	if address, ok := old.roomFor(a); ok {
		m.patches = append(m.patches, piece{address: address, floats: a.Floats})
		return l, nil
	}
	if old.header.find(msgAttribute) != nil {
		return l, fmt.Errorf("%q has attributes, which would be lost, as it differs in shape, type or storage from what replaces it", old.path)
	}
	return link{address: m.dataset(a)}, nil
}

// roomFor finds the values of a dataset that is stored as a would be, and under one name only.
func (o *Object) roomFor(a array.Array) (address uint64, ok bool) {
	d, err := o.Data()
	if err != nil || o.header.names != 1 ||
		d.datatype.float != floats.Float32 || d.datatype.bigEndian || !slices.Equal(d.Shape, a.Shape) {
		return 0, false
	}
	_, err = d.storage()
	layout := o.header.find(msgLayout).cursor()
	layout.skip(1)
	class := layout.u8()
	return layout.u64(), err == nil && class == layoutContiguous
}

// relink gives a group a new symbol table. Its root and heap prefix stay where they
// were, because the group's parents may hold copies of those two addresses.
func (m *merger) relink(old *Object, links map[string]link) error {
	table := old.header.find(msgSymbolTable)
	if table == nil {
		return fmt.Errorf("%q holds an external link or a name outside ASCII, and only the HDF5 library can add to such a group", old.path)
	}
	root, heapPrefix := m.symbolTable(links)
	c := table.cursor()
	m.patch(c.u64(), root)
	m.patch(c.u64(), heapPrefix)
	return nil
}

func (m *merger) copyPatched(w io.Writer, size int64) error {
	slices.SortFunc(m.patches, func(a, b piece) int { return cmp.Compare(a.address, b.address) })
	var free uint64
	for _, p := range m.patches {
		if p.address < free || m.file.check("", p.address, p.size()) != nil {
			return damaged("its structures overlap at %d", p.address)
		}
		free = p.address + p.size()
	}
	var done int64
	copyUpTo := func(end int64) error {
		_, err := io.CopyN(w, io.NewSectionReader(m.file.r, done, end-done), end-done)
		return err
	}
	for _, p := range m.patches {
		start := m.file.start + int64(p.address)
		if err := copyUpTo(start); err != nil {
			return err
		}
		if err := p.writeTo(w); err != nil {
			return err
		}
		done = start + int64(p.size())
	}
	return copyUpTo(size)
}
