package h5

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/internal/readat"
	"github.com/lstmrt/lstmrt/internal/wording"
)

// openGroup finds a group by the user's name for it.
func openGroup(f *readat.File, name string) (*hdf5.Object, error) {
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
	return wording.ListFunc(names, ", ", strconv.Quote)
}
