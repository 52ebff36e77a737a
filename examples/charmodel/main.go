// Charmodel learns to predict the next character of the Go source that comes with the
// toolchain, and then writes some of its own.
//
//	go run ./examples/charmodel
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/train"
)

const (
	characters = 128 // ASCII
	features   = 32  // of each character's embedding
	window     = 64  // characters in each training sequence
)

func main() {
	hidden := flag.Int("hidden-size", 128, "units in the LSTM")
	steps := flag.Int("steps", 1500, "training steps")
	flag.Parse()
	if err := run(context.Background(), *hidden, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, hidden, steps int) error {
	text, err := goSource(ctx)
	if err != nil {
		return err
	}
	net, _, err := learn(ctx, text, hidden, steps)
	if err != nil {
		return err
	}
	written, err := sample(ctx, net, "\nfunc ", 800)
	fmt.Println(written)
	return err
}

// goSource returns the ASCII characters of the standard library's go/ packages, without their tests.
func goSource(ctx context.Context) ([]byte, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("asking the go command for its source: %w", err)
	}
	dir := filepath.Join(string(bytes.TrimSpace(root)), "src", "go")
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*.go"))
	var text []byte
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text = append(text, source...)
	}
	if len(text) == 0 {
		return nil, fmt.Errorf("there is no Go source in %s", dir)
	}
	return slices.DeleteFunc(text, func(c byte) bool { return c >= characters }), nil
}

// learn returns a trained network, and its loss on the end of the text, which it does not train on.
func learn(ctx context.Context, text []byte, hidden, steps int) (net *rnn.Network, loss float64, err error) {
	lstm := rnn.Geometry{Input: features, Hidden: hidden, Layers: 1}
	if err := lstm.Validate(); err != nil {
		return nil, 0, err
	}
	net = &rnn.Network{Layers: []rnn.Layer{
		rnn.NewEmbedding("embedding", characters, features),
		lstm.Zeros("lstm")[0],
		rnn.NewDense("next", hidden, characters),
		&rnn.Activate{Size: characters, Activation: rnn.Activation{Function: rnn.Softmax}},
	}}
	recipe := train.Recipe{Loss: train.CrossEntropy, Optimizer: train.Adam(0.01), BatchSize: 32, ClipNorm: 1, Validation: 0.02}
	trainer, err := train.New(net.Randomize(1), recipe)
	if err != nil {
		return nil, 0, err
	}
	defer trainer.Close()

	// Each character's class is the character after it.
	ids, windows := toIDs(text), (len(text)-1)/window
	data := train.Data{
		Input:   lstmrt.Input{IDs: ids[:windows*window], Batch: windows, Steps: window},
		Classes: ids[1:][:windows*window],
	}
	err = trainer.Fit(ctx, data, train.Plan{Steps: steps, ValidateEvery: 250, Report: func(p train.Progress) error {
		if p.Validated {
			fmt.Printf("step %d: %.2f bits for each held-back character\n", p.Step, p.ValidationLoss/math.Ln2)
		}
		return nil
	}})
	return trainer.Network(), trainer.ValidationLoss(), err
}

func toIDs(text []byte) []int {
	ids := make([]int, len(text))
	for i, c := range text {
		ids[i] = int(c)
	}
	return ids
}

// sample continues a prompt to the given length. The stream carries the state from one character to the next.
func sample(ctx context.Context, net *rnn.Network, prompt string, length int) (string, error) {
	model, err := lstmrt.New(net)
	if err != nil {
		return "", err
	}
	defer model.Close()
	stream, err := model.NewStream()
	if err != nil {
		return "", err
	}
	text, rng := []byte(prompt), rand.New(rand.NewPCG(1, 1))
	y, err := stream.FeedIDs(ctx, toIDs(text))
	for err == nil && len(text) < length {
		c := draw(rng, y[len(y)-characters:])
		text = append(text, c)
		y, err = stream.StepID(int(c))
	}
	return string(text), err
}

// draw picks a printable character, and favours the likely ones a little more than the model does.
func draw(rng *rand.Rand, probabilities []float32) (drawn byte) {
	const temperature = 0.7
	total := 0.0
	for c := range byte(characters) {
		if c == '\t' || c == '\n' || ' ' <= c && c <= '~' {
			weight := math.Pow(float64(probabilities[c]), 1/temperature)
			if total += weight; rng.Float64()*total < weight {
				drawn = c
			}
		}
	}
	return drawn
}
