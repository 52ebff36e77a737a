package h5

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
)

type file struct {
	*io.SectionReader
	io.Closer
}

func open(fsys fs.FS, name string) (*file, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a file", name)
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	// A save may have replaced the file since.
	if info, err = f.Stat(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if r, ok := f.(io.ReaderAt); ok {
		return &file{io.NewSectionReader(r, 0, info.Size()), f}, nil
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &file{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), f}, nil
}

// group opens a group by the user's name for it.
func (f *file) group(name string) (*hdf5.Object, error) {
	g, err := hdf5.Open(f, f.Size())
	if err != nil {
		return nil, err
	}
	for step := range strings.SplitSeq(name, "/") {
		next, err := g.Get(step)
		if errors.Is(err, hdf5.ErrNotFound) || err == nil && !next.IsGroup() {
			return nil, fmt.Errorf("there is no group %q; %q holds %s", name, g.Path(), members(g))
		}
		if err != nil {
			return nil, err
		}
		g = next
	}
	return g, nil
}

// members lists the first of a group's members, for a message.
func members(g *hdf5.Object) string {
	names, _ := g.Children()
	if len(names) == 0 {
		return "nothing"
	}
	return list(names, strconv.Quote, ", ")
}

func list(items []string, spell func(string) string, separator string) string {
	const most = 12
	var spelled []string
	for _, item := range items[:min(len(items), most)] {
		spelled = append(spelled, spell(item))
	}
	if len(items) > most {
		spelled = append(spelled, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(spelled, separator)
}
