package keras

import (
	"cmp"
	"slices"
	"strings"
)

// A legacy file lists the variables of each top layer, which may be a whole model, with
// the trainable ones first. These functions find whose each is.

// forwardFirst undoes the order of a Bidirectional whose forward half is frozen.
func forwardFirst(variables []*variable) (ordered []*variable, bidirectional bool) {
	// Keras 3 puts nothing before the name of a backward_layer that the user gave.
	backward := func(v *variable) int {
		return strings.Count(v.scope, "/backward_") - strings.Count(v.scope, "/forward_")
	}
	ordered = slices.SortedStableFunc(slices.Values(variables), func(a, b *variable) int { return cmp.Compare(backward(a), backward(b)) })
	return ordered, len(ordered) > 0 && backward(ordered[0]) != backward(ordered[len(ordered)-1])
}

// inStackOrder undoes the order of stacked cells of which some are frozen.
func inStackOrder(listed []cellWeights, directions []direction) (cells []cellWeights) {
	for _, d := range directions {
		stack := make([]cellWeights, len(d.cells))
		for _, frozen := range []bool{false, true} {
			for depth, c := range d.cells {
				if c.frozen == frozen {
					stack[depth], listed = listed[0], listed[1:]
				}
			}
		}
		cells = append(cells, stack...)
	}
	return cells
}

func (l *layer) isFrozen() bool { return l.config["trainable"] == false }

// bindGroups gives each top layer the group of its name. Before Keras 2.2.3 a Sequential
// within another has none in the config, and takes the next group that is left.
func bindGroups(tops []*layer, groups []string, byGroup map[string][]*variable) {
	named := map[string]bool{}
	for _, l := range tops {
		named[l.name] = true
	}
	left := slices.DeleteFunc(slices.Clone(groups), func(name string) bool { return named[name] || len(byGroup[name]) == 0 })
	for _, l := range tops {
		group := l.name
		if group == "" && len(left) > 0 && slices.ContainsFunc(slices.Collect(l.leaves()), func(l *layer) bool { return l.variableCount() > 0 }) {
			group, left = left[0], left[1:]
		}
		bindLegacy(l, byGroup[group])
	}
}

// bindLegacy shares a group's variables among the layers in it. Their scopes
// say whose they are, unless TensorFlow renamed those; then their order does.
func bindLegacy(top *layer, variables []*variable) {
	leaves := slices.Collect(top.leaves())
	if len(leaves) == 1 {
		leaves[0].variables, _ = forwardFirst(variables)
		return
	}
	if bindByScope(top, variables) {
		return
	}
	frozen := map[*layer]int{}
	top.markFrozen(frozen, 0)
	slices.SortStableFunc(leaves, func(a, b *layer) int { return cmp.Compare(frozen[a], frozen[b]) })
	shares := map[*layer][]*variable{}
	for _, l := range leaves {
		n := l.variableCount()
		if n > len(variables) {
			return
		}
		shares[l], variables = variables[:n], variables[n:]
	}
	// Any left over are of an unsupported layer, and then the order says nothing.
	if len(variables) == 0 {
		for l, share := range shares {
			l.variables = share
		}
	}
}

func bindByScope(top *layer, variables []*variable) bool {
	byName := map[string][]*variable{}
	for _, v := range variables {
		for _, name := range slices.Compact(slices.Sorted(strings.SplitSeq(v.scope, "/"))) {
			byName[name] = append(byName[name], v)
		}
	}
	shares, taken := map[*layer][]*variable{}, map[*variable]bool{}
	for l := range top.leaves() {
		if l.variableCount() == 0 {
			continue
		}
		share := byName[l.name]
		if len(share) == 0 { // Keras 2 names a TimeDistributed's variables after the wrapper
			share = byName[l.label]
		}
		if len(share) != l.variableCount() || slices.ContainsFunc(share, func(v *variable) bool { return taken[v] }) {
			return false
		}
		for _, v := range share {
			taken[v] = true
		}
		shares[l] = share
	}
	for l, share := range shares {
		l.variables, _ = forwardFirst(share)
	}
	return true
}

// markFrozen gives 1 to the layers that do not train, and 0 to the others.
func (l *layer) markFrozen(frozen map[*layer]int, mark int) {
	if l.isFrozen() {
		mark = 1
	}
	frozen[l] = mark
	for _, child := range l.children {
		child.markFrozen(frozen, mark)
	}
}

// variableCount is how many variables a supported layer has, and 0 for any other.
func (l *layer) variableCount() (n int) {
	switch {
	case l.is("Embedding"), l.is("Dense") && !l.settings().flag("use_bias", true):
		return 1
	case l.is("Dense"):
		return 2
	case !l.isRecurrent():
		return 0
	}
	directions, _, _ := version("").directions(l)
	for _, d := range directions {
		for _, c := range d.cells {
			if n += 2; c.bias {
				n++
			}
			if c.peepholes {
				n += peepholeCount
			}
		}
	}
	return n
}
