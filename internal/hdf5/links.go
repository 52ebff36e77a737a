package hdf5

const (
	symbolNodeMagic      = "SNOD"
	symbolNodePrefixSize = 8
	entrySize            = 40
	cachedSoftLink       = 2 // an entry's cache type
)

// The types of link.
const (
	hardLink = 0
	softLink = 1
)

// A link is what a name in a group stands for.
type link struct {
	kind    int
	address uint64 // of a hard link's object
	target  string // a soft link's path
}

func (f *file) links(h *header) (map[string]link, error) {
	if h.links != nil {
		return h.links, nil
	}
	links := map[string]link{}
	add := func(name string, l link) error {
		if _, twice := links[name]; twice || !validName(name) {
			return damaged("a group has the impossible or repeated name %q", name)
		}
		links[name] = l
		return nil
	}
	var err error
	if table := h.find(msgSymbolTable); table != nil {
		err = f.readSymbolTable(table.cursor(), add)
	} else {
		err = readLinkMessages(h, add)
	}
	if err != nil {
		return nil, err
	}
	h.links = links
	return links, nil
}

func (f *file) readSymbolTable(c *cursor, add func(string, link) error) error {
	root := c.u64()
	heap, err := f.localHeap(c.u64())
	if err != nil {
		return err
	}
	visit := func(_ *cursor, node uint64) error { return f.readSymbolNode(node, heap, add) }
	return tree{f, groupTree, 8, visit}.walk(root, anyLevel)
}

func (f *file) readSymbolNode(address uint64, heap string, add func(string, link) error) error {
	c, err := f.structure("a symbol node", address, symbolNodePrefixSize, symbolNodeMagic)
	if err != nil {
		return err
	}
	c.skip(2)
	if c, err = f.structure("a symbol node", address+symbolNodePrefixSize, uint64(c.u16()*entrySize), ""); err != nil {
		return err
	}
	for len(c.data) > 0 {
		entry := cursor{data: c.bytes(entrySize)}
		name, err := f.localString(heap, entry.u64())
		if err != nil {
			return err
		}
		l := link{address: entry.u64()}
		if entry.u32() == cachedSoftLink {
			entry.skip(4)
			l.kind = softLink
			if l.target, err = f.localString(heap, entry.u32()); err != nil {
				return err
			}
		}
		if err := add(name, l); err != nil {
			return err
		}
	}
	return nil
}

// readLinkMessages reads the form that h5py changes a group to, even with default
// settings, once it holds an external link or a name outside ASCII.
func readLinkMessages(h *header, add func(string, link) error) error {
	const tracksOrder = 1
	info := h.find(msgLinkInfo).cursor()
	info.skip(1)
	if info.u8()&tracksOrder != 0 {
		info.skip(8)
	}
	if fractalHeap := info.u64(); fractalHeap != undefined {
		return unsupported("dense link storage, as in a group of over 8 members with an external link or a name outside ASCII",
			"write the file again with ASCII names and no external links")
	}
	for _, m := range h.messages {
		if m.kind != msgLink {
			continue
		}
		c := m.cursor()
		name, l := parseLink(c)
		if err := c.err("a link"); err != nil {
			return err
		}
		if err := add(name, l); err != nil {
			return err
		}
	}
	return nil
}

func parseLink(c *cursor) (name string, l link) {
	const lengthSize, hasOrder, hasType, hasCharset = 3, 4, 8, 16
	c.skip(1)
	flags := c.u8()
	if flags&hasType != 0 {
		l.kind = c.u8()
	}
	if flags&hasOrder != 0 {
		c.skip(8)
	}
	if flags&hasCharset != 0 {
		c.skip(1)
	}
	name = string(c.bytes(toInt(c.uint(1 << (flags & lengthSize)))))
	if l.kind == hardLink {
		l.address = c.u64()
	} else {
		l.target = string(c.bytes(c.u16()))
	}
	return name, l
}
