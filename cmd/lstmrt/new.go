package main

import "github.com/lstmrt/lstmrt/rnn"

type newCommand struct {
	ModelOutput
	InputSize     int    `required:"" placeholder:"N" help:"The number of features in each step of the input."`
	HiddenSize    int    `required:"" placeholder:"N" help:"The number of units in each layer and direction."`
	Layers        int    `default:"1" placeholder:"N" help:"The number of layers; by default ${default}."`
	Bidirectional bool   `help:"Give each layer two directions."`
	Seed          uint64 `placeholder:"N" help:"Equal seeds give equal files; by default 0."`
}

func (*newCommand) Help() string {
	return `The weights are uniform within ±1/√hidden-size, as PyTorch draws them.

Example:

	lstmrt new model.lstm --input-size 32 --hidden-size 128 --layers 2`
}

func (n *newCommand) geometry() rnn.Geometry {
	return rnn.Geometry{Input: n.InputSize, Hidden: n.HiddenSize, Layers: n.Layers, Bidirectional: n.Bidirectional}
}

func (n *newCommand) AfterApply() error { return n.geometry().Validate() }

func (n *newCommand) Run() error {
	return n.save(&rnn.Checkpoint{Network: n.geometry().Zeros("lstm").Randomize(n.Seed).Network()})
}
