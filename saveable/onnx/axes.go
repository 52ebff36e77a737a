package onnx

import "slices"

// This file has the ops that change a value's axes and keep its elements.

func (c call) transpose() *value {
	v := c.in(0)
	order := c.axesIn("perm", 1, len(v.axes))
	if len(order) == 0 {
		for i := range v.axes {
			order = append(order, len(v.axes)-1-i)
		}
	}
	if len(order) != len(v.axes) {
		refuse("its perm %v does not fit the shape %v", order, v.axes)
	}
	return c.permute(v, order)
}

func (c call) unsqueeze() *value {
	v := c.in(0)
	axes := slices.Clone(v.axes)
	added := c.axesIn("axes", 1, len(axes)+len(c.list("axes", 1)))
	for _, i := range slices.Sorted(slices.Values(added)) {
		axes = slices.Insert(axes, i, unitAxis)
	}
	return v.with(axes)
}

func (c call) squeeze() *value {
	v := c.in(0)
	named := c.axesIn("axes", 1, len(v.axes))
	for i, a := range slices.Backward(v.axes) {
		if slices.Contains(named, i) || len(named) == 0 && a.size == one {
			v = c.dropAxis(v, i)
		}
	}
	return v
}

func (c call) dropAxis(v *value, i int) *value {
	if v.axes[i].size != one {
		refuse("it removes axis %d of the shape %v, so the graph works at one size only", i, v.axes)
	}
	v = c.withoutRole(v, i)
	return v.with(slices.Delete(slices.Clone(v.axes), i, i+1))
}

// withoutRole readies an axis for an op that tells its positions apart. That is sound for
// an axis with a role only if its size is 1, and then the only step is taken as the last.
func (c call) withoutRole(v *value, i int) *value {
	a := v.axes[i]
	switch {
	case a.role == "":
		return v
	case a.size != one:
		refuse("it acts along axis %d of the shape %v; of steps, only taking the first or last and reversing are supported, and nothing across a batch", i, v.axes)
	case a.hasTime() && v.isData():
		v = c.derive(v, (*flow).last)
	}
	return v.withAxis(i, unitAxis)
}

func (c call) flatten() *value {
	v := c.in(0)
	at := len(v.axes)
	if c.integer("axis", 1) != int64(at) {
		at = c.axisOf(v, 1)
	}
	return c.regroup(v, []axis{{size: product(v.axes[:at])}, {size: product(v.axes[at:])}})
}

func (c call) reshape() *value {
	v := c.in(0)
	var axes []axis
	inferred := -1
	for i, s := range c.in(1).sizes() {
		if s == (size{}) && c.integer("allowzero", 0) == 0 {
			s = v.axes[index(int64(i), len(v.axes))].size
		} else if s == (size{n: -1}) && inferred < 0 {
			s, inferred = one, i
		}
		axes = append(axes, axis{size: s})
	}
	if inferred >= 0 {
		axes[inferred].size = product(v.axes).over(product(axes))
	}
	return c.regroup(v, axes)
}

// regroup gives a value new sizes, and finds where the batch and the steps end up.
func (c call) regroup(v *value, axes []axis) *value {
	if count(axes); product(axes) != product(v.axes) {
		refuse("the shape %v does not fit %v at every batch size and length; export again with sizes that are all fixed, or free throughout", v.axes, axes)
	}
	var factors []axis
	for _, a := range v.axes {
		if len(a.role) < 2 {
			factors = append(factors, a)
			continue
		}
		for _, role := range a.role {
			factor := axis{c.batch, string(role)}
			if factor.hasTime() {
				factor.size = a.over(c.batch)
			}
			factors = append(factors, factor)
		}
	}
	units := slices.DeleteFunc(slices.Clone(factors), func(a axis) bool { return a.size != one })
	factors = slices.DeleteFunc(factors, func(a axis) bool { return a.size == one })
	for i := 0; i < len(factors); {
		if factors[i].role == "" {
			i++
			continue
		}
		placed := placeRoles(axes, factors, i)
		if placed == 0 {
			refuse("going from the shape %v to %v mixes steps or sequences with features", v.axes, axes)
		}
		i += placed
	}
	placeUnits(axes, units)
	regrouped := v.with(axes)
	if v.isData() && v.hasTime() && !regrouped.hasTime() {
		return c.derive(regrouped, (*flow).last)
	}
	return regrouped
}

