//go:build !cuda

package cudnn

import (
	"errors"

	"github.com/lstmrt/lstmrt/rnn"
)

var errNoTag = errors.New("this build has no GPU support; build with -tags cuda, or use the cpu backend")

// CheckDriver fails, naming the build tag.
func CheckDriver() error { return errNoTag }

// A Backend is an open card. This build cannot open one.
type Backend struct{}

// Open fails, naming the build tag.
func Open(Options) (*Backend, error) { return nil, errNoTag }

// Info describes the card.
func (*Backend) Info() Info { return Info{} }

// Compile fails, naming the build tag.
func (*Backend) Compile(rnn.Stack) (rnn.Program, error) { return nil, errNoTag }

// Close does nothing.
func (*Backend) Close() error { return nil }
