// Package cpu runs LSTM stacks on the processor.
package cpu

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/lstmrt/lstmrt/rnn"
)

// Options configure a [Backend].
type Options struct {
	Threads int    // the most threads that one call uses; 0 for GOMAXPROCS
	Kernels string // one of [Available]; empty for the best
}

// A Backend compiles stacks for one set of kernels.
type Backend struct{}

// Available lists the kernels that this machine and build can run, best first.
func Available() []string { return []string{"gonum"} }

// New returns a backend, or says why the options cannot be met.
func New(o Options) (*Backend, error) {
	if o.Threads < 0 || o.Kernels != "" && o.Kernels != "gonum" {
		return nil, fmt.Errorf("cannot run %q kernels on %d threads", o.Kernels, o.Threads)
	}
	return &Backend{}, nil
}

// Kernels names the kernels in use.
func (*Backend) Kernels() string { return "gonum" }

// Compile copies the stack's weights into a program.
func (*Backend) Compile(stack rnn.Stack) (rnn.Program, error) { return program{stack.Clone()}, nil }

type program struct{ stack rnn.Stack }

func (program) Close() error { return nil }

func (p program) Run(ctx context.Context, call rnn.Call) error {
	x := call.X
	for k, l := range p.stack {
		y := make([]float32, call.Batch*call.Steps*l.OutputSize())
		for row := range len(l.Cells) * call.Batch {
			d, b := row/call.Batch, row%call.Batch
			cell := &l.Cells[d]
			h, c := call.Final[k].H[row*cell.Output:][:cell.Output], call.Final[k].C[row*cell.Hidden:][:cell.Hidden]
			clear(h)
			clear(c)
			if s := call.Initial.Layer(k).H; len(s) > 0 {
				copy(h, s[row*cell.Output:])
			}
			if s := call.Initial.Layer(k).C; len(s) > 0 {
				copy(c, s[row*cell.Hidden:])
			}
			for t := range call.Length(b) {
				if err := ctx.Err(); err != nil {
					return err
				}
				if d == 1 {
					t = call.Length(b) - 1 - t
				}
				t += b * call.Steps
				step(cell, x[t*l.InputSize()+l.InputOffset(d):][:cell.Input], h, c)
				copy(y[t*l.OutputSize()+d*cell.Output:], h)
			}
		}
		x = y
	}
	copy(call.Y, x)
	return nil
}

func multiplyAdd(z, x, w []float32) {
	gonum.Implementation{}.Sgemv(blas.Trans, len(x), len(z), 1, w, len(z), x, 1, 1, z, 1)
}

func step(cell *rnn.Cell, x, h, c []float32) {
	z, f, n := cell.TotalBias(), cell.Activations.Resolved(), cell.Hidden
	multiplyAdd(z, x, cell.Kernel)
	multiplyAdd(z, h, cell.Kernel[len(x)*len(z):])
	for u := range c {
		gate := func(which int, a rnn.Activation, peephole []float32) float32 {
			v := z[which*n+u]
			if len(peephole) > 0 {
				v += peephole[u] * c[u]
			}
			return activate(a, clip(v, cell.GateClip))
		}
		c[u] = clip(gate(rnn.ForgetGate, f.Gate, cell.ForgetPeephole)*c[u]+gate(rnn.InputGate, f.Gate, cell.InputPeephole)*gate(rnn.CandidateGate, f.Candidate, nil), cell.CellClip)
		z[u] = gate(rnn.OutputGate, f.Gate, cell.OutputPeephole) * activate(f.Output, c[u])
	}
	if len(cell.Projection) == 0 {
		copy(h, z)
		return
	}
	clear(h)
	multiplyAdd(h, z[:n], cell.Projection)
	for u := range h {
		h[u] = clip(h[u], cell.ProjectionClip)
	}
}

func clip(v, bound float32) float32 {
	if bound == 0 {
		return v
	}
	return min(max(v, -bound), bound)
}

func activate(a rnn.Activation, v float32) float32 {
	switch a.Function {
	case rnn.Sigmoid:
		return float32(1 / (1 + math.Exp(-float64(v))))
	case rnn.Tanh:
		return float32(math.Tanh(float64(v)))
	case rnn.ReLU:
		return max(v, 0)
	case rnn.HardSigmoid:
		return min(max(a.Alpha*v+a.Beta, 0), 1)
	}
	return v
}
