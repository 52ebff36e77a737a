package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/rnn"
)

type verifyCommand struct {
	BatchJob
	Expect string  `required:"" placeholder:"FILE" help:"The expected arrays, as .npz, .npy or JSON; - for standard input."`
	Atol   float64 `default:"1e-5" placeholder:"A" help:"The largest difference allowed in any element; by default ${default}."`
}

func (*verifyCommand) Help() string {
	return `Each expected array must be in the output, with the same shape, with NaN in the same places, and within --atol elsewhere. An expected array with no name is y.

Example:

	lstmrt verify model.lstm --input input.npz --expect expected.npz --atol 1e-4`
}

func (v *verifyCommand) Validate() error {
	if v.Atol < 0 || !finite(v.Atol) {
		return fmt.Errorf("--atol is %v; it must be finite and at least 0", v.Atol)
	}
	if v.Input == standardStream && v.Expect == standardStream {
		return errors.New("only one of --input and --expect can be standard input")
	}
	return nil
}

func (v *verifyCommand) Run(ctx context.Context, c *console) error {
	expected, err := c.readArrays(v.Expect, exchange.Y)
	if err != nil {
		return err
	}
	if len(expected) == 0 {
		return inFile(v.Expect, errors.New("it holds no arrays, so there is nothing to verify"))
	}
	output, err := v.compute(ctx, c)
	if err != nil {
		return err
	}
	var failed []string
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		verdict := "ok  "
		finding, ok := compare(output, name, expected[name], v.Atol)
		if finding = printable(name) + " " + finding; !ok {
			verdict, failed = "FAIL", append(failed, finding)
		}
		if _, err := fmt.Fprintln(c.out, verdict, finding); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return inFile(v.Expect, fmt.Errorf("the output fails in %d of %s, with --atol %g; the first: %s",
			len(failed), count(len(expected), "array"), v.Atol, failed[0]))
	}
	return nil
}

func compare(output []array.Named, name string, want array.Array, atol float64) (finding string, ok bool) {
	i := slices.IndexFunc(output, func(a array.Named) bool { return a.Name == name })
	if i < 0 {
		names := make([]string, len(output))
		for k, a := range output {
			names[k] = a.Name
		}
		return fmt.Sprintf("is not in the output; name it as one of %s, as in numpy.savez(file, y=y)", strings.Join(names, ", ")), false
	}
	if !slices.Equal(output[i].Shape, want.Shape) {
		finding = fmt.Sprintf("has shape %v, expected %v", output[i].Shape, want.Shape)
		if name == exchange.Y && len(output[i].Shape) == len(want.Shape)+1 {
			finding += "; to keep one step of each sequence, add last or final to --chain"
		}
		return finding, false
	}
	got, values := output[i].Floats, want.Float32s()
	worst := rnn.Distance(got, values)
	finding = fmt.Sprintf("%v differs by at most %.3g", want.Shape, worst)
	if worst <= atol {
		return finding, true
	}
	at := 0
	for rnn.Distance(got[at:at+1], values[at:at+1]) < worst {
		at++
	}
	return fmt.Sprintf("%s: element %v is %v, expected %v", finding, array.Index(want.Shape, at), got[at], values[at]), false
}
