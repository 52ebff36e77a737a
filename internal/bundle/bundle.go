// Package bundle reads and writes TensorFlow's tensor bundles: PREFIX.index and the
// PREFIX.data-NNNNN-of-MMMMM files that it describes.
package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/tfpb"
)

// A Bundle is an index that agrees with the sizes of its data files.
type Bundle struct {
	Tensors []*Tensor // in the index's order

	fsys   fs.FS
	prefix string
	shards int32
}

// A Tensor describes one stored array.
type Tensor struct {
	Name, Type string
	Shape      []int
	Len        int // the number of elements

	// The tensor is its pieces, concatenated along axis.
	pieces []*tfpb.BundleEntry
	axis   int
	// TensorFlow itself saves some slots of partitioned variables in part.
	partial bool
}

// Open reads a bundle's index.
func Open(fsys fs.FS, prefix string) (*Bundle, error) {
	b, index := &Bundle{fsys: fsys, prefix: prefix}, prefix+".index"
	if _, err := b.size(index); err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(fsys, index)
	if err != nil {
		return nil, err
	}
	if err := b.parse(data); err != nil {
		return nil, Damaged(fsys, index, err)
	}
	if err := b.checkShards(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Bundle) parse(index []byte) error {
	var header tfpb.BundleHeader
	var names []string
	entries := map[string]*tfpb.BundleEntry{}
	err := readTable(index, func(key string, value []byte) error {
		if key == "" {
			return proto.Unmarshal(value, &header)
		}
		if entries[key] != nil {
			return fmt.Errorf("it lists %q twice", key)
		}
		if !strings.HasPrefix(key, slicePrefix) {
			names = append(names, key)
		}
		entries[key] = new(tfpb.BundleEntry)
		return proto.Unmarshal(value, entries[key])
	})
	switch b.shards = header.GetNumShards(); {
	case err != nil:
		return err
	case b.shards < 1:
		return errors.New("it has no header")
	case header.GetEndianness() != 0:
		return errors.New("it is marked big-endian, which is not supported")
	}
	for _, name := range names {
		t, err := b.tensor(name, entries)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
		b.Tensors = append(b.Tensors, t)
	}
	return nil
}

func (b *Bundle) tensor(name string, entries map[string]*tfpb.BundleEntry) (*Tensor, error) {
	e := entries[name]
	t := &Tensor{Name: name, Type: tfpb.TypeName(e.GetDtype()), Shape: e.GetShape().Sizes(), pieces: []*tfpb.BundleEntry{e}}
	var ok bool
	if t.Len, ok = array.Count(t.Shape...); !ok {
		return nil, fmt.Errorf("the shape %v is impossible", t.Shape)
	}
	if len(e.GetSlices()) > 0 {
		t.partial = !t.findSlices(e, entries)
	}
	for _, p := range t.pieces {
		if p.GetShardId() < 0 || p.GetShardId() >= b.shards || p.GetOffset() < 0 || p.GetSize() < 0 {
			return nil, fmt.Errorf("%d bytes at offset %d of shard %d is no place", p.GetSize(), p.GetOffset(), p.GetShardId())
		}
		count, _ := array.Count(p.GetShape().Sizes()...)
		if want := int64(count * floats.Type(t.Type).Size()); t.IsFloat() && p.GetSize() != want {
			return nil, fmt.Errorf("it has %d bytes, but %s %v needs %d", p.GetSize(), t.Type, p.GetShape().Sizes(), want)
		}
	}
	return t, nil
}

// IsFloat reports whether [Bundle.Read] can read the tensor.
func (t *Tensor) IsFloat() bool { return floats.Type(t.Type).Size() > 0 }

// checkShards makes sure that every byte that the index promises exists, once.
func (b *Bundle) checkShards() error {
	type shard struct{ size, claimed int64 }
	shards := map[int32]*shard{}
	for _, t := range b.Tensors {
		for _, p := range t.pieces {
			name, s := b.shardName(p), shards[p.GetShardId()]
			if s == nil {
				size, err := b.size(name)
				if err != nil {
					return err
				}
				s = &shard{size: size}
				shards[p.GetShardId()] = s
			}
			if p.GetSize() > s.size-max(p.GetOffset(), s.claimed) {
				return Damaged(b.fsys, name, fmt.Errorf("it has %d bytes, but tensor %q needs %d at offset %d", s.size, t.Name, p.GetSize(), p.GetOffset()))
			}
			s.claimed += p.GetSize()
		}
	}
	return nil
}

func (b *Bundle) shardName(e *tfpb.BundleEntry) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", b.prefix, e.GetShardId(), b.shards)
}

// size measures one of the bundle's files, if it is safe to read.
func (b *Bundle) size(name string) (int64, error) {
	info, err := fs.Stat(b.fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, fmt.Errorf("%q: %w; a checkpoint needs its .index and all its .data files in one folder", name, fs.ErrNotExist)
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, fmt.Errorf("%q is a directory, a pipe or a device; put the checkpoint's file there", name)
	}
	return info.Size(), hostfs.Beside(b.fsys, b.prefix+".index", name)
}

// Damaged is the error for one of a checkpoint's files that does not hold what it should.
func Damaged(fsys fs.FS, name string, why error) error {
	const pointer = "version https://git-lfs"
	if f, err := fsys.Open(name); err == nil {
		defer f.Close()
		if start, _ := io.ReadAll(io.LimitReader(f, int64(len(pointer)))); string(start) == pointer {
			return fmt.Errorf("%q is a Git LFS pointer, not the file itself; fetch it with git lfs pull", name)
		}
	}
	return fmt.Errorf("%q is truncated or corrupt: %w; copy the checkpoint again", name, why)
}
