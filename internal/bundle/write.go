package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/table"
	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/tfpb"
)

const (
	float32Type = 1
	// versionField is the header's version, {producer: 1}, which reading has no use for.
	versionField = "\x1a\x02\x08\x01"
)

var shardSuffix = regexp.MustCompile(`^\.data-\d{5}-of-\d{5}$`)

// Save writes float32 tensors as the bundle at a prefix of the host's file system, and
// removes the rest of an older checkpoint there: its other shards and its .meta.
//
// Whenever the process dies, the prefix holds the old tensors or the new ones, whole. If
// there was a .meta, it may be left empty, so that it fails rather than describe the wrong ones.
func Save(prefix string, tensors []array.Named) error {
	return save(prefix, tensors, atomicfile.Write)
}

// A replacer replaces one file atomically.
type replacer func(path string, write func(io.Writer) error) error

func save(prefix string, tensors []array.Named, replace replacer) error {
	tensors = slices.SortedFunc(slices.Values(tensors), func(a, b array.Named) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range tensors {
		if len(t.Name) > maxKeySize {
			return fmt.Errorf("the name %.40q is longer than the limit of %d bytes", t.Name, maxKeySize)
		}
	}
	// The index is what switches to the new data. While the old index needs the usual
	// name of the data file, the data go to the first shard of a larger count.
	b := &Bundle{prefix: prefix, shards: 1}
	for exists(b.shardName(nil)) {
		b.shards++
	}
	err := b.write(tensors, replace)
	if err == nil && b.shards > 1 {
		b.shards = 1
		err = b.write(tensors, replace)
	}
	if err != nil {
		return err
	}
	return b.removeOtherShards()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (b *Bundle) write(tensors []array.Named, replace replacer) error {
	data, meta := b.shardName(nil), b.prefix+".meta"
	var index bytes.Buffer
	if err := replace(data, func(w io.Writer) error { return encode(&index, w, tensors, b.shards) }); err != nil {
		return err
	}
	// Emptying the .meta comes last, so that a full disk leaves it as it was.
	err := replace(b.prefix+".index", func(w io.Writer) error {
		if _, err := index.WriteTo(w); err != nil || !exists(meta) {
			return err
		}
		return replace(meta, func(io.Writer) error { return nil })
	})
	if err != nil {
		return errors.Join(err, os.Remove(data))
	}
	if err := os.Remove(meta); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (b *Bundle) removeOtherShards() error {
	dir, name := filepath.Split(b.prefix)
	entries, err := os.ReadDir(dir + ".")
	for _, e := range entries {
		if suffix, ok := strings.CutPrefix(e.Name(), name); ok && shardSuffix.MatchString(suffix) && b.prefix+suffix != b.shardName(nil) {
			err = errors.Join(err, os.Remove(b.prefix+suffix))
		}
	}
	return err
}

// encode writes sorted tensors as the first of some number of shards, and their index.
func encode(index, data io.Writer, tensors []array.Named, shards int32) error {
	header, err := proto.Marshal(&tfpb.BundleHeader{NumShards: shards})
	if err != nil {
		return err
	}
	keys := newTable(index)
	if err := keys.Append(nil, append(header, versionField...)); err != nil {
		return err
	}
	var offset int64
	for _, t := range tensors {
		var sum checksum
		if err := floats.Write(io.MultiWriter(data, &sum), t.Floats); err != nil {
			return err
		}
		e := &tfpb.BundleEntry{Dtype: float32Type, Shape: new(tfpb.Shape), Offset: offset, Size: 4 * int64(len(t.Floats)), Crc32C: sum.Value()}
		for _, size := range t.Shape {
			e.Shape.Dim = append(e.Shape.Dim, &tfpb.Shape_Dim{Size: int64(size)})
		}
		value, err := proto.Marshal(e)
		if err == nil {
			err = keys.Append([]byte(t.Name), value)
		}
		if err != nil {
			return err
		}
		offset += e.GetSize()
	}
	return keys.Close()
}

func newTable(w io.Writer) *table.Writer {
	return table.NewWriter(w, &opt.Options{Compression: opt.NoCompression})
}
