package cpu

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"syscall"
	"testing"
	"unsafe"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// guard moves values to just before a page that cannot be touched.
func guard(t *testing.T, values *[]float32) {
	size, page := 4*len(*values), os.Getpagesize()
	end := roundUp(size, page)
	memory, err := syscall.Mmap(-1, 0, end+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := syscall.Mprotect(memory[end:], syscall.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	moved := unsafe.Slice((*float32)(unsafe.Pointer(&memory[end-size])), len(*values))
	copy(moved, *values)
	*values = moved
}

// Sentinels show a stray write; only a fault shows a stray read.
func TestKernelsStayInsideTheirArrays(t *testing.T) {
	for _, k := range assemblyKernels() {
		t.Run(k.name, func(t *testing.T) {
			defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
			for hidden := 1; hidden <= 2*k.lanes; hidden++ {
				stack := rnn.Geometry{Input: 3, Hidden: hidden, Projection: hidden % 3 * hidden / 3, Layers: 1, Bidirectional: true}.Zeros("lstm")
				for _, v := range rnntest.Variants {
					v.Apply(&stack[0].Cells[1])
				}
				stack[0].Cells[1].Bias = make([]float32, gates*hidden)
				p, call := newProgram(newBackend(k, 1, 1, smallCaches), stack.Randomize(1), false), stack.RandomCall(1+hidden%5, 3, 1)
				c := &p.layers[0].cells[1]
				for _, values := range []*[]float32{
					&call.X, &call.Y, &call.Final[0].H, &call.Final[0].C, &c.inputWeights, &c.recurrentWeights, &c.bias, &c.peepholes,
				} {
					guard(t, values)
				}
				rnntest.Check(t, p, stack, call)

				if k.canRound {
					rounded := newBackend(k, 1, 1, smallCaches)
					rounded.rounds = true
					checkRounded(t, rnntest.Compile(t, rounded, stack), stack, call)
				}

				g := rnntest.RandomGradients(rand.New(rand.NewPCG(1, 1)), stack, call)
				for _, values := range []*[]float32{&g.X, &g.Y, &g.Initial[0].H, &g.Initial[0].C, &g.Weights[0].Cells[1].Kernel, &g.Weights[0].Cells[1].Bias} {
					guard(t, values)
				}
				rnntest.Differentiate(t, rnntest.NewTrainer(t, p.Backend, stack), call, g)
				k.adamStep(g.X, call.X, g.X, g.X, AdamStep{Step: 1})
			}
		})
	}
}
