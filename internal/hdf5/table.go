package hdf5

import "slices"

// noFreeBlock ends a local heap's free list. The HDF5 library rejects the
// undefined address that the specification names.
const noFreeBlock = 1

// A branch is a child of a B-tree node, with the heap offset of the last name under it.
type branch struct{ address, lastName uint64 }

// symbolTable lays out a group's links. It returns the B-tree's root and the heap's
// prefix for the caller to place, as they are all that the rest of the file points to.
// Nodes take their full size, because the HDF5 library fills them in place.
func (b *builder) symbolTable(links map[string]link) (root, heapPrefix fields) {
	heap := fields{}.zeros(8) // the empty name, which is the first key
	intern := func(s string) uint64 {
		offset := len(heap)
		heap = heap.text(s).u8(0).aligned()
		return uint64(offset)
	}
	var branches []branch
	for names := range slices.Chunk(sortedKeys(links), 2*b.leafK) {
		node := fields(symbolNodeMagic).u8(1, 0).u16(len(names))
		var last uint64
		for _, name := range names {
			last = intern(name)
			if l := links[name]; l.kind == softLink {
				node = node.u64(last).u64(undefined).u32(cachedSoftLink).zeros(4).u64(intern(l.target)).zeros(8)
			} else {
				node = node.u64(last).u64(l.address).zeros(entrySize - 16)
			}
		}
		branches = append(branches, branch{b.addBytes(node.fillTo(symbolNodePrefixSize + 2*b.leafK*entrySize)), last})
	}
	level := 0
	for ; len(branches) > 2*b.internalK; level++ {
		branches = b.treeLevel(level, branches)
	}
	return b.treeNode(level, undefined, undefined, 0, branches),
		fields(localHeapMagic).aligned().u64(uint64(len(heap))).u64(noFreeBlock).u64(b.addBytes(heap))
}

func (b *builder) treeLevel(level int, branches []branch) (above []branch) {
	left := branch{address: undefined}
	for len(branches) > 0 {
		n, right := len(branches), undefined
		if n > 2*b.internalK {
			n, right = 2*b.internalK, b.end+uint64(b.treeNodeSize())
		}
		node := b.treeNode(level, left.address, right, left.lastName, branches[:n])
		left = branch{b.addBytes(node), branches[n-1].lastName}
		above, branches = append(above, left), branches[n:]
	}
	return above
}

func (b *builder) treeNode(level int, left, right, firstKey uint64, branches []branch) fields {
	node := fields(treeMagic).u8(byte(groupTree), byte(level)).u16(len(branches)).u64(left).u64(right).u64(firstKey)
	for _, child := range branches {
		node = node.u64(child.address).u64(child.lastName)
	}
	return node.fillTo(b.treeNodeSize())
}

func (b *builder) treeNodeSize() int { return treePrefixSize + 8 + 2*b.internalK*16 }
