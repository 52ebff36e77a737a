package train_test

import (
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable"
	"github.com/lstmrt/lstmrt/train"
)

// withMeta gives every checkpoint one graph, or none.
type withMeta struct {
	fs.FS
	name string
}

func (w withMeta) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, ".meta") {
		name = w.name
	}
	return w.FS.Open(name)
}

func TestTensorFlowRunsGoOn(t *testing.T) {
	files := archive(t, "tensorflow1")
	for _, c := range []struct {
		name string
		fsys fs.FS
		step int64
		rate float64 // if the file does not record it
	}{
		{"language_model", files, 106, 0}, {"renamed", files, 6, 0}, {"scoped", files, 6, 0.02}, {"scoped", withMeta{files, "none"}, 6, 0.02},
	} {
		t.Run(c.name, func(t *testing.T) {
			var r run
			decodeJSON(t, files, c.name+"/run.json", &r)
			options := []lstmrt.Option{lstmrt.WithChain(r.Chain), lstmrt.WithForgetBias(1)}
			checkpoint := must.Get(lstmrt.LoadCheckpointFS(c.fsys, c.name+"/middle", options...))
			if checkpoint.Training == nil || checkpoint.Training.Step != c.step {
				t.Fatalf("got %+v, want step %d", checkpoint.Training, c.step)
			}
			if i := slices.IndexFunc(checkpoint.Tensors, func(t rnn.Tensor) bool { return t.Restored != (t.Role == rnn.Optimizer) }); i >= 0 {
				t.Errorf("got %+v", checkpoint.Tensors[i])
			}
			recipe := &checkpoint.Training.Recipe
			recipe.Loss, recipe.BatchSize, recipe.Optimizer.Rate = r.Recipe.Loss, r.Data.Batch, recipe.Optimizer.Rate+c.rate
			trainer := resume(t, checkpoint)
			sameLosses(t, fit(t, trainer, r.Data, len(r.Losses)), r.Losses)
			want := must.Get(lstmrt.LoadFS(withMeta{files, c.name + "/middle.meta"}, c.name+"/end", options...))
			sameWeights(t, trainer.Network(), want, tolerance)
		})
	}
}

func TestNadamIsNotTakenForAdam(t *testing.T) {
	if got := must.Get(lstmrt.LoadCheckpointFS(archive(t, "tensorflow1"), "nadam/middle", lstmrt.WithChain("lstm"))); got.Training != nil {
		t.Errorf("got %+v", got.Training.Recipe)
	}
}

// The reference is TensorFlow's formula in float64, on the opaque buffers as they are stored.
func TestCudnnLSTMGoesOnWithItsMoments(t *testing.T) {
	files := os.DirFS("../testdata/cases/tf1-cudnn-adam")
	stored := must.Get(bundle.Open(files, "model.ckpt"))
	buffer := func(slot string) []float32 {
		return must.Get(stored.Read(stored.Tensors[slices.IndexFunc(stored.Tensors, func(t *bundle.Tensor) bool { return t.Name == "cudnn_lstm/opaque_kernel"+slot })]))
	}
	weights, m, v := buffer(""), buffer("/Adam"), buffer("/Adam_1")

	checkpoint := must.Get(lstmrt.LoadCheckpointFS(files, "model.ckpt"))
	if net := must.Get(lstmrt.LoadFS(files, "model.ckpt")); !reflect.DeepEqual(net, checkpoint.Network) {
		t.Error("Load gives another network")
	}
	data := train.Data{Input: lstmrt.Input{X: make([]float32, 2*3*32), Batch: 2, Steps: 3}, Targets: make([]float32, 2*3*128)}
	rnntest.Fill(rand.New(rand.NewPCG(1, 1)), data.X)
	checkpoint.Training.Recipe.Loss, checkpoint.Training.Recipe.BatchSize = train.MSE, 2
	trainer, layout := resume(t, checkpoint, lstmrt.WithBackend("cpu")), saveable.LayoutOf(checkpoint.Network.LSTMs())

	for step := 1.0; step <= 3; step++ {
		gradient := must.Get(saveable.ToOpaque(layout, gradientOfMeanSquare(t, must.Get(saveable.FromOpaque(layout, "lstm", weights)).Network(), data.Input)))
		rate := 0.001 * math.Sqrt(1-math.Pow(0.999, step)) / (1 - math.Pow(0.9, step))
		for i, g := range gradient {
			m[i], v[i] = m[i]+(g-m[i])*0.1, v[i]+(g*g-v[i])*0.001
			weights[i] -= float32(rate * float64(m[i]) / (math.Sqrt(float64(v[i])) + 1e-8))
		}
		must.Get(trainer.Step(t.Context(), data))
		if d := rnn.Distance(must.Get(saveable.ToOpaque(layout, trainer.Network().LSTMs())), weights); d > 1e-6 {
			t.Errorf("after step %v the buffer is off by %g", step, d)
		}
	}
}

func gradientOfMeanSquare(t *testing.T, net *rnn.Network, in lstmrt.Input) rnn.Stack {
	d := must.Get(lstmrt.NewDifferentiator(net))
	defer d.Close()
	var out lstmrt.Output
	must.Succeed(t, d.Forward(t.Context(), in, &out))
	for i := range out.Y {
		out.Y[i] *= 2 / float32(len(out.Y))
	}
	return must.Get(d.Backward(t.Context(), out.Y, nil)).Network.LSTMs().Clone()
}
