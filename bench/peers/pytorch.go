package main

import (
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/rnn"
)

// pyTorch is torch.nn.LSTM in a process of its own, which pytorch.py describes.
type pyTorch struct {
	worker
	y     []float32
	final rnn.State
}

func newPyTorch(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
	folder, err := os.MkdirTemp("", "lstmrt-peers")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if err := writeCall(folder, stack, call); err != nil {
		return nil, err
	}
	p := new(pyTorch)
	if p.worker, err = startWorker("pytorch.py", folder, strconv.Itoa(threads)); err != nil {
		return nil, err
	}
	if err := p.readResults(folder, len(stack)); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func writeCall(folder string, stack rnn.Stack, call rnn.Call, arrays ...array.Named) error {
	if err := lstmrt.Save(filepath.Join(folder, "model.pt"), stack.Network()); err != nil {
		return err
	}
	arrays = append(arrays, exchange.Floats("x", []int{call.Batch, call.Steps, stack.InputSize()}, call.X))
	for k, layer := range call.Initial {
		h, c := stack[k].StateShapes(call.Batch)
		arrays = append(arrays, exchange.Floats("h_"+strconv.Itoa(k), h[:], layer.H), exchange.Floats("c_"+strconv.Itoa(k), c[:], layer.C))
	}
	return atomicfile.Write(filepath.Join(folder, "input.npz"), func(w io.Writer) error { return npy.WriteArchive(w, arrays) })
}

func (p *pyTorch) readResults(folder string, layers int) error {
	if _, err := p.repeat(0); err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(folder, "output.npz"))
	if err != nil {
		return err
	}
	arrays, err := npy.ParseArchive(data)
	if err != nil {
		return err
	}
	p.y = arrays["y"].Float32s()
	for k := range layers {
		p.final = append(p.final, rnn.LayerState{H: arrays["h_"+strconv.Itoa(k)].Float32s(), C: arrays["c_"+strconv.Itoa(k)].Float32s()})
	}
	return nil
}

func (p *pyTorch) Results() ([]float32, rnn.State) { return p.y, p.final }
