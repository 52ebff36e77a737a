package main

import (
	"cmp"
	"fmt"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

type newCommand struct {
	ModelOutput
	InputSize     int    `required:"" placeholder:"N" help:"The number of features in each step of the input or, with --vocabulary, of the embedding."`
	HiddenSize    int    `required:"" placeholder:"N" help:"The number of units in each layer and direction."`
	Layers        int    `default:"1" placeholder:"N" help:"The number of layers; by default ${default}."`
	Bidirectional bool   `help:"Give each layer two directions."`
	Outputs       *int   `placeholder:"N" help:"End in a dense layer of this size, at every step."`
	Vocabulary    *int   `placeholder:"N" help:"Start with an embedding of this many token ids."`
	Seed          uint64 `placeholder:"N" help:"Equal seeds give equal files; by default 0."`
}

func (*newCommand) Help() string {
	return `The weights are uniform, at PyTorch's scales: within ±1/√hidden-size in an LSTM, within ±1/√inputs in a dense layer, and of variance 1 in an embedding.

Examples:

	lstmrt new model.lstm --input-size 32 --hidden-size 128 --layers 2
	lstmrt new words.lstm --vocabulary 5000 --input-size 64 --hidden-size 256 --outputs 5000`
}

func (n *newCommand) geometry() rnn.Geometry {
	return rnn.Geometry{Input: n.InputSize, Hidden: n.HiddenSize, Layers: n.Layers, Bidirectional: n.Bidirectional}
}

// top is the number of features that the last LSTM gives.
func (n *newCommand) top() int { return n.geometry().LayerInput(n.Layers) }

func (n *newCommand) AfterApply() error {
	if err := n.geometry().Validate(); err != nil {
		return err
	}
	return cmp.Or(checkMatrix("vocabulary", n.Vocabulary, n.InputSize), checkMatrix("outputs", n.Outputs, n.top()))
}

// checkMatrix checks a flag that gives one side of a matrix.
func checkMatrix(flag string, size *int, other int) error {
	if limit := min(rnn.MaxSize, rnn.MaxWeights/other); size != nil && *size > limit {
		return fmt.Errorf("--%s is %d; at these sizes it must be at most %d", flag, *size, limit)
	}
	return atLeast(flag, size, 1)
}

func (n *newCommand) Run(c *console) error {
	net := n.geometry().Zeros("lstm").Network()
	if ids := n.Vocabulary; ids != nil {
		net.Layers = append([]rnn.Layer{rnn.NewEmbedding("embedding", *ids, n.InputSize)}, net.Layers...)
	}
	if size := n.Outputs; size != nil {
		net.Layers = append(net.Layers, rnn.NewDense("dense", n.top(), *size))
	}
	return n.save(&rnn.Checkpoint{Network: net.Randomize(n.Seed)}, lstmrt.WithAdvice(c.report))
}
