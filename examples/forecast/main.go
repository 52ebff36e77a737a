// Forecast learns to predict the next six hours of a generated hourly series from the
// last two days, and compares that with repeating the last value on hours it has not seen.
//
//	go run ./examples/forecast
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

const (
	history = 48 // hours that a forecast sees
	horizon = 6  // hours that it predicts
	hidden  = 32
)

func main() {
	steps := flag.Int("steps", 3000, "training steps")
	flag.Parse()
	learned, repeated, err := run(context.Background(), *steps)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("root mean squared error on held-back hours:\n  the LSTM        %.3f\n  the last value  %.3f\n", learned, repeated)
}

// run returns the errors of the trained network and of repeating the last value.
func run(ctx context.Context, steps int) (learned, repeated float64, err error) {
	// The series is split before it is cut into windows, so that no hour is on both sides.
	series := generate(10_000)
	past, future := windows(series[:8000]), windows(series[8000:])
	net, err := learn(ctx, past, steps)
	if err != nil {
		return 0, 0, err
	}
	model, err := lstmrt.New(net)
	if err != nil {
		return 0, 0, err
	}
	defer model.Close()
	var out lstmrt.Output
	if err := model.Run(ctx, future.Input, &out); err != nil {
		return 0, 0, err
	}
	var lastValues []float32
	for i := range future.Targets {
		lastValues = append(lastValues, future.X[(i/horizon+1)*history-1])
	}
	return rootMeanSquare(out.Y, future.Targets), rootMeanSquare(lastValues, future.Targets), nil
}

// generate returns a daily cycle whose size follows a weekly one, on a wandering level, with noise.
func generate(hours int) []float32 {
	rng, level := rand.New(rand.NewPCG(1, 1)), 0.0
	series := make([]float32, hours)
	for hour := range series {
		day := 2 * math.Pi * float64(hour) / 24
		level = 0.99*level + 0.03*rng.NormFloat64()
		series[hour] = float32(level + (1+0.5*math.Sin(day/7))*math.Sin(day) + 0.1*rng.NormFloat64())
	}
	return series
}

// windows pairs each stretch of history with the hours that follow it.
func windows(series []float32) train.Data {
	data := train.Data{Input: lstmrt.Input{Batch: len(series) - history - horizon + 1, Steps: history}}
	for start := range data.Batch {
		data.X = append(data.X, series[start:][:history]...)
		data.Targets = append(data.Targets, series[start+history:][:horizon]...)
	}
	return data
}

func learn(ctx context.Context, data train.Data, steps int) (*rnn.Network, error) {
	net := &rnn.Network{Layers: []rnn.Layer{
		rnn.Geometry{Input: 1, Hidden: hidden, Layers: 1}.Zeros("lstm")[0],
		&rnn.Last{Size: hidden},
		rnn.NewDense("ahead", hidden, horizon),
	}}
	trainer, err := train.New(net.Randomize(1), train.Recipe{Loss: train.MSE, Optimizer: train.Adam(0.005), BatchSize: 32})
	if err != nil {
		return nil, err
	}
	defer trainer.Close()
	err = trainer.Fit(ctx, data, train.Plan{Steps: steps, Report: func(p train.Progress) error {
		if p.Step%500 == 0 {
			fmt.Printf("step %d: loss %.4f\n", p.Step, p.Loss)
		}
		return nil
	}})
	return trainer.Network(), err
}

func rootMeanSquare(got, want []float32) float64 {
	sum := 0.0
	for i := range want {
		d := float64(got[i] - want[i])
		sum += d * d
	}
	return math.Sqrt(sum / float64(len(want)))
}
