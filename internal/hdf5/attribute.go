package hdf5

import "fmt"

type attribute struct {
	name                        string
	sharedType, sharedSpace     bool
	datatype, dataspace, values []byte
}

func parseAttribute(m message) (attribute, error) {
	c := m.cursor()
	version, flags := c.u8(), c.u8()
	nameSize, typeSize, spaceSize := c.u16(), c.u16(), c.u16()
	take := c.bytes
	switch version {
	case 1:
		take, flags = c.padded, 0
	case 2:
	case 3:
		c.skip(1) // the name's character set
	default:
		return attribute{}, damaged("an attribute has version %d", version)
	}
	a := attribute{sharedType: flags&1 != 0, sharedSpace: flags&2 != 0}
	a.name = beforeNull(string(take(nameSize)))
	a.datatype, a.dataspace = take(typeSize), take(spaceSize)
	a.values = c.data
	return a, c.err("an attribute")
}

func (h *header) readAttributes() (map[string]attribute, error) {
	if h.attributes != nil {
		return h.attributes, nil
	}
	attributes := map[string]attribute{}
	for _, m := range h.messages {
		if m.kind == msgAttribute {
			a, err := parseAttribute(m)
			if err != nil {
				return nil, err
			}
			attributes[a.name] = a
		}
	}
	h.attributes = attributes
	return attributes, nil
}

// AttrNames returns the names of the object's attributes, sorted.
func (o *Object) AttrNames() ([]string, error) {
	attributes, err := o.header.readAttributes()
	return sortedKeys(attributes), at(o.path, err)
}

// HasAttr reports whether the object has an attribute. It also says so when the attributes
// are damaged, which [Object.Attr] then explains.
func (o *Object) HasAttr(name string) bool {
	attributes, err := o.header.readAttributes()
	_, found := attributes[name]
	return found || err != nil
}

// Attr returns an attribute. The error wraps [ErrNotFound] if there is none.
func (o *Object) Attr(name string) (*Data, error) {
	attributes, err := o.header.readAttributes()
	if err != nil {
		return nil, at(o.path, err)
	}
	where := fmt.Sprintf("attribute %q of %q", name, o.path)
	a, found := attributes[name]
	if !found {
		return nil, fmt.Errorf("%s %w", where, ErrNotFound)
	}
	d, err := o.file.attributeData(where, a)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	return d, nil
}

func (f *file) attributeData(where string, a attribute) (*Data, error) {
	datatype, err := f.unshare(msgDatatype, a.datatype, a.sharedType)
	if err != nil {
		return nil, err
	}
	dataspace, err := f.unshare(msgDataspace, a.dataspace, a.sharedSpace)
	if err != nil {
		return nil, err
	}
	d, err := f.newData(where, datatype, dataspace)
	if err != nil {
		return nil, err
	}
	d.storage = func() (storage, error) { return d.inHeader(a.values) }
	return d, nil
}
