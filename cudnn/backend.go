//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"
	"sync"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Backend is an open card. All backends on one card share its thread, its cuDNN
// handle and its buffers, which are freed when the last of them and of their
// programs and trainers is closed.
type Backend struct {
	options Options
	card    *card
	release func() error
}

// Open opens a card, or says what is missing and how to get it.
func Open(options Options) (*Backend, error) {
	c, err := acquireCard(options.Device)
	if err != nil {
		return nil, err
	}
	return &Backend{options, c, sync.OnceValue(c.release)}, nil
}

// Info describes the card.
func (b *Backend) Info() Info { return b.card.info }

// Close gives up the backend's share of the card.
func (b *Backend) Close() error { return b.release() }

// Compile uploads the stack's weights and returns a [*Program].
func (b *Backend) Compile(stack rnn.Stack) (rnn.Program, error) {
	p := &Program{plans: map[shape]*plan{}, choices: map[shape]*choice{}}
	p.runPending = p.runCall
	if err := p.place(b, stack); err != nil {
		return nil, err
	}
	p.owned.add(closerFunc(p.closeCaches))
	return p, nil
}

// NewTrainer uploads the stack's weights and returns a [*Trainer].
func (b *Backend) NewTrainer(stack rnn.Stack) (rnn.Trainer, error) {
	t := new(Trainer)
	if err := t.place(b, stack); err != nil {
		return nil, err
	}
	t.owned.add(closerFunc(t.closeBuffers))
	return t, nil
}

var errClosed = errors.New("the GPU backend, program or trainer is closed")

// outOfMemory marks a lack of memory as [ErrOutOfMemory], and adds the remedy.
func outOfMemory(err error, remedy string) error {
	if errors.Is(err, cuda.ErrOutOfMemory) {
		return fmt.Errorf("%w (%w); %s", ErrOutOfMemory, err, remedy)
	}
	return err
}
