package hdf5

import (
	"math"
	"slices"

	"github.com/lstmrt/lstmrt/internal/array"
)

// A chunk is one tile of a dataset. Those at the far edges overhang it.
type chunk struct {
	extent
	skippedFilters uint64 // a bit for each
	corner         []int
}

type chunking struct {
	*Data
	tile    []int
	size    int // of a decoded chunk, in bytes
	filters pipeline
	chunks  []chunk
}

func (o *Object) chunked(d *Data, layout *cursor) (storage, error) {
	sizes := make([]int, layout.u8()) // the last is that of an element
	root := layout.u64()
	for i := range sizes {
		sizes[i] = toInt(layout.u32())
	}
	rank := len(d.Shape)
	size, ok := array.Count(sizes...)
	if !ok || size == 0 || size > math.MaxInt32 || rank == 0 || len(sizes) != rank+1 || sizes[rank] != d.datatype.size {
		return nil, damaged("chunks of %v do not suit the shape %v", sizes, d.Shape)
	}
	if root == undefined {
		return nil, errUnwritten
	}
	filters, err := o.pipeline()
	if err != nil {
		return nil, err
	}
	c := &chunking{Data: d, tile: sizes[:rank], size: size, filters: filters}
	if err := (tree{o.file, chunkTree, 8 + 8*len(sizes), c.add}).walk(root, anyLevel); err != nil {
		return nil, err
	}
	return c.read, c.check()
}

func (c *chunking) add(key *cursor, address uint64) error {
	next := chunk{extent{address, key.u32()}, key.u32(), make([]int, len(c.tile))}
	for axis := range next.corner {
		at := toInt(key.u64())
		if at%c.tile[axis] != 0 || at >= c.Shape[axis] {
			return damaged("a chunk starts at %d on axis %d of %v", at, axis, c.Shape)
		}
		next.corner[axis] = at
	}
	if n := len(c.chunks); n > 0 && slices.Compare(c.chunks[n-1].corner, next.corner) >= 0 {
		return damaged("the chunk at %v is out of order", next.corner)
	}
	if c.filters.mostFrom(next.size) < uint64(c.size) {
		return damaged("%d bytes cannot hold a chunk of %d", next.size, c.size)
	}
	c.chunks = append(c.chunks, next)
	return c.file.check("a chunk", address, next.size)
}

// check makes sure that the chunks cover the array, and accounts for the work that they take beyond it.
func (c *chunking) check() error {
	needed := 1
	for axis, size := range c.Shape {
		needed *= (size-1)/c.tile[axis] + 1
	}
	if len(c.chunks) < needed {
		return errUnwritten
	}
	var work uint64
	for _, ch := range c.chunks {
		work += max(ch.size, uint64(c.size))
	}
	return c.file.spendOnValues(work - uint64(c.byteSize()))
}

func (c *chunking) read(put sink) error {
	for _, ch := range c.chunks {
		data, err := c.file.read("a chunk", ch.address, ch.size)
		if err != nil {
			return err
		}
		if data, err = c.filters.undo(data, ch.skippedFilters, c.size); err != nil {
			return err
		}
		if err := c.scatter(put, data, ch.corner, 0, 0); err != nil {
			return err
		}
	}
	return nil
}

// scatter puts each row of a chunk in its place. index counts over the axes before axis.
func (c *chunking) scatter(put sink, data []byte, corner []int, axis, index int) error {
	index = index*c.Shape[axis] + corner[axis]
	inside, stride := min(c.tile[axis], c.Shape[axis]-corner[axis]), len(data)/c.tile[axis]
	if axis == len(c.tile)-1 {
		return put(index, data[:inside*stride])
	}
	for i := range inside {
		if err := c.scatter(put, data[i*stride:][:stride], corner, axis+1, index+i); err != nil {
			return err
		}
	}
	return nil
}
