package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

// A classifier learns to recall the first of four bits.
func Example() {
	net := rnn.Geometry{Input: 1, Hidden: 8, Layers: 1}.Zeros("lstm").Network()
	net.Layers = append(net.Layers, &rnn.Last{Size: 8}, rnn.NewDense("head", 8, 2))

	data := train.Data{Input: lstmrt.Input{Batch: 16, Steps: 4}}
	for n := range 16 {
		data.X = append(data.X, float32(n&1), float32(n>>1&1), float32(n>>2&1), float32(n>>3))
		data.Classes = append(data.Classes, n&1)
	}

	trainer, err := train.New(net.Randomize(1), train.Recipe{Loss: train.CrossEntropy, Optimizer: train.Adam(0.03), BatchSize: 8})
	if err != nil {
		log.Fatal(err)
	}
	defer trainer.Close()
	if err := trainer.Fit(context.Background(), data, train.Plan{Steps: 200}); err != nil {
		log.Fatal(err)
	}
	loss, err := trainer.Evaluate(context.Background(), data)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loss %.2f after %d steps\n", loss, trainer.Steps())
	// Output: loss 0.00 after 200 steps
}
