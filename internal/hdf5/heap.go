package hdf5

const (
	localHeapMagic       = "HEAP"
	localHeapPrefixSize  = 32
	globalHeapMagic      = "GCOL"
	globalHeapPrefixSize = 16
	globalObjectPrefix   = 16
)

// localHeap returns the text in which a group keeps its names.
func (f *file) localHeap(address uint64) (string, error) {
	c, err := f.structure("a local heap", address, localHeapPrefixSize, localHeapMagic)
	if err != nil {
		return "", err
	}
	c.skip(4)
	size, _, data := c.u64(), c.u64(), c.u64()
	if c, err = f.structure("a local heap", data, size, ""); err != nil {
		return "", err
	}
	return string(c.data), nil
}

func (f *file) localString(heap string, offset uint64) (string, error) {
	if offset >= uint64(len(heap)) {
		return "", damaged("a name lies outside its heap")
	}
	s := beforeNull(heap[offset:])
	return s, f.spendOnStructure(uint64(len(s)))
}

// globalHeap returns a collection's objects by index.
func (f *file) globalHeap(address uint64) (map[int]string, error) {
	if objects := f.heaps[address]; objects != nil {
		return objects, nil
	}
	c, err := f.structure("a global heap", address, globalHeapPrefixSize, globalHeapMagic)
	if err != nil {
		return nil, err
	}
	c.skip(4)
	if c, err = f.structure("a global heap", address+globalHeapPrefixSize, c.u64()-globalHeapPrefixSize, ""); err != nil {
		return nil, err
	}
	objects := map[int]string{}
	for len(c.data) >= globalObjectPrefix {
		index := c.u16()
		if index == 0 { // the free space, which comes last
			break
		}
		c.skip(6)
		objects[index] = string(c.padded(toInt(c.u64())))
	}
	if err := c.err("a global heap"); err != nil {
		return nil, err
	}
	f.heaps[address] = objects
	return objects, nil
}

// globalString follows one element of a variable-length string type.
func (f *file) globalString(c *cursor) (string, error) {
	length, address, index := c.u32(), c.u64(), c.u32()
	if length == 0 {
		return "", c.err("a string")
	}
	objects, err := f.globalHeap(address)
	if err != nil {
		return "", err
	}
	s := objects[toInt(index)]
	if uint64(len(s)) != length {
		return "", damaged("a string of %d bytes is missing from the global heap at %d", length, address)
	}
	return s, f.spendOnValues(length)
}
