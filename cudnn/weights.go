//go:build cuda && cgo && linux

package cudnn

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// A segment is a run of layers of one geometry: what a single cuDNN call computes.
type segment struct {
	saveable.Layout
	first   int // the index of its lowest layer in the stack
	weights cuda.Memory
}

func (s *segment) layersOf(stack rnn.Stack) rnn.Stack { return stack[s.first:][:s.Layers] }

// resident is a stack whose weights are on a card: what programs and trainers share.
type resident struct {
	card     *card
	options  Options
	segments []segment
	standard *method
	owned    closers
	close    func() error
	closed   bool // guarded by the card's turn
}

// A method is an algorithm's descriptors, one for each segment. They last as long as the weights.
type method struct {
	algorithm cuda.Algorithm
	lstms     []cuda.LSTM
}

func (r *resident) newMethod(algorithm cuda.Algorithm, batch int) (*method, error) {
	m := &method{algorithm: algorithm}
	for _, s := range r.segments {
		lstm, err := r.card.handle.NewLSTM(cuda.Config{Layout: s.Layout, Algorithm: algorithm, Batch: batch, TF32: r.options.TF32})
		if r.owned.keep(lstm, err) != nil {
			return nil, err
		}
		m.lstms = append(m.lstms, lstm)
	}
	return m, nil
}

func (r *resident) place(b *Backend, stack rnn.Stack) error {
	if err := CheckSupport(stack); err != nil {
		return err
	}
	r.card, r.options, r.segments = b.card, b.options, divide(stack)
	opaque, err := r.toOpaque(stack)
	if err != nil {
		return err
	}
	if err := r.card.share(); err != nil {
		return err
	}
	r.close = sync.OnceValue(func() error { return errors.Join(r.card.free(&r.owned), r.card.release()) })
	r.owned.add(closerFunc(func() error { r.closed = true; return nil }))
	if err = r.do(context.Background(), r.allocate); err == nil {
		err = r.SetOpaque(opaque)
	}
	if err != nil {
		return errors.Join(outOfMemory(err, "free some for the weights, or use the cpu backend"), r.Close())
	}
	return nil
}

func divide(stack rnn.Stack) []segment {
	var segments []segment
	for first := 0; first < len(stack); {
		layout := saveable.LayoutOf(stack[first:])
		segments = append(segments, segment{Layout: layout, first: first})
		first += layout.Layers
	}
	return segments
}

func (r *resident) toOpaque(stack rnn.Stack) (opaque [][]float32, err error) {
	opaque = make([][]float32, len(r.segments))
	for i, s := range r.segments {
		if opaque[i], err = saveable.ToOpaque(s.Layout, s.layersOf(stack)); err != nil {
			return nil, err
		}
	}
	return opaque, nil
}

func (r *resident) allocate() (err error) {
	if r.standard, err = r.newMethod(cuda.Standard, 0); err != nil {
		return err
	}
	for i := range r.segments {
		s := &r.segments[i]
		err := r.card.reclaiming(func() (err error) {
			s.weights, err = cuda.Alloc(s.Size())
			return err
		})
		if r.owned.keep(s.weights, err) != nil {
			return err
		}
		if err := verifyLayout(r.standard.lstms[i], s.Layout, s.weights); err != nil {
			return err
		}
	}
	return nil
}

func (r *resident) do(ctx context.Context, task func() error) error {
	return r.card.do(ctx, func() error {
		if r.closed {
			return errClosed
		}
		return task()
	})
}

// Close frees all that it holds on the card.
func (r *resident) Close() error { return r.close() }

// Layouts describes the opaque buffers: one for each run of layers of equal geometry.
func (r *resident) Layouts() []saveable.Layout {
	layouts := make([]saveable.Layout, len(r.segments))
	for i, s := range r.segments {
		layouts[i] = s.Layout
	}
	return layouts
}

// Opaque reads the weights back from the card, one buffer for each of the layouts.
func (r *resident) Opaque() ([][]float32, error) {
	opaque := make([][]float32, len(r.segments))
	for i, s := range r.segments {
		opaque[i] = make([]float32, s.Size())
	}
	err := r.transfer(opaque, func(values []float32, staged cuda.Pinned, device cuda.Memory) error {
		err := r.card.finish(r.card.stream.Download(staged, device))
		copy(values, staged)
		return err
	})
	if err != nil {
		return nil, err
	}
	return opaque, nil
}

// SetOpaque replaces the weights on the card, given one buffer for each of the layouts.
func (r *resident) SetOpaque(opaque [][]float32) error {
	if len(opaque) != len(r.segments) {
		return fmt.Errorf("got %d opaque buffers, but the stack has %d", len(opaque), len(r.segments))
	}
	for i, s := range r.segments {
		if len(opaque[i]) != s.weights.Len {
			return fmt.Errorf("opaque buffer %d has %d values, but its layout needs %d", i, len(opaque[i]), s.weights.Len)
		}
	}
	return r.transfer(opaque, func(values []float32, staged cuda.Pinned, device cuda.Memory) error {
		copy(staged, values)
		return r.card.finish(r.card.stream.Upload(device, staged))
	})
}

// transfer moves weights in chunks, so that a large model pins little host memory.
func (r *resident) transfer(opaque [][]float32, move func([]float32, cuda.Pinned, cuda.Memory) error) error {
	const chunk = 4 << 20
	return r.do(context.Background(), func() error {
		largest := 0
		for _, values := range opaque {
			largest = max(largest, len(values))
		}
		if err := r.card.shared.grow(min(largest, chunk), 0); err != nil {
			return err
		}
		for i, values := range opaque {
			for start := 0; start < len(values); start += chunk {
				n := min(chunk, len(values)-start)
				if err := move(values[start:][:n], r.card.shared.host[:n], r.segments[i].weights.Slice(start, n)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
