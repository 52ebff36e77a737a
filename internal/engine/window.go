package engine

import (
	"context"
	"slices"

	"github.com/lstmrt/lstmrt/internal/spare"
	"github.com/lstmrt/lstmrt/rnn"
)

// A windowing says how a long call goes through a network's first stages a few steps
// at a time, so that the memory between them does not grow with its length.
type windowing struct {
	stages  int // up to the end, or to the one that keeps a single step; 0 if any needs later steps
	inner   int // the widest output among those that would otherwise be stored whole
	widest  int // of their input and all their outputs
	values  int // about how many a window holds
	minRows int // fewer would not repay loading the weights
}

func newWindowing(net *rnn.Network, stages []stage) windowing {
	w := windowing{widest: net.InputSize(), values: 1 << 20, minRows: 480}
	for i, s := range stages {
		if s.needsLaterSteps {
			return windowing{}
		}
		if s.steps > 0 {
			break
		}
		if w.stages, w.widest = i+1, max(w.widest, s.width); i < len(stages)-1 {
			w.inner = max(w.inner, s.width)
		}
	}
	return w
}

// steps returns the length of a call's windows, or 0 if it is to be run whole.
func (w *windowing) steps(call *Call) int {
	if call.Batch*call.Steps*w.inner <= w.values {
		return 0
	}
	if steps := max(1, max(w.values/w.widest, w.minRows)/call.Batch); steps < call.Steps {
		return steps
	}
	return 0
}

// A window is the memory for some steps of a call.
type window struct {
	x, y, last   []float32
	ids, lengths []int
	carried      rnn.State
}

func (e *Engine) runInWindows(ctx context.Context, f *flow, whole Call, steps int) error {
	front, rest := e.stages[:e.windowing.stages], e.stages[e.windowing.stages:]
	w, width := &f.window, front[len(front)-1].width
	w.last = spare.Resize(w.last, whole.Batch*width)
	longest := whole.Steps
	if len(whole.Lengths) > 0 {
		longest = slices.Max(whole.Lengths)
	}
	for from := 0; from < longest; from += steps {
		part := w.open(&whole, from, min(steps, longest-from), e.input, width)
		if err := f.run(ctx, front, part, e.input); err != nil {
			return err
		}
		for b, length := range part.Lengths {
			y := row(part.Y, b, part.Steps*width)[:length*width]
			if len(rest) == 0 {
				copy(whole.Y[(b*whole.Steps+from)*width:], y)
			} else if length > 0 {
				copy(row(w.last, b, width), row(y, length-1, width))
			}
		}
	}
	if len(rest) > 0 {
		whole.X, whole.Steps, whole.Lengths = w.last, 1, nil
	}
	return f.run(ctx, rest, whole, width)
}

// open returns the call for some steps of a whole one, whose final state is that of the steps before.
func (w *window) open(whole *Call, from, steps, input, output int) Call {
	part := *whole
	w.y, w.lengths = spare.Resize(w.y, whole.Batch*steps*output), spare.Resize(w.lengths, whole.Batch)
	for b := range w.lengths {
		w.lengths[b] = min(max(whole.Length(b)-from, 0), steps)
	}
	part.Steps, part.Lengths, part.Y = steps, w.lengths, w.y
	if len(whole.IDs) > 0 {
		w.ids = cut(w.ids, whole.IDs, whole.Batch, from, steps)
		part.IDs = w.ids
	} else {
		w.x = cut(w.x, whole.X, whole.Batch, from*input, steps*input)
		part.X = w.x
	}
	if from > 0 {
		w.carried = spare.Resize(w.carried, len(whole.Final))
		for k, layer := range whole.Final {
			w.carried[k] = rnn.LayerState{H: append(w.carried[k].H[:0], layer.H...), C: append(w.carried[k].C[:0], layer.C...)}
		}
		part.Initial = w.carried
	}
	return part
}

// cut copies n columns of a matrix into room.
func cut[T any](room, matrix []T, rows, from, n int) []T {
	room = spare.Resize(room, rows*n)
	for r := range rows {
		copy(room[r*n:][:n], matrix[r*(len(matrix)/rows)+from:])
	}
	return room
}
