//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
)

// buffers is the memory of a call. The host buffer stages the start of the device
// buffer, so an array has the same offset in both.
type buffers struct {
	host   cuda.Pinned
	device cuda.Memory
	moves  int  // rises whenever an address changes, which outdates graphs
	slack  bool // grow by more than is needed, so that slowly growing calls seldom move them
}

// A region is a range of elements in buffers.
type region struct{ offset, len int }

// A cursor lays regions out one after another.
type cursor int

func (c *cursor) take(n int) region {
	const alignment = 256 / cuda.ElementBytes
	r := region{int(*c), n}
	*c += cursor((n + alignment - 1) / alignment * alignment)
	return r
}

// since covers all that was taken after start.
func (c cursor) since(start cursor) region { return region{int(start), int(c - start)} }

func (b *buffers) onHost(r region) cuda.Pinned { return b.host[r.offset:][:r.len] }

func (b *buffers) onDevice(r region) cuda.Memory { return b.device.Slice(r.offset, r.len) }

func (b *buffers) upload(s cuda.Stream, r region) error { return s.Upload(b.onDevice(r), b.onHost(r)) }

func (b *buffers) download(s cuda.Stream, r region) error {
	return s.Download(b.onHost(r), b.onDevice(r))
}

// grow makes room, and loses the contents of a buffer that was too small.
func (b *buffers) grow(host, device int) (err error) {
	if device > b.device.Len {
		if err := b.growDevice(device); err != nil {
			return err
		}
	}
	if host > len(b.host) {
		b.moves++
		err, b.host = b.host.Close(), nil
		if err == nil {
			b.host, err = cuda.AllocPinned(b.withSlack(host))
		}
	}
	return err
}

func (b *buffers) growDevice(size int) error {
	free, _, err := cuda.MemoryInfo()
	if err != nil {
		return err
	}
	// cuDNN and the driver allocate too, when they load a kernel or build a graph.
	room := free + b.device.Len
	room -= min(room/8, 64<<20/cuda.ElementBytes)
	if size > room {
		return fmt.Errorf("%w: %s are needed on the GPU, and %s can be spared", cuda.ErrOutOfMemory, mebibytes(size), mebibytes(room))
	}
	b.moves++
	err, b.device = b.device.Close(), cuda.Memory{}
	if err == nil {
		b.device, err = cuda.Alloc(min(b.withSlack(size), room))
	}
	return err
}

func (b *buffers) withSlack(size int) int {
	if b.slack {
		return size + size/4
	}
	return size
}

func (b *buffers) Close() error {
	err := errors.Join(b.host.Close(), b.device.Close())
	b.host, b.device, b.moves = nil, cuda.Memory{}, b.moves+1
	return err
}

func mebibytes(elements int) string {
	return fmt.Sprintf("%.1f MiB", float64(elements)*cuda.ElementBytes/(1<<20))
}
