//go:build cuda && cgo && linux

package train_test

import (
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cudnn"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/internal/must"
)

func TestTrainingOnTheCard(t *testing.T) {
	standin.Watch(t)
	gpu, err := cudnn.Open(cudnn.Options{})
	if err != nil {
		standin.SkipWithoutGPU(t, err)
	}
	t.Cleanup(func() { must.Succeed(t, gpu.Close()) })
	matchOracles(t, lstmrt.WithBackend("cudnn"))
	changeBackends(t, "cudnn")
}
