//go:build cuda && cgo && linux

package lstmrt_test

import (
	"math/rand/v2"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestGradientsOnTheCard(t *testing.T) {
	standin.Watch(t)
	gpu, err := cudnn.Open(cudnn.Options{})
	if err != nil {
		standin.SkipWithoutGPU(t, err)
	}
	t.Cleanup(func() { must.Succeed(t, gpu.Close()) })

	backend, menu := lstmrt.WithBackend("cudnn"), rnntest.Everything
	matchPyTorch(t, backend)
	menu.Variants = rnntest.Variants[:4] // those of the biases
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		net := rnntest.RandomNetwork(rng, menu)
		matchFiniteDifferences(t, rng, net, backend)
		if freezeSome(t, rng, net, backend); t.Failed() {
			t.Fatal("with seed", seed)
		}
	}
}
