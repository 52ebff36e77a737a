//go:build cuda && cgo && linux

package serve

import (
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
)

func TestAfterAFatalFaultOfTheGPU(t *testing.T) {
	const onGPU = `lstmrt_model_on_gpu{model="m"}`
	// The call is large enough for auto to send it to the card.
	network := rnn.Geometry{Input: 8, Hidden: 256, Layers: 1}.Zeros("lstm").Randomize(1).Network()
	for backend, status := range map[string]int{"auto": 200, "cudnn": 503} {
		t.Run(backend, func(t *testing.T) {
			standin.Need(t)
			f := newFixture(t, network, Config{}, lstmrt.WithBackend(backend)).listen()
			if must.Get(f.Metrics())[onGPU] != 1 {
				t.Fatal(f.m.Placement())
			}
			standin.FailCall(len(standin.Trace()), true)
			in := f.input(1, 32, 20)
			if got, err := f.client(load.HTTP).Infer(t.Context(), f.request(in)); (err == nil) != (status == 200) {
				t.Errorf("the request gave %v", err)
			} else if err == nil {
				f.agree(got, in)
			}
			f.expect(status, "ready", "/v2/health/ready", "")
			f.expect(status, "ready", "/v2/models/m/ready", "")
			if must.Get(f.Metrics())[onGPU] != 0 {
				t.Error("the metrics say that the GPU is still in use")
			}
		})
	}
}
