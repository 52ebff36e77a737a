package main

import (
	"context"

	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/rnn"
)

type program struct {
	ctx     context.Context
	program rnn.Program
	call    rnn.Call
}

func ours(ctx context.Context, _ string) library {
	return library{"lstmrt", func(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
		backend, err := cpu.New(cpu.Options{Threads: threads})
		if err != nil {
			return nil, err
		}
		p, err := backend.Compile(stack)
		return &program{ctx, p, call.Twin()}, err
	}}
}

func (p *program) Run() error                      { return p.program.Run(p.ctx, p.call) }
func (p *program) Results() ([]float32, rnn.State) { return p.call.Y, p.call.Final }
func (p *program) Close()                          { p.program.Close() }
