package h5

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/readat"
)

// updating keeps two saves from each dropping what the other adds.
var updating sync.Mutex

// update replaces a file atomically with what write makes of its old content, which may be empty.
func update(path string, write func(w io.Writer, old *io.SectionReader) error) error {
	updating.Lock()
	defer updating.Unlock()
	defer lockDirectory(path)()
	return atomicfile.Write(path, func(w io.Writer) error {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			return write(w, readat.Bytes(nil))
		}
		if err != nil {
			return err
		}
		old, err := os.Open(path)
		if err != nil {
			return err
		}
		defer old.Close()
		if hasWriter(old) {
			return errors.New("another program, such as h5py, has it open for writing; close it there first")
		}
		return write(w, io.NewSectionReader(old, 0, info.Size()))
	})
}
