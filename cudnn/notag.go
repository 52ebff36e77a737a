//go:build !(cuda && cgo && linux)

package cudnn

import (
	"fmt"

	"github.com/lstmrt/lstmrt/rnn"
)

var errNoTag = fmt.Errorf("%w: this build has no support for one; build on Linux with -tags cuda and CGO_ENABLED=1, or use the cpu backend", ErrNoGPU)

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

// NewTrainer fails, naming the build tag.
func (*Backend) NewTrainer(rnn.Stack) (rnn.Trainer, error) { return nil, errNoTag }

// Close does nothing.
func (*Backend) Close() error { return nil }
