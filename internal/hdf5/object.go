package hdf5

import (
	"fmt"
	"slices"
	"strings"
)

// An Object is a group, a dataset or a named type.
type Object struct {
	file   *file
	header *header
	path   string
}

func (f *file) object(path string, address uint64) (*Object, error) {
	h, err := f.header(address)
	if err != nil {
		return nil, at(path, err)
	}
	return &Object{f, h, path}, f.spendOnValues(uint64(len(path)))
}

// at says where an error was met.
func at(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q: %w", path, err)
}

func validName(name string) bool {
	return name != "" && name != "." && !strings.ContainsAny(name, "/\x00")
}

// split drops what HDF5 ignores in a path. ".." is an ordinary name.
func split(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
}

// Clean gives a path as [Object.Walk] would: with no empty name, no "." and no "/" at either end.
func Clean(path string) string { return strings.Join(split(path), "/") }

func join(path, name string) string { return strings.TrimSuffix(path, "/") + "/" + name }

// Path is the way by which the object was reached, starting with "/".
func (o *Object) Path() string { return o.path }

// IsGroup reports whether the object has [Object.Children].
func (o *Object) IsGroup() bool {
	return o.header.find(msgSymbolTable) != nil || o.header.find(msgLinkInfo) != nil
}

// IsDataset reports whether the object has [Object.Data].
func (o *Object) IsDataset() bool { return o.header.find(msgLayout) != nil }

func (o *Object) links() (map[string]link, error) {
	if o.header.links == nil && !o.IsGroup() {
		return nil, fmt.Errorf("%q is not a group", o.path)
	}
	links, err := o.file.links(o.header)
	return links, at(o.path, err)
}

// Children returns the names of a group's members, sorted.
func (o *Object) Children() ([]string, error) {
	links, err := o.links()
	return sortedKeys(links), err
}

// Get returns the object at a path below a group, following soft links.
// The error wraps [ErrNotFound] if there is none.
func (o *Object) Get(path string) (*Object, error) {
	return o.resolve(path, new(int))
}

func (o *Object) resolve(path string, softLinks *int) (found *Object, err error) {
	names := split(path)
	if len(names) > maxDepth {
		return nil, tooDeep(o.path)
	}
	for _, name := range names {
		if o, err = o.child(name, softLinks); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func tooDeep(path string) error {
	return fmt.Errorf("%q: groups nest deeper than the limit of %d", path, maxDepth)
}

func (o *Object) child(name string, softLinks *int) (*Object, error) {
	links, err := o.links()
	if err != nil {
		return nil, err
	}
	path := join(o.path, name)
	switch l, found := links[name]; {
	case !found:
		return nil, fmt.Errorf("%q %w", path, ErrNotFound)
	case l.kind == hardLink:
		return o.file.object(path, l.address)
	case l.kind == softLink:
		return o.follow(path, l.target, softLinks)
	}
	return nil, at(path, unsupported("an external link", "open the file that it points to, or copy the data into this one"))
}

func (o *Object) follow(path, target string, softLinks *int) (*Object, error) {
	if *softLinks++; *softLinks > maxSoftLinks {
		return nil, fmt.Errorf("%q: soft links form a loop, or a chain of over %d", path, maxSoftLinks)
	}
	if err := o.file.spendOnValues(uint64(len(target))); err != nil {
		return nil, err
	}
	if strings.HasPrefix(target, "/") {
		o = &Object{o.file, o.file.headers[o.file.root], "/"}
	}
	found, err := o.resolve(target, softLinks)
	if err != nil {
		return nil, err
	}
	return &Object{o.file, found.header, path}, nil
}

// Walk calls visit on every object below a group, parents first and in order of name,
// with its path from that group. For an object that cannot be opened or listed, visit
// gets the reason instead. A link back to a parent is passed over. An error from visit ends the walk.
func (o *Object) Walk(visit func(path string, o *Object, err error) error) error {
	names, err := o.Children()
	if err != nil {
		return err
	}
	w := walker{visit: visit}
	return w.walk(o, "", names, nil)
}

type walker struct {
	visit func(string, *Object, error) error
	count int
}

func (w *walker) walk(group *Object, prefix string, names []string, parents []*header) error {
	if len(parents) == maxDepth && len(names) > 0 {
		return tooDeep(group.path)
	}
	parents = append(parents, group.header)
	for _, name := range names {
		if w.count++; w.count > maxObjects {
			return fmt.Errorf("the HDF5 file holds more than the limit of %d objects; copy the weights to a file of their own", maxObjects)
		}
		var below []string
		child, err := group.child(name, new(int))
		if err == nil && child.IsGroup() {
			if slices.Contains(parents, child.header) {
				continue
			}
			below, err = child.Children()
		}
		if err != nil {
			child = nil
		}
		if err := w.visit(prefix+name, child, err); err != nil {
			return err
		}
		if len(below) > 0 {
			if err := w.walk(child, prefix+name+"/", below, parents); err != nil {
				return err
			}
		}
	}
	return nil
}
