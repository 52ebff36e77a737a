package train_test

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

const tolerance = 1e-5

func decodeJSON(t *testing.T, fsys fs.FS, name string, into any) {
	must.Succeed(t, json.Unmarshal(must.Get(fs.ReadFile(fsys, name)), into))
}

func sameLosses(t *testing.T, got []train.Progress, want []float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(p train.Progress, loss float64) bool { return math.Abs(p.Loss-loss) < tolerance }) || len(want) == 0 {
		t.Errorf("got %v, want the losses %v", got, want)
	}
}

func TestFiveAdamSteps(t *testing.T) {
	for _, backend := range cpuBackends {
		t.Run(backend, func(t *testing.T) { matchOracles(t, lstmrt.WithBackend(backend)) })
	}
}

// matchOracles trains on all of testdata/training.
func matchOracles(t *testing.T, backend lstmrt.Option) {
	root := os.DirFS("../testdata/training")
	for _, name := range []string{"train-plain", "train-bidirectional-lengths", "train-projection", "train-classifier"} {
		t.Run(name, func(t *testing.T) { matchOracle(t, must.Get(fs.Sub(root, name)), backend) })
	}
}

func matchOracle(t *testing.T, dir fs.FS, backend lstmrt.Option) {
	var oracle struct {
		Loss    string
		Losses  []float64
		OneBias []float64 `json:"losses_one_bias"`
	}
	decodeJSON(t, dir, "oracle.json", &oracle)
	arrays := func(name string) map[string]array.Array {
		return must.Get(npy.ParseArchive(must.Get(fs.ReadFile(dir, name))))
	}
	recipe, chain := train.Recipe{Loss: train.MSE, Optimizer: train.Adam(1e-3), BatchSize: 100}, ""
	data := train.Data{Targets: arrays("targets.npz")["target"].Floats}
	if oracle.Loss != "mse" {
		recipe.Loss, chain, data.Classes = train.CrossEntropy, "embedding:embedding,lstm,last,dense:fc", must.Get(arrays("targets.npz")["target"].Integers())
	}
	load := func(name string) *rnn.Network {
		return must.Get(lstmrt.LoadFS(dir, name+".safetensors", lstmrt.WithChain(chain)))
	}
	model := must.Get(lstmrt.New(load("model"), lstmrt.WithBackend("cpu")))
	defer model.Close()
	data.Input = must.Get(exchange.Input(model, arrays("input.npz")))

	match := func(net *rnn.Network, losses []float64, want *rnn.Network) {
		t.Helper()
		trainer := start(t, net, recipe, backend)
		sameLosses(t, fit(t, trainer, data, 5), losses)
		sameWeights(t, trainer.Network(), want, tolerance)
	}
	match(load("model"), oracle.Losses, load("adam"))
	match(withOneBias(load("model")), oracle.OneBias, withOneBias(load("adam_one_bias")))
	recipe.Frozen = slices.DeleteFunc(load("model").Params().Names(), func(name string) bool { return !strings.HasSuffix(name, "/recurrent_bias") })
	match(load("model"), oracle.OneBias, load("adam_one_bias"))
}

func withOneBias(net *rnn.Network) *rnn.Network {
	for _, l := range net.LSTMs() {
		for i := range l.Cells {
			l.Cells[i].Bias, l.Cells[i].RecurrentBias = l.Cells[i].TotalBias(), nil
		}
	}
	return net
}

// A run is what a script in testdata recorded.
type run struct {
	Chain      string
	Recipe     train.Recipe
	Data       train.Data
	Losses     []float64
	Validation float64
}

func archive(t *testing.T, name string) fs.FS {
	files := must.Get(zip.OpenReader("testdata/" + name + ".zip"))
	t.Cleanup(func() { files.Close() })
	return files
}

func TestRecipesMatchPyTorch(t *testing.T) {
	files := archive(t, "pytorch")
	names := must.Get(fs.Glob(files, "*/run.json"))
	if len(names) == 0 {
		t.Fatal("found no runs")
	}
	for _, name := range names {
		t.Run(path.Dir(name), func(t *testing.T) {
			var r run
			decodeJSON(t, files, name, &r)
			chain := lstmrt.WithChain(r.Chain)
			trainer := start(t, must.Get(lstmrt.LoadFS(files, "start.safetensors", chain)), r.Recipe)
			progress := fit(t, trainer, r.Data, len(r.Losses))
			sameLosses(t, progress, r.Losses)
			sameWeights(t, trainer.Network(), must.Get(lstmrt.LoadFS(files, path.Dir(name)+"/end.safetensors", chain)), tolerance)
			if got := progress[len(progress)-1].ValidationLoss; math.Abs(got-r.Validation) > tolerance {
				t.Errorf("the validation loss is %v, want %v", got, r.Validation)
			}
		})
	}
}
