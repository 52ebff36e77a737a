package lstmrt_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/train"
)

// Batch size and length are no part of a model. This BasicLSTMCell(5) on 4 inputs
// was saved while unrolled for batch 3 and 2 steps, and also runs one step alone.
func Example_anyBatchAndLength() {
	m, err := lstmrt.Open("testdata/cases/tf1-basic-static/model.ckpt")
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	x := make([]float32, 3*2*4)
	for i := range x {
		x[i] = float32(i) / 10
	}
	var whole, first lstmrt.Output
	if err := m.Run(context.Background(), lstmrt.Input{X: x, Batch: 3, Steps: 2}, &whole); err != nil {
		log.Fatal(err)
	}
	if err := m.Run(context.Background(), lstmrt.Input{X: x[:4], Batch: 1, Steps: 1}, &first); err != nil {
		log.Fatal(err)
	}
	fmt.Println(whole.Shape, first.Shape)
	fmt.Println("same first output:", rnn.Distance(whole.Y[:5], first.Y) < 1e-6)
	// Output:
	// [3 2 5] [1 1 5]
	// same first output: true
}

// A network's parameters are a collection of named arrays, and also one flat vector.
// They go to and from a named group of an HDF5 file.
func Example_parameters() {
	net, err := lstmrt.Load("testdata/cases/tf1-basic-static/model.ckpt")
	if err != nil {
		log.Fatal(err)
	}
	p := net.Params()
	fmt.Println(p.Len(), "arrays,", p.Size(), "elements")
	fmt.Println(p.Names(), p.Shapes())

	flat := p.Flat()
	flat[len(flat)-1] = 7
	if err := p.SetFlat(flat); err != nil {
		log.Fatal(err)
	}
	bias := p.Values()[1]
	fmt.Println("last bias:", bias[len(bias)-1])

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "params.h5")
	if err := h5.SaveGroup(path, "best", p); err != nil {
		log.Fatal(err)
	}
	if err := p.SetFlat(make([]float32, p.Size())); err != nil {
		log.Fatal(err)
	}
	if err := h5.LoadGroup(path, "best", p); err != nil {
		log.Fatal(err)
	}
	fmt.Println("restored from HDF5:", slices.Equal(p.Flat(), flat))
	// Output:
	// 2 arrays, 200 elements
	// [rnn/basic_lstm_cell/kernel rnn/basic_lstm_cell/bias] [[9 20] [20]]
	// last bias: 7
	// restored from HDF5: true
}

// TensorFlow cannot import the graph of this CudnnLSTM(1, 128), and has Adam's moments
// only as opaque cuDNN buffers. Its training goes on with no GPU, and a .lstm file
// restores the architecture, the weights and the optimizer, for any process and backend.
func Example_cudnnExportAndImport() {
	checkpoint, err := lstmrt.LoadCheckpoint("testdata/cases/tf1-cudnn-adam/model.ckpt")
	if err != nil {
		log.Fatal(err)
	}
	recipe := &checkpoint.Training.Recipe
	fmt.Println(checkpoint.Network.InputSize(), "inputs,", checkpoint.Network.OutputSize(), "units")
	fmt.Println(recipe.Optimizer.Algorithm, "at rate", recipe.Optimizer.Rate, "with moments for", len(checkpoint.Training.Moments), "arrays")

	// Train it to give zeros.
	recipe.Loss, recipe.BatchSize = train.MSE, 2
	data := train.Data{Input: lstmrt.Input{X: make([]float32, 4*3*32), Batch: 4, Steps: 3}, Targets: make([]float32, 4*3*128)}
	for i := range data.X {
		data.X[i] = float32(i%7) / 7
	}
	steps := func(n int, from *rnn.Checkpoint) *rnn.Checkpoint {
		trainer, err := train.Resume(from, lstmrt.WithBackend("cpu"))
		if err != nil {
			log.Fatal(err)
		}
		defer trainer.Close()
		if err := trainer.Fit(context.Background(), data, train.Plan{Steps: n}); err != nil {
			log.Fatal(err)
		}
		return trainer.Checkpoint()
	}

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "model.lstm")
	if err := lstmrt.SaveCheckpoint(path, steps(3, checkpoint)); err != nil {
		log.Fatal(err)
	}
	restored, err := lstmrt.LoadCheckpoint(path)
	if err != nil {
		log.Fatal(err)
	}
	resumed, unbroken := steps(3, restored), steps(6, checkpoint)
	fmt.Println("restored at step", restored.Training.Step, "and trained to step", resumed.Training.Step)
	fmt.Println("same as without the break:", reflect.DeepEqual(resumed, unbroken))
	// Output:
	// 32 inputs, 128 units
	// adam at rate 0.001 with moments for 3 arrays
	// restored at step 3 and trained to step 6
	// same as without the break: true
}

func ExampleStream() {
	m, err := lstmrt.Open("testdata/cases/tf1-basic-static/model.ckpt")
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	s, err := m.NewStream()
	if err != nil {
		log.Fatal(err)
	}
	for _, x := range [][]float32{{1, 0, 0, 0}, {0, 1, 0, 0}} {
		y, err := s.Step(x)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(y), "outputs")
	}
	// Output:
	// 5 outputs
	// 5 outputs
}
