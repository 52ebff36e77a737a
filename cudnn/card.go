//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
)

// A card is the process's one connection to a device. With a single stream, models
// share one workspace, and two persistent kernels never wait for each other's room.
type card struct {
	index int
	info  Info
	users int // guarded by cards

	turn   chan struct{} // held by whoever uses thread and the fields below
	thread *thread
	ended  error // why the card takes no more work
	owned  closers
	stream cuda.Stream
	handle *cuda.Handle
	shared buffers
}

var cards = struct {
	sync.Mutex
	open map[int]*card
}{open: map[int]*card{}}

func acquireCard(index int) (*card, error) {
	cards.Lock()
	defer cards.Unlock()
	c := cards.open[index]
	if c == nil {
		c = &card{index: index, turn: make(chan struct{}, 1), thread: startThread(), shared: buffers{slack: true}}
		if err := c.thread.run(c.open); err != nil {
			return nil, errors.Join(err, c.close())
		}
		cards.open[index] = c
	}
	c.users++
	return c, nil
}

// share adds a user to a card that still has one.
func (c *card) share() error {
	cards.Lock()
	defer cards.Unlock()
	if c.users == 0 {
		return errClosed
	}
	c.users++
	return nil
}

func (c *card) release() error {
	cards.Lock()
	defer cards.Unlock()
	if c.users--; c.users > 0 {
		return nil
	}
	delete(cards.open, c.index)
	return c.close()
}

func (c *card) open() error {
	device, info, err := findDevice(c.index)
	if err != nil {
		return err
	}
	c.info = info
	if err := c.attach(device); err != nil {
		return fmt.Errorf("cannot start cuDNN on %s: %w", info.Name, outOfMemory(err, "free some, or use the cpu backend"))
	}
	return nil
}

func (c *card) attach(device cuda.Device) (err error) {
	if err = c.owned.keep(closerFunc(device.Detach), device.Attach()); err != nil {
		return err
	}
	_, total, err := cuda.MemoryInfo()
	if err != nil {
		return err
	}
	c.info.MemoryBytes = int64(total) * cuda.ElementBytes
	if c.stream, err = cuda.NewStream(); c.owned.keep(c.stream, err) != nil {
		return err
	}
	c.owned.add(&c.shared)
	c.handle, err = cuda.NewHandle(c.stream)
	return c.owned.keep(c.handle, err)
}

func (c *card) close() error {
	err := c.free(&c.owned)
	c.turn <- struct{}{}
	defer c.unlock()
	c.ended = errClosed
	c.thread.stop()
	return err
}

// free closes objects on the card's thread. After a fatal error every call fails,
// which is no news.
func (c *card) free(objects *closers) error {
	c.turn <- struct{}{}
	defer c.unlock()
	if err := c.thread.run(objects.Close); c.ended == nil {
		return err
	}
	return nil
}

func (c *card) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *card) unlock() { <-c.turn }

// do waits for its turn and runs a task on the card's thread.
func (c *card) do(ctx context.Context, task func() error) error {
	if err := c.lock(ctx); err != nil {
		return err
	}
	defer c.unlock()
	return c.doLocked(task)
}

func (c *card) doLocked(task func() error) error {
	if c.ended != nil {
		return c.ended
	}
	err := c.thread.run(task)
	if err != nil && !errors.Is(err, cuda.ErrFatal) {
		// cuDNN reports a fatal fault like any other failure; only the driver tells them apart.
		if cause := c.thread.run(c.stream.Synchronize); cause != nil {
			err = errors.Join(err, cause)
		}
	}
	if errors.Is(err, cuda.ErrFatal) {
		c.ended = fmt.Errorf("%w until the process restarts: %w", ErrDeviceLost, err)
		return c.ended
	}
	return err
}

// reclaiming runs an allocation and, if memory is short, runs it again without the
// shared buffers, which the largest call so far may have left large.
func (c *card) reclaiming(allocate func() error) error {
	err := allocate()
	if errors.Is(err, cuda.ErrOutOfMemory) {
		if err = c.shared.Close(); err == nil {
			err = allocate()
		}
	}
	return err
}

// finish waits for the stream, given the outcome of filling it. It waits after a
// failure too, since the buffers may still be in use.
func (c *card) finish(enqueued error) error {
	return errors.Join(enqueued, c.stream.Synchronize())
}
