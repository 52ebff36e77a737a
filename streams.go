package lstmrt

import (
	"context"
	"errors"
	"fmt"
)

// RunStreams advances any of the model's streams in one call, which is much faster than
// stepping each alone. It is [Model.Run] where sequence b starts from the state of
// streams[b], and leaves its final state there. in.Batch is the number of streams, and
// in.State is empty. A call that fails leaves every stream as it was.
func (m *Model) RunStreams(ctx context.Context, streams []*Stream, in Input, out *Output) error {
	if out == nil {
		return errNilOutput
	}
	if err := m.checkBatch(streams, &in); err != nil {
		return err
	}
	out.gathered = m.lstms.ResizeState(out.gathered, len(streams))
	in.State = out.gathered
	for b, s := range streams {
		for k, layer := range s.state {
			copy(in.State[k].H[b*len(layer.H):], layer.H)
			copy(in.State[k].C[b*len(layer.C):], layer.C)
		}
	}
	if err := m.Run(ctx, in, out); err != nil {
		return err
	}
	for b, s := range streams {
		for k, layer := range s.state {
			copy(layer.H, out.State[k].H[b*len(layer.H):])
			copy(layer.C, out.State[k].C[b*len(layer.C):])
		}
	}
	return nil
}

func (m *Model) checkBatch(streams []*Stream, in *Input) error {
	if in.Batch != len(streams) {
		return fmt.Errorf("there are %d streams, but the batch has %d sequences; give one for each", len(streams), in.Batch)
	}
	if len(in.State) != 0 {
		return errors.New("the input has a state, but streams carry their own; leave it empty, and use Stream.SetState")
	}
	for b, s := range streams {
		if s == nil || s.model != m {
			return fmt.Errorf("streams[%d] is not from this model's NewStream", b)
		}
		s.row = b
	}
	for b, s := range streams {
		if s.row != b {
			return fmt.Errorf("streams[%d] and streams[%d] are the same stream; give it all its steps as one sequence", b, s.row)
		}
	}
	return nil
}
