package bundle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
	"github.com/syndtr/goleveldb/leveldb/table"
)

const (
	tableMagic  = "\x57\xfb\x80\x8b\x24\x75\x47\xdb"
	footerSize  = 48
	trailerSize = 5 // after each block: its compression and checksum
	maxKeySize  = 4096
)

var errBadBlock = errors.New("a block is compressed or lies outside the file")

// IsTable reports whether a file is a LevelDB table: an index, or a whole
// checkpoint in the format that came before bundles.
func IsTable(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := openAt(fsys, name, info.Size()-int64(len(tableMagic)))
	if err != nil {
		return false
	}
	defer f.Close()
	end, _ := io.ReadAll(f)
	return string(end) == tableMagic
}

// readTable calls visit for each entry of a LevelDB table, and verifies its checksums.
func readTable(data []byte, visit func(key string, value []byte) error) (err error) {
	// The library trusts any block whose checksum is right.
	defer func() {
		if recover() != nil {
			err = errors.New("a block is malformed")
		}
	}()
	if err := checkBlocks(data); err != nil {
		return err
	}
	r, err := table.NewReader(bytes.NewReader(data), int64(len(data)), storage.FileDesc{}, nil, nil, &opt.Options{Strict: opt.StrictAll})
	if err != nil {
		return err
	}
	defer r.Release()
	entries := r.NewIterator(nil, nil)
	defer entries.Release()
	for entries.Next() {
		if len(entries.Key()) > maxKeySize {
			return fmt.Errorf("a name is longer than the limit of %d bytes", maxKeySize)
		}
		if err := visit(string(entries.Key()), entries.Value()); err != nil {
			return err
		}
	}
	return entries.Error()
}

// checkBlocks makes sure that the table's blocks fit in the file, because the
// library allocates whatever size it is told.
func checkBlocks(data []byte) error {
	if len(data) < footerSize || !bytes.HasSuffix(data, []byte(tableMagic)) {
		return errors.New("it does not end as an index does")
	}
	footer := varints(data[len(data)-footerSize:])
	meta, index := footer.block(data), footer.block(data)
	if meta == nil || index == nil {
		return errBadBlock
	}
	restarts := uint64(binary.LittleEndian.Uint32(index[len(index)-4:]))
	if 4*(restarts+1) > uint64(len(index)) {
		return errBadBlock
	}
	entries, total := varints(index[:uint64(len(index))-4*(restarts+1)]), 0
	for len(entries) > 0 {
		_, keySize, valueSize := entries.next(), entries.next(), entries.next()
		entries.take(keySize)
		handle := entries.take(valueSize)
		block := handle.block(data)
		if total += len(block); block == nil || total > len(data) {
			return errBadBlock
		}
	}
	return nil
}

// varints is a cursor that gives zeros once it runs out.
type varints []byte

func (v *varints) next() uint64 {
	value, n := binary.Uvarint(*v)
	if n <= 0 {
		n = len(*v)
	}
	*v = (*v)[n:]
	return value
}

func (v *varints) take(n uint64) varints {
	taken := (*v)[:min(n, uint64(len(*v)))]
	*v = (*v)[len(taken):]
	return taken
}

// block reads a handle and returns the uncompressed block that it points to, or nil.
func (v *varints) block(data []byte) []byte {
	offset, size, end := v.next(), v.next(), uint64(len(data)-trailerSize)
	if size < 4 || offset > end || size > end-offset || data[offset+size] != 0 {
		return nil
	}
	return data[offset : offset+size]
}
