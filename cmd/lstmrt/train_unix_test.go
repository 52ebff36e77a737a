//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/internal/must"
)

// The test binary acts as the command if it is given childTest, with arguments in this environment variable.
const (
	childArguments = "LSTMRT_TEST_TRAIN"
	childTest      = "-test.run=^TestSignalsLeaveACheckpoint$"
)

// signalled trains without end in another process, and signals it a while after its first step.
// SIGPIPE stands for Ctrl-C in a pipeline, where the reader of the progress dies first.
func signalled(t *testing.T, signal syscall.Signal, after time.Duration, args ...string) (output string, err error) {
	child := exec.CommandContext(t.Context(), os.Args[0], childTest)
	child.Env = append(os.Environ(), childArguments+"="+strings.Join(append(args, "--steps", "1000000000"), "\n"))
	stderr, err := child.StderrPipe()
	must.Succeed(t, err)
	must.Succeed(t, child.Start())
	lines := bufio.NewReader(stderr)
	for line := ""; !strings.HasPrefix(line, "step 1 "); output += line {
		if line, err = lines.ReadString('\n'); err != nil {
			t.Fatalf("it ended early: %s", output)
		}
	}
	time.Sleep(after)
	if signal == syscall.SIGPIPE {
		must.Succeed(t, stderr.Close())
		must.Succeed(t, child.Process.Signal(syscall.SIGINT))
		return output, child.Wait()
	}
	must.Succeed(t, child.Process.Signal(signal))
	rest, err := io.ReadAll(lines)
	must.Succeed(t, err)
	return output + string(rest), child.Wait()
}

func TestSignalsLeaveACheckpoint(t *testing.T) {
	if args := os.Getenv(childArguments); args != "" {
		os.Exit(execute(t.Context(), strings.Split(args, "\n"), &console{os.Stdin, os.Stdout, os.Stderr}))
	}
	model, data := smallModel(t, "--outputs", "1"), trainingFile(t, everyStep)
	const flags = "--loss mse --batch-size 3 --truncate 2 --dropout 0.1 --validation 0.25"
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGPIPE} {
		out, again := filepath.Join(t.TempDir(), "out.lstm"), filepath.Join(t.TempDir(), "again.lstm")
		args := append([]string{"train", model, "--data", data, "--output", out}, strings.Fields(flags)...)
		if i > 2 && signal == syscall.SIGKILL {
			args = append(args, "--save-every", "1")
		}
		output, err := signalled(t, signal, time.Duration(i)*7*time.Millisecond, args...)
		step := loadCheckpoint(t, out).Training.Step
		said := signal == syscall.SIGPIPE || strings.Contains(output, fmt.Sprint("interrupted after ", step, " of"))
		if signal != syscall.SIGKILL && (err != nil || step == 0 || !said) {
			t.Errorf("after %v: step %d, %v, %s", signal, step, err, output)
		}
		training(t, out, data, out, "--steps 2").succeeds(t)
		training(t, model, data, again, fmt.Sprint(flags, " --steps ", step+2)).succeeds(t)
		if contents(t, out) != contents(t, again) {
			t.Errorf("after %v at step %d, the run went on differently", signal, step)
		}
	}
}
