package main

import (
	"context"
	"fmt"
	"io"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/internal/exchange"
)

// BatchJob is a model and a file of input for it.
type BatchJob struct {
	ModelFile
	Input     string       `short:"i" required:"" placeholder:"FILE" help:"The input arrays, as .npz, .npy or JSON; - for standard input."`
	Computing ComputeFlags `embed:""`
}

func (j *BatchJob) compute(ctx context.Context, c *console) ([]array.Named, error) {
	model, err := j.open(&j.Computing)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	arrays, err := c.readArrays(j.Input, exchange.X)
	if err != nil {
		return nil, err
	}
	in, err := exchange.Input(model, arrays)
	if err != nil {
		return nil, inFile(j.Input, err)
	}
	var out lstmrt.Output
	if err := model.Run(ctx, in, &out); err != nil {
		return nil, inFile(j.Input, err)
	}
	return exchange.Output(model, &out), nil
}

type runCommand struct {
	BatchJob
	Output string `short:"o" default:"-" placeholder:"FILE" help:"Where to write: .npz, .npy (y alone) or .json. By default JSON on standard output."`

	write datafile.Writer
}

func (*runCommand) Help() string {
	return `The input holds x [batch, steps, features], or token ids [batch, steps] for a model with an embedding, and optionally lengths [batch] and an initial state h_K and c_K [directions, batch, size] for LSTM layer K. An array with no name is x. The output holds y [batch, steps, outputs], or [batch, outputs] for a model that gives one answer for a sequence, and the final h_K and c_K.

Examples:

	lstmrt run model.ckpt --input input.npz --output output.npz
	lstmrt run model.safetensors --layer encoder --input x.npy
	echo '{"x": [[[0.1, 0.2], [0.3, 0.4]]]}' | lstmrt run model.lstm --input -`
}

func (r *runCommand) Validate() (err error) {
	r.write, err = datafile.WriterFor(r.Output)
	return err
}

func (r *runCommand) Run(ctx context.Context, c *console) error {
	// Replacing the file behind /dev/stdout would lose what the shell appends to.
	toStdout := r.Output == standardStream || r.Output == "/dev/stdout"
	if !toStdout && (sameFile(r.Output, r.Input) || sameFile(r.Output, r.Model) || inCheckpoint(r.Output)) {
		return fmt.Errorf("--output %q would replace the input or a model; choose another name", r.Output)
	}
	arrays, err := r.compute(ctx, c)
	if err != nil {
		return err
	}
	if toStdout {
		return r.write(c.out, arrays)
	}
	return atomicfile.Write(r.Output, func(w io.Writer) error { return r.write(w, arrays) })
}
