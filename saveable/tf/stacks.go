package tf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The directions, as indexes into a layer's cells.
const (
	forward = iota
	backward
)

var (
	layerNumber    = regexp.MustCompile(`^(?:cell_|Cell|Layer)(\d{1,9})$`)
	directionWords = regexp.MustCompile(`(?i)fw|bw|forward|backward`)
	directions     = map[string]int{"fw": forward, "FW": forward, "bw": backward, "BW": backward}
)

// A place is where a cell's scope says that it lies in a stack.
type place struct {
	stack        string // equal for all cells of one stack
	layerScope   string // the innermost scope that is a layer or a direction, or ""
	outer, inner []int  // the layer's numbers, outside and inside the direction
	directed     bool
	direction    int
}

func placeOf(scope string) place {
	p := place{stack: parent(scope)}
	names := strings.Split(parent(scope), "/")
	pattern := slices.Clone(names)
	isDirection := func(name string) bool { _, ok := directions[name]; return ok }
	for i, name := range names {
		number := layerNumber.FindStringSubmatch(name)
		switch {
		case isDirection(name) && !p.directed:
			p.directed, p.direction, pattern[i] = true, directions[name], "<direction>"
		case number == nil:
			continue
		// Users name scopes cell_0 too. TensorFlow's own are in a MultiRNNCell or around two directions.
		case i > 0 && class(names[i-1]) == "multirnncell" || slices.ContainsFunc(names[i+1:min(i+3, len(names))], isDirection):
			n, _ := strconv.Atoi(number[1])
			if pattern[i] = "<layer>"; p.directed {
				p.inner = append(p.inner, n)
			} else {
				p.outer = append(p.outer, n)
			}
		default:
			continue
		}
		p.stack, p.layerScope = strings.Join(pattern[:i+1], "/"), strings.Join(names[:i+1], "/")
	}
	return p
}

func compareLayers(a, b place) int {
	return cmp.Or(slices.Compare(a.outer, b.outer), slices.Compare(a.inner, b.inner))
}

func compareCells(a, b *cell) int {
	return cmp.Or(compareLayers(a.place, b.place), cmp.Compare(a.place.direction, b.place.direction))
}

// A stack is the cells of one recurrent network, by layer and then direction.
type stack []*cell

// stacksOf groups cells by their scopes. Cells that would share a place are told
// apart by their own names.
func stacksOf(cells []*cell) []stack {
	return split(cells,
		func(c *cell) string { return c.place.stack },
		func(c *cell) string { return directionWords.ReplaceAllString(base(c.scope), "") },
		func(c *cell) string { return c.scope })
}

func split(cells []*cell, keys ...func(*cell) string) []stack {
	var order []string
	groups := map[string]stack{}
	for _, c := range cells {
		key := keys[0](c)
		if groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], c)
	}
	var stacks []stack
	for _, key := range order {
		s := groups[key]
		slices.SortStableFunc(s, compareCells)
		distinct := slices.CompactFunc(slices.Clone(s), func(a, b *cell) bool { return compareCells(a, b) == 0 })
		if len(distinct) < len(s) && len(keys) > 1 {
			stacks = append(stacks, split(s, keys[1:]...)...)
		} else {
			stacks = append(stacks, s)
		}
	}
	return stacks
}

// scopes lists the scopes that could name the stack, the most usual first: the
// one given to dynamic_rnn and its like, then those within it that hold all the cells.
func (s stack) scopes() []string {
	common := s[0].scope
	for _, c := range s {
		for !within(c.scope, common) {
			common = parent(common)
		}
	}
	outer, _, _ := strings.Cut(s[0].place.stack, "<")
	if outer = strings.TrimSuffix(outer, "/"); class(outer) == "multirnncell" {
		outer = parent(outer)
	}
	var scopes []string
	for at := common; at != "" && within(at, outer); at = parent(at) {
		scopes = append(scopes, at)
	}
	slices.Reverse(scopes)
	return scopes
}

// A layer is the cells of one layer that runs, forward first.
type layer struct {
	cells    []*cell
	separate bool
}

// layersByName arranges the cells as their scopes say. A whole stack starts at layer 0.
func (s stack) layersByName(whole bool) ([]layer, error) {
	var layers []layer
	for i, c := range s {
		if i > 0 && compareLayers(s[i-1].place, c.place) == 0 {
			top := &layers[len(layers)-1]
			top.cells = append(top.cells, c)
			continue
		}
		if n := c.place.number(); n > 0 && (i == 0 && whole || i > 0 && s[i-1].place.number() != n-1) {
			return nil, fmt.Errorf("the layer below %q has no variables of its own, and no .meta shows what it is; put the .meta beside the checkpoint", c.scope)
		}
		layers = append(layers, layer{[]*cell{c}, i > 0 && c.place.directed && slices.Equal(s[i-1].place.outer, c.place.outer)})
	}
	for i, l := range layers {
		c := l.cells[0]
		if len(l.cells) == 1 && c.place.directed && (whole || len(layers[0].cells) == 2) {
			return nil, fmt.Errorf("%q has no variables for its other direction, and no .meta shows whether one cell served both; put the .meta beside the checkpoint", c.scope)
		}
		layers[i].separate = l.separate && len(l.cells) == 2
	}
	return layers, nil
}

// number is the layer's innermost number.
func (p place) number() int {
	numbers := slices.Concat([]int{0}, p.outer, p.inner)
	return numbers[len(numbers)-1]
}
