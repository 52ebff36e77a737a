package hdf5

const (
	treeMagic      = "TREE"
	treePrefixSize = 24
	anyLevel       = -1
)

// A treeKind is the node type of a version 1 B-tree.
type treeKind int

const (
	groupTree treeKind = iota
	chunkTree
)

// A tree is a walk over a version 1 B-tree, which calls visit on each leaf's key and child.
type tree struct {
	*file
	kind    treeKind
	keySize int
	visit   func(key *cursor, child uint64) error
}

// walk cannot loop, because levels must count down to 0.
func (t tree) walk(address uint64, wantLevel int) error {
	c, err := t.structure("a B-tree node", address, treePrefixSize, treeMagic)
	if err != nil {
		return err
	}
	kind, level, count := treeKind(c.u8()), c.u8(), c.u16()
	if kind != t.kind || (wantLevel != anyLevel && level != wantLevel) {
		return damaged("the B-tree node at %d is out of place", address)
	}
	if c, err = t.structure("a B-tree node", address+treePrefixSize, uint64(count*(t.keySize+8)), ""); err != nil {
		return err
	}
	for range count {
		key, child := &cursor{data: c.bytes(t.keySize)}, c.u64()
		if level > 0 {
			err = t.walk(child, level-1)
		} else {
			err = t.visit(key, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
