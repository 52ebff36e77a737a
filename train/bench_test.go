package train_test

import (
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// BenchmarkStep is for profiles. bench/peers compares with PyTorch.
func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct {
		name string
		rnn.Geometry
		batch, steps int
	}{
		{"batch-50", rnn.Geometry{Input: 10, Hidden: 50, Layers: 2}, 8, 60},
		{"batch-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 32, 100},
		{"batch-512x2", rnn.Geometry{Input: 256, Hidden: 512, Layers: 2}, 64, 50},
	} {
		b.Run(shape.name, func(b *testing.B) {
			stack := shape.Zeros("lstm").Randomize(1)
			call := stack.RandomCall(shape.batch, shape.steps, 1)
			data := train.Data{Input: lstmrt.Input{X: call.X, Batch: shape.batch, Steps: shape.steps}, Targets: call.Y}
			for i := range data.Targets {
				data.Targets[i] = call.X[i%len(call.X)]
			}
			trainer := start(b, stack.Network(), plain(), lstmrt.WithBackend("cpu"))
			must.Get(trainer.Step(b.Context(), data))
			for b.Loop() {
				must.Get(trainer.Step(b.Context(), data))
			}
		})
	}
}
