// Command lstmrt runs, inspects and converts LSTM models. docs/cli.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"
)

// The exit statuses besides 0.
const (
	failure    = 1
	wrongUsage = 2
)

// A usageError is wrong usage that shows only once a file is read.
type usageError struct{ error }

// commands has a field for each command. Its Run method may take a context.Context and a *console.
type commands struct {
	Version kong.VersionFlag `help:"Print the version."`

	Run     runCommand     `cmd:"" help:"Run a batch of sequences through a model."`
	Stream  streamCommand  `cmd:"" help:"Answer each line of JSON with a line, carrying the state."`
	Inspect inspectCommand `cmd:"" help:"Describe a file's layers, tensors and settings."`
	Convert convertCommand `cmd:"" help:"Write a model in another format."`
	Verify  verifyCommand  `cmd:"" help:"Check a model's output against expected arrays."`
	New     newCommand     `cmd:"" help:"Write a model with random weights."`
	Train   trainCommand   `cmd:"" help:"Train a model on a file of data, or resume its training."`
	Bench   benchCommand   `cmd:"" help:"Time a model, or the standard shapes."`
	Serve   serveCommand   `cmd:"" help:"Serve models over HTTP and gRPC, to clients of Triton and KServe."`
	Doctor  doctorCommand  `cmd:"" help:"Describe this machine and test each backend."`
}

const description = `Run LSTMs that were trained in TensorFlow, cuDNN or PyTorch, on a CPU or an NVIDIA GPU.

Examples:

	lstmrt inspect model.ckpt
	lstmrt run model.ckpt --input input.npz --output output.npz
	lstmrt convert model.ckpt model.lstm

The exit status is 0 for success, 1 for failure and 2 for wrong usage.`

// A console is the standard input, output and error.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// report prints an error or a notice.
func (c *console) report(message string) {
	fmt.Fprintln(c.err, "lstmrt:", printableLines(message))
}

func main() {
	os.Exit(execute(context.Background(), os.Args[1:], &console{os.Stdin, os.Stdout, os.Stderr}))
}

// newParser calls exit once it has printed help or the version.
func newParser(ctx context.Context, into *commands, c *console, exit func(int)) *kong.Kong {
	return kong.Must(into,
		kong.Name("lstmrt"), kong.Description(description), kong.Writers(c.out, c.err),
		kong.Vars{"version": "lstmrt " + versions()["lstmrt"]},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Exit(exit), kong.WithHyphenPrefixedParameters(true),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(c))
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string, c *console) int {
	helped := false
	parser := newParser(ctx, new(commands), c, func(int) { helped = true })
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:len(args):len(args)], "--help")
	}
	parsed, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		c.report(err.Error() + "\nSee lstmrt --help, or lstmrt COMMAND --help.")
		return wrongUsage
	}
	if err := parsed.Run(); err != nil {
		c.report(err.Error())
		if _, ok := errors.AsType[usageError](err); ok {
			return wrongUsage
		}
		return failure
	}
	return 0
}
