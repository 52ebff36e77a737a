package onnx

import (
	"slices"
	"sort"

	"github.com/lstmrt/lstmrt/saveable"
)

// A run is consecutive elements of a value.
type run struct {
	from  *value
	at, n int
}

const runBytes = 32

// join lays runs end to end. Floats stay where they are until they are read, so
// weights that a graph cuts and reorders are never copied on the way.
func (s *store) join(axes []axis, runs []run, areFloats bool) *value {
	v := &value{axes: axes}
	if !areFloats {
		v.elements = s.newElements(v.count())[:0]
		for _, r := range runs {
			v.elements = append(v.elements, r.from.elements[r.at:][:r.n]...)
		}
		return v
	}
	ends, end := make([]int, len(runs)), 0
	for i, r := range runs {
		end += r.n
		ends[i] = end
	}
	v.read = func(dst []float32, at int) {
		for i := sort.SearchInts(ends, at+1); len(dst) > 0; i++ {
			s.spend(1, runBytes)
			r, n := runs[i], min(len(dst), ends[i]-at)
			r.from.read(dst[:n], r.at+r.n-(ends[i]-at))
			dst, at = dst[n:], at+n
		}
	}
	return v
}

// take keeps n positions of an axis, of which position gives each.
func (s *store) take(v *value, along, n int, position func(int) int) *value {
	outer, extent, inner := count(v.axes[:along]), v.axes[along].extent(), count(v.axes[along+1:])
	taken := v.withAxis(along, fixedAxis(n))
	var runs []run
	for i := range min(taken.count(), outer*n) {
		s.spend(1, 4)
		at := (i/n*extent + position(i%n)) * inner
		if last := len(runs) - 1; last >= 0 && runs[last].at+runs[last].n == at {
			runs[last].n += inner
		} else {
			s.spend(1, runBytes)
			runs = append(runs, run{v, at, inner})
		}
	}
	return s.join(taken.axes, runs, v.read != nil)
}

// concatenate joins values along an axis that has no role in any of them.
func (s *store) concatenate(parts []*value, along int) *value {
	axes := slices.Clone(parts[0].axes)
	for _, p := range parts[1:] {
		for i, a := range p.axes {
			switch {
			case i == along:
				axes[i].n += a.n
			case a.size != axes[i].size || a.role != axes[i].role && a.size != one:
				refuse("it joins the shapes %v and %v, which do not match", parts[0].axes, p.axes)
			}
		}
	}
	var runs []run
	for i := range min(count(axes), count(axes[:along])) {
		s.spend(len(parts), runBytes)
		for _, p := range parts {
			n := count(p.axes[along:])
			runs = append(runs, run{p, i * n, n})
		}
	}
	return s.join(axes, runs, parts[0].read != nil)
}

// strides gives the distance between neighbours along each axis, and 0 where there are none.
func (v *value) strides() []int {
	strides := make([]int, len(v.axes))
	for i, a := range v.axes {
		if a.extent() > 1 {
			strides[i] = count(v.axes[i+1:])
		}
	}
	return strides
}

// restride lays a value out along other axes, moving by the given strides along them.
func (s *store) restride(v *value, axes []axis, strides []int) *value {
	n := count(axes)
	if v.read == nil {
		return &value{axes: axes, elements: walk(s.newElements(n)[:0], v.elements, axes, strides)}
	}
	fill := func(dst []float32) {
		s.spend(n, 4)
		if len(axes) == 2 && n > 0 && slices.Equal(strides, []int{1, axes[0].extent()}) {
			saveable.Transpose(dst, s.floats(v), axes[1].extent())
		} else {
			walk(dst[:0:n], s.floats(v), axes, strides)
		}
	}
	var kept []float32 // only if it is read in parts
	return &value{axes: axes, read: func(dst []float32, at int) {
		if len(dst) == n {
			fill(dst)
			return
		}
		if kept == nil {
			s.spend(n, 4)
			all := make([]float32, n)
			fill(all)
			kept = all
		}
		copy(dst, kept[at:])
	}}
}

func walk[T any](dst, src []T, axes []axis, strides []int) []T {
	switch {
	case cap(dst) == 0:
		return dst
	case len(axes) == 0:
		return append(dst, src[0])
	}
	for i := range axes[0].extent() {
		dst = walk(dst, src[i*strides[0]:], axes[1:], strides[1:])
	}
	return dst
}

func (s *store) permute(v *value, order []int) *value {
	var axes []axis
	var strides []int
	from := v.strides()
	for _, i := range order {
		axes, strides = append(axes, v.axes[i]), append(strides, from[i])
	}
	return s.restride(v, axes, strides)
}

// raise gives a value more axes, of size 1 and in front.
func (v *value) raise(rank int) *value {
	return v.with(append(slices.Repeat([]axis{unitAxis}, max(rank-len(v.axes), 0)), v.axes...))
}

// broadcast spreads values to the shape that they have in common.
func (s *store) broadcast(values ...*value) []*value {
	rank := 0
	for _, v := range values {
		rank = max(rank, len(v.axes))
	}
	axes := slices.Repeat([]axis{unitAxis}, rank)
	for _, v := range values {
		for i, a := range v.raise(rank).axes {
			switch {
			case axes[i] == unitAxis || axes[i].size == one && a.size != one:
				axes[i] = a
			case a != axes[i] && a.size != one:
				refuse("it combines the shapes %v and %v, so steps or sequences would not all be treated alike", values[0].axes, v.axes)
			}
		}
	}
	spread := make([]*value, len(values))
	for i, v := range values {
		spread[i] = s.restride(v, axes, v.raise(rank).strides())
	}
	return spread
}
