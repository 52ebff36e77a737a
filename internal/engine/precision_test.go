package engine

import (
	"errors"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestPlacementTellsThePrecision(t *testing.T) {
	stack := rnn.Geometry{Input: 64, Hidden: 64, Layers: 1}.Zeros("lstm").Randomize(1)
	for _, o := range []backend{{}, {Precision: "float32"}, {Precision: "int16"}, {Precision: "int16", Backend: "gonum"}} {
		e, call := rnntest.Compile(t, o, stack).(asProgram), stack.RandomCall(2, 3, 1)
		want := call.Twin()
		if err := errors.Join(e.Run(t.Context(), call), rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), want)); err != nil {
			t.Fatal(err)
		}
		p, d := e.Placement(), call.Distance(&want)
		if p.Int16 != (d > 2e-6) || p.Int16 != strings.Contains(p.String(), "int16") || p.Int16 && o.Precision != "int16" || strings.Contains(p.Reason, "probe") {
			t.Errorf("%+v: %v is off by %g", o, p, d)
		}
	}
}

func TestPrecisionRefusals(t *testing.T) {
	for want, o := range map[string]Options{"use float32 or int16": {Precision: "float16"}, "has no int16": {Precision: "int16", Backend: "cudnn"}} {
		if _, err := New(smallStack().Network(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if o.Backend == "" {
			tape, err := NewTape(smallStack().Network(), o)
			if err != nil || tape.Close() != nil {
				t.Errorf("training did not ignore the precision: %v", err)
			}
		}
	}
}
