//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"io"
	"slices"
)

// closers owns driver objects, and closes them in reverse order.
type closers []io.Closer

func (c *closers) add(object io.Closer) { *c = append(*c, object) }

// keep owns the result of a constructor, if that succeeded.
func (c *closers) keep(object io.Closer, err error) error {
	if err == nil {
		c.add(object)
	}
	return err
}

func (c *closers) Close() error {
	var err error
	for _, object := range slices.Backward(*c) {
		err = errors.Join(err, object.Close())
	}
	*c = nil
	return err
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
