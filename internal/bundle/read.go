package bundle

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"

	"github.com/syndtr/goleveldb/leveldb/util"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/tfpb"
)

// bufferSize keeps what was just read in the cache while it is summed and decoded.
const bufferSize = 1 << 17

// Read returns the values of floating-point tensors, one after another, and
// verifies their checksums.
func (b *Bundle) Read(tensors ...*Tensor) ([]float32, error) {
	total := 0
	for _, t := range tensors {
		if !t.IsFloat() {
			return nil, fmt.Errorf("tensor %q is %s; weights must be floating-point", t.Name, t.Type)
		}
		if t.partial {
			return nil, fmt.Errorf("only some slices of tensor %q %v were saved; save all the parts of the variable", t.Name, t.Shape)
		}
		total += t.Len
	}
	values := make([]float32, 0, total)
	for _, t := range tensors {
		if err := b.readInto(values[len(values):][:t.Len], t); err != nil {
			return nil, err
		}
		values = values[:len(values)+t.Len]
	}
	return values, nil
}

// Verify checks a tensor's checksums without keeping its values.
func (b *Bundle) Verify(t *Tensor) error {
	for _, p := range t.pieces {
		err := b.readPiece(t, p, func(r *bufio.Reader) error {
			_, err := r.Discard(int(p.GetSize()))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) readInto(dst []float32, t *Tensor) error {
	if t.Len == 0 {
		return nil
	}
	rows, _ := array.Count(t.Shape[:t.axis]...)
	column := 0
	for _, p := range t.pieces {
		width, _ := array.Count(p.GetShape().Sizes()[t.axis:]...)
		err := b.readPiece(t, p, func(r *bufio.Reader) error {
			for row := range rows {
				if err := decode(dst[row*(t.Len/rows)+column:][:width], r, floats.Type(t.Type)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		column += width
	}
	return nil
}

func decode(dst []float32, r *bufio.Reader, format floats.Type) error {
	for len(dst) > 0 {
		n := min(len(dst), r.Size()/format.Size())
		data, err := r.Peek(n * format.Size())
		if err != nil {
			return err
		}
		format.Decode(dst[:n], data)
		if _, err := r.Discard(len(data)); err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}

// readPiece has consume read all the bytes of a piece, and then compares their checksum.
func (b *Bundle) readPiece(t *Tensor, p *tfpb.BundleEntry, consume func(*bufio.Reader) error) error {
	name := b.shardName(p)
	var sum checksum
	f, err := openAt(b.fsys, name, p.GetOffset())
	if err == nil {
		defer f.Close()
		err = consume(bufio.NewReaderSize(io.TeeReader(io.LimitReader(f, p.GetSize()), &sum), int(min(p.GetSize(), bufferSize))))
	}
	if err != nil {
		return fmt.Errorf("reading tensor %q from %q: %w", t.Name, name, err)
	}
	if sum.Value() != p.GetCrc32C() {
		return Damaged(b.fsys, name, fmt.Errorf("the %d bytes of tensor %q do not match their checksum", p.GetSize(), t.Name))
	}
	return nil
}

// openAt opens a file at an offset. Files in an archive cannot seek.
func openAt(fsys fs.FS, name string, offset int64) (fs.File, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	if s, ok := f.(io.Seeker); ok {
		_, err = s.Seek(offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, f, offset)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// A checksum is the masked CRC-32C that TensorFlow shares with LevelDB.
type checksum struct{ util.CRC }

func (c *checksum) Write(data []byte) (int, error) {
	c.CRC = c.Update(data)
	return len(data), nil
}