// placeRoles gives the role of factors[i] to the axis that covers just that factor, or it
// and the next one with a role. It returns how many factors that axis covers, or 0.
func placeRoles(axes, factors []axis, i int) int {
	for j, a := range axes {
		switch {
		case product(axes[:j]) != product(factors[:i]):
		case a.size == factors[i].size:
			axes[j].role = factors[i].role
			return 1
		case i+1 < len(factors) && factors[i+1].role != "" && a.size == product(factors[i:i+2]):
			axes[j].role = factors[i].role + factors[i+1].role
			return 2
		}
	}
	return 0
}

// placeUnits hands on the roles of axes of size 1, in order. Any place is true to the graph,
// and this one is what it means at other sizes. A single step with no axis left joins the batch.
func placeUnits(axes, units []axis) {
	var places []*axis
	for i := range axes {
		if axes[i].size == one {
			places = append(places, &axes[i])
		}
	}
	if len(units) != len(places) {
		units = slices.DeleteFunc(units, func(a axis) bool { return a.role == "" })
	}
	batch := slices.IndexFunc(axes, func(a axis) bool { return a.role == batchRole || a.role == sortedRole })
	for i, unit := range units {
		if len(places) > 0 {
			places[min(i, len(places)-1)].role += unit.role
		} else if unit.hasTime() && batch >= 0 {
			axes[batch].role += timeRole
		}
	}
}

func (c call) expand() *value {
	return c.expandTo(c.in(0), c.in(1).sizes())
}

func (c call) expandTo(v *value, sizes []size) *value {
	v = v.raise(len(sizes))
	count(v.axes)
	for i, s := range sizes {
		i += len(v.axes) - len(sizes)
		if s != one && s != v.axes[i].size {
			v = c.grow(v, i, s)
		}
	}
	return v
}

func (c call) tile() *value {
	v, repeats := c.in(0), c.in(1).sizes()
	if len(repeats) != len(v.axes) {
		refuse("its repeats %v do not fit the shape %v", repeats, v.axes)
	}
	if v.isData() && !v.elements[0].flow.steps && len(repeats) == 3 && v.axes[0] == unitAxis && isUniform(repeats) {
		return c.grow(v, 0, repeats[0]) // a repeat of one step changes no size, but makes a sequence
	}
	for i, n := range repeats {
		if n != one {
			v = c.grow(v, i, v.axes[i].times(n))
		}
	}
	return v
}

// grow repeats a value along an axis. For a vector of data, that makes a sequence.
func (c call) grow(v *value, i int, to size) *value {
	grown := axis{size: to, role: map[size]string{freeBatch: batchRole, freeSteps: timeRole}[to]}
	if v.isData() {
		if v.axes[i].size != one || v.hasTime() || !to.isFixed() || v.elements[0].flow.steps || to.n < 1 {
			refuse("it repeats data of shape %v to %v along axis %d; only repeating a final vector a fixed number of times is supported", v.axes, to, i)
		}
		return c.features(c.flowOf(v).repeat(int(to.n)), v.withAxis(i, axis{to, timeRole}).axes)
	}
	if grown.role == "" {
		to.fixed()
	}
	axes := v.withAxis(i, grown).axes
	if v.read != nil {
		if values := c.floats(v); isUniform(values) { // such as a zero state that was made for another batch size
			return &value{axes: axes, read: func(dst []float32, _ int) {
				for i := range dst {
					dst[i] = values[0]
				}
			}}
		}
	}
	if v.axes[i].size != one {
		refuse("it repeats axis %d of a constant of shape %v, whose size is not 1", i, v.axes)
	}
	return c.restride(v, axes, v.strides())
}
