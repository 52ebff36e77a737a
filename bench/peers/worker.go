package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// A worker is a Python script that times a call of its own. For each line that holds
// a count, it makes that many calls and answers with the nanoseconds that they took.
type worker struct {
	process *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
}

func startWorker(script string, args ...string) (w worker, err error) {
	python := os.Getenv("LSTMRT_PYTHON_TORCH")
	if python == "" {
		return w, errors.New("LSTMRT_PYTHON_TORCH names no Python; start this program with bench/peers/run")
	}
	w.process = exec.Command(python, append([]string{"-B", script}, args...)...)
	w.process.Stderr = os.Stderr
	if w.orders, err = w.process.StdinPipe(); err != nil {
		return w, err
	}
	answers, err := w.process.StdoutPipe()
	if err != nil {
		return w, err
	}
	w.answers = bufio.NewReader(answers)
	return w, w.process.Start()
}

func (w worker) repeat(calls int) (took time.Duration, err error) {
	if _, err = io.WriteString(w.orders, strconv.Itoa(calls)+"\n"); err == nil {
		_, err = fmt.Fscanln(w.answers, &took)
	}
	if err != nil {
		return 0, fmt.Errorf("the Python process has stopped: %w", err)
	}
	return took, nil
}

func (w worker) Run() error {
	_, err := w.repeat(1)
	return err
}

func (w worker) Close() {
	w.orders.Close()
	_ = w.process.Wait() // a failure has shown in repeat
}
