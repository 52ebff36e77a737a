package bench

import (
	"context"
	"errors"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/rnn"
)

// Parts returns contenders that each do one part of a call to a stack of standard cells,
// and nothing else. Raced beside the call, they show what keeps it from its [Machine.Limit]:
//
//   - products: each matrix in turn, as the probe that multiplies or the one that reads, whichever is slower;
//   - activations: three sigmoids and two tanhs for each unit, on values in L1;
//   - waits: one sequence through the same layers and steps, with one input and one unit.
func (m *Machine) Parts(ctx context.Context, stack rnn.Stack, in lstmrt.Input) ([]Contender, error) {
	if m == nil || m.threads > 1 {
		return nil, errors.New("the parts of a call are timed on one thread, in float32, with the avx512 or avx2 kernels")
	}
	activate, err := activations(stack, in)
	if err != nil {
		return nil, err
	}
	wait, err := waits(ctx, stack, in)
	return []Contender{
		{Name: "products", Run: m.products(stack, in, m.flopRate(), m.readRate)}, {Name: "activations", Run: activate}, {Name: "waits", Run: wait},
	}, err
}

func inTurn(jobs ...func()) func() error {
	return func() error {
		for _, job := range jobs {
			job()
		}
		return nil
	}
}

func (m *Machine) products(stack rnn.Stack, in lstmrt.Input, flopRate float64, readRate func(bytes int) float64) func() error {
	// product stands for multiplying some rows by a matrix, which has to be read so many times.
	product := func(weights, rows, passes int) func() {
		bytes, multiplyAdds := floatBytes*weights, int64(rows)*int64(weights)
		if float64(passes)*float64(bytes)/readRate(bytes) > 2*float64(multiplyAdds)/flopRate {
			return m.reader(bytes, passes)
		}
		return func() {
			for left := multiplyAdds / int64(m.multiplyAdds); left > 0; left -= probeTurns {
				m.multiply(int(min(left, probeTurns)))
			}
		}
	}
	var jobs []func()
	longest, all := stepsOf(in)
	for _, layer := range stack {
		for _, c := range layer.Cells {
			jobs = append(jobs, product(c.Input*rnn.Gates*c.Hidden, all, 1), product(c.Output*rnn.Gates*c.Hidden, all-zeroSteps(in)*in.Batch, longest-zeroSteps(in)))
		}
	}
	return inTurn(jobs...)
}

func activations(stack rnn.Stack, in lstmrt.Input) (func() error, error) {
	_, steps := stepsOf(in)
	units := 0
	for _, layer := range stack {
		units += steps * len(layer.Cells) * layer.Cells[0].Hidden
	}
	backend, err := cpu.New(cpu.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	values := make([]float32, 4096) // the kernels take the same time for any
	times := func(n int, f rnn.Function) func() {
		return func() {
			for left := n * units; left > 0; left -= len(values) {
				backend.Activate(rnn.Activation{Function: f}, values[:min(left, len(values))], 1)
			}
		}
	}
	return inTurn(times(3, rnn.Sigmoid), times(2, rnn.Tanh)), nil
}

func waits(ctx context.Context, stack rnn.Stack, like lstmrt.Input) (func() error, error) {
	steps, _ := stepsOf(like)
	net := rnn.Geometry{Input: 1, Hidden: 1, Layers: len(stack), Bidirectional: len(stack[0].Cells) == 2}.Zeros("lstm").Randomize(seed).Network()
	in, err := NewInput(net, 1, steps)
	if err != nil {
		return nil, err
	}
	model, err := lstmrt.New(net, lstmrt.WithBackend("cpu"), lstmrt.WithThreads(1)) // it has no helpers to close
	if err != nil {
		return nil, err
	}
	caller, err := NewCaller(ctx, model, in)
	return caller.Run, err
}
