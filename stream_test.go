package lstmrt_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestStepOnItsOwnOutput(t *testing.T) {
	eachBackend(t, 1, func(t *testing.T, _ *rand.Rand, backend lstmrt.Option) {
		stack := square()
		stream := newStream(t, newModel(t, stack, backend))
		chunk, err := stream.Feed(t.Context(), stack.RandomCall(1, 3, 1).X)
		must.Succeed(t, err)
		y := chunk[2*6:]
		for range 4 {
			want := stack.NewCall(1, 1)
			want.X, want.Initial = slices.Clone(y), stream.State()
			y, err = stream.Step(y)
			must.Succeed(t, err)
			agree(t, "generating", y, stream.State(), reference(t, stack, want))
		}
	})
}

func TestBadStepsLeaveTheState(t *testing.T) {
	stack := square()
	stream := newStream(t, newModel(t, stack))
	_, err := stream.Step(stack.RandomCall(1, 1, 1).X)
	must.Succeed(t, err)
	before := stream.State()

	_, err = stream.Step(make([]float32, 12))
	must.Mention(t, err, "takes 6 features")
	_, err = stream.Feed(t.Context(), make([]float32, 7))
	must.Mention(t, err, "whole number of steps")
	_, err = stream.StepID(1)
	must.Mention(t, err, "6 features")
	must.Mention(t, stream.SetState(rnn.State{{H: make([]float32, 6)}, {C: make([]float32, 5)}}), "c_1 has 5 values")
	if y, err := stream.Feed(t.Context(), nil); len(y) != 0 || err != nil {
		t.Errorf("an empty chunk gave %v, %v", y, err)
	}
	clear(stream.State()[0].H)
	if !reflect.DeepEqual(stream.State(), before) {
		t.Error("the state changed")
	}
}

func TestSetStateCopiesAndFillsWithZeros(t *testing.T) {
	stack := square()
	stream := newStream(t, newModel(t, stack))
	_, err := stream.Step(stack.RandomCall(1, 1, 1).X)
	must.Succeed(t, err)
	h, want := []float32{1, 2, 3, 4, 5, 6}, stack.NewState(1)
	copy(want[1].H, h)
	must.Succeed(t, stream.SetState(rnn.State{{}, {H: h}}))
	clear(h)
	if got := stream.State(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBidirectionalModelsDoNotStream(t *testing.T) {
	_, err := newModel(t, rnn.Geometry{Input: 2, Hidden: 2, Layers: 1, Bidirectional: true}.Zeros("lstm")).NewStream()
	must.Mention(t, err, "bidirectional")
}
