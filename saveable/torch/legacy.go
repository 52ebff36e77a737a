package torch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/lstmrt/lstmrt/internal/pickle"
)

// legacyMagic is the first of the pickles that torch.save wrote before PyTorch 1.6.
const legacyMagic = pickle.Long("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19")

// A legacyFile is five pickles, of which the fourth is the saved object and the fifth
// lists its storages, and then each storage after its number of elements.
type legacyFile struct {
	file     *io.SectionReader
	storages map[string]*storage
	widths   map[string]int64
}

// readPickles reads a legacy file, or what pickle.dump wrote. Its pickles lie within the first limit bytes.
func readPickles(file *io.SectionReader, limit int64) (any, error) {
	f := legacyFile{file, map[string]*storage{}, map[string]int64{}}
	d := pickle.NewDecoder(io.NewSectionReader(file, 0, limit), limit)
	d.Resolve = f.resolve
	var pickles [5]any
	for i := range pickles {
		var err error
		if pickles[i], err = decode(d); err != nil {
			return nil, err
		}
		if magic, _ := pickles[0].(pickle.Long); magic != legacyMagic {
			if len(f.storages) > 0 {
				return nil, errors.New("it is the data.pkl of an unpacked PyTorch file; give the zip file that held it")
			}
			return pickles[0], nil
		}
	}
	if err := f.locate(object(pickles[4]).Items, d.Offset()); err != nil {
		return nil, damaged(err)
	}
	return pickles[3], nil
}

func (f legacyFile) resolve(id any) (any, error) {
	fields, _ := id.(pickle.Tuple)
	if kind, _ := at(fields, 0).(string); kind == "module" { // a class, and its source code
		return at(fields, 1), nil
	}
	key, class, err := parseStorageID(id)
	if err != nil {
		return nil, err
	}
	if f.storages[key] == nil {
		f.storages[key], f.widths[key] = &storage{elementType: class.elementType}, class.width
	}
	if view, ok := at(fields, 5).(pickle.Tuple); ok { // before PyTorch 1.0, a storage could view another
		return storageView{f.storages[key], at(view, 1)}, nil
	}
	return f.storages[key], nil
}

// locate finds the storages, which are little-endian whatever wrote them.
func (f legacyFile) locate(keys []any, offset int64) error {
	for _, listed := range keys {
		key, _ := listed.(string)
		s, width := f.storages[key], f.widths[key]
		if s == nil || width == 0 {
			return fmt.Errorf("the type of storage %q is unknown", key)
		}
		var count uint64
		err := binary.Read(io.NewSectionReader(f.file, offset, 8), binary.LittleEndian, &count)
		if offset += 8; err != nil || count > uint64((f.file.Size()-offset)/width) {
			return fmt.Errorf("storage %q reaches past the end of the file", key)
		}
		data := io.NewSectionReader(f.file, offset, int64(count)*width)
		s.open = func() (*io.SectionReader, error) { return data, nil }
		offset += data.Size()
	}
	for key, s := range f.storages {
		if s.open == nil {
			return fmt.Errorf("storage %q is missing", key)
		}
	}
	return nil
}
