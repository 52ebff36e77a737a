package bench

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// A probe is a pair of loops that do nothing but multiply-add, and nothing but read.
type probe struct {
	multiplyAdds int // in one turn of multiply
	multiply     func(turns int)
	read         func(turns int, from *byte)
}

const (
	readBytes   = 256      // in one turn of a probe's read
	chunkBytes  = 32 << 10 // read in one direction
	maxReadSize = 256 << 20
	probeTurns  = 100_000 // of multiply, which nothing can preempt
	floatBytes  = 4
)

// A Machine measures what the processor can do at best, in float32. One goroutine at a time may use it.
type Machine struct {
	probe
	threads   int
	readRates map[int]float64 // by the size of a thread's set
}

// MachineOf returns the machine under a model that has this many threads, or 0 for
// all. It is nil if the model uses a GPU, int16, or kernels that have no probe.
func MachineOf(model *lstmrt.Model, threads int) *Machine {
	placement := model.Placement()
	p, ok := probes[placement.Kernels]
	if !ok || placement.GPU != "" || placement.Int16 {
		return nil
	}
	return &Machine{p, min(cmp.Or(threads, math.MaxInt), runtime.GOMAXPROCS(0)), map[int]float64{}}
}

// String measures the rate of arithmetic, and of reading sets that fit each common level of cache.
func (m *Machine) String() string {
	text := fmt.Sprintf("limits: %.0f GFLOP/s; reading", m.flopRate()/1e9)
	for _, kibibytes := range []int{m.threads * 24, m.threads * 512, 16 << 10, maxReadSize >> 10} {
		text += fmt.Sprintf(" %d KiB at %.0f GB/s,", kibibytes, m.readRate(kibibytes<<10)/1e9)
	}
	return strings.TrimSuffix(text, ",")
}

// Limit returns the seconds that a call takes at least: the longer of doing its matrix
// arithmetic, and of reading the weights that each step needs. It leaves out the cell's
// own arithmetic, and the waits between steps and between threads.
func (m *Machine) Limit(net *rnn.Network, in lstmrt.Input) float64 {
	return leastTime(net, in, m.threads, m.flopRate(), m.readRate)
}

func leastTime(net *rnn.Network, in lstmrt.Input, threads int, flopRate float64, readRate func(bytes int) float64) float64 {
	arithmetic, reading := flops(net, in), 0.0
	steps, _ := stepsOf(in)
	steps -= zeroSteps(in)
	all := 0
	for _, layer := range net.LSTMs() {
		c := &layer.Cells[0]
		recurrent := len(layer.Cells) * (c.Output*rnn.Gates*c.Hidden + len(c.Projection))
		arithmetic -= 2 * float64(zeroSteps(in)*in.Batch) * float64(recurrent)
		// On one thread, the directions take turns in the cache.
		set := recurrent / len(layer.Cells) * min(len(layer.Cells), threads)
		reading += float64(steps) * floatBytes * float64(recurrent) / readRate(floatBytes*set)
		all += floatBytes * len(layer.Cells) * (len(c.Kernel) + len(c.Projection))
	}
	if len(in.State) > 0 {
		reading = max(reading, float64(all)/readRate(all))
	}
	return max(arithmetic/flopRate, reading)
}

// stepsOf counts the steps of a call's longest sequence, and of all.
func stepsOf(in lstmrt.Input) (longest, all int) {
	if len(in.Lengths) == 0 {
		return in.Steps, in.Batch * in.Steps
	}
	for _, length := range in.Lengths {
		longest, all = max(longest, length), all+length
	}
	return longest, all
}

// zeroSteps is how many steps of a sequence start from a state of zeros, which needs no product.
func zeroSteps(in lstmrt.Input) int {
	if len(in.State) == 0 {
		return 1
	}
	return 0
}

func (m *Machine) flopRate() float64 {
	return m.rate(2*probeTurns*m.multiplyAdds, func() func() {
		return func() { m.multiply(probeTurns) }
	})
}

// readRate is in bytes a second, for a set that the threads divide.
func (m *Machine) readRate(bytes int) float64 {
	size := roundToReads(min(bytes, maxReadSize) / m.threads)
	if _, ok := m.readRates[size]; !ok {
		passes := 2 * max(1, 4<<20/size)
		m.readRates[size] = m.rate(passes*size, func() func() { return m.reader(size, passes) })
	}
	return m.readRates[size]
}

func roundToReads(bytes int) int { return max(bytes/readBytes, 1) * readBytes }

// reader returns a job that reads a set of its own some times. It goes to and fro, as the
// kernels do, which finds the most of it still in a cache.
func (m *Machine) reader(bytes, passes int) func() {
	const line = 64
	set := slices.Repeat([]byte{1}, roundToReads(bytes)+line)
	set = set[-uintptr(unsafe.Pointer(&set[0]))%line:][:roundToReads(bytes)]
	chunks := slices.Collect(slices.Chunk(set, chunkBytes))
	other := slices.Clone(chunks)
	slices.Reverse(other)
	return func() {
		for range passes {
			for _, chunk := range chunks {
				m.read(len(chunk)/readBytes, &chunk[0])
			}
			chunks, other = other, chunks
		}
	}
}

// rate has each thread prepare a job of so much work and repeat it, and adds up their best rates.
func (m *Machine) rate(work int, prepare func() (job func())) float64 {
	const enough = 15 * time.Millisecond
	rates := make([]float64, m.threads)
	var ready, done sync.WaitGroup
	ready.Add(m.threads)
	for t := range rates {
		done.Go(func() {
			job := prepare()
			ready.Done()
			ready.Wait()
			for began, runs := time.Now(), 0; runs < minRounds || time.Since(began) < enough; runs++ {
				start := time.Now()
				job()
				rates[t] = max(rates[t], float64(work)/time.Since(start).Seconds())
			}
		})
	}
	done.Wait()
	total := 0.0
	for _, rate := range rates {
		total += rate
	}
	return total
}
