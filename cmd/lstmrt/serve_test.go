package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
	"github.com/lstmrt/lstmrt/internal/python"
	"github.com/lstmrt/lstmrt/serve"
)

func TestServeRefusesBadSettings(t *testing.T) {
	t.Setenv(tokenVariable, "")
	// The model is absent, so no case can come to listen.
	for _, c := range []struct {
		status int
		want   string
		args   []string
	}{
		{failure, "there is no token", []string{"--http", ":8000"}},
		{failure, "there is no token", []string{"--http", "127.0.0.1:0", "--grpc", "0.0.0.0:8001"}},
		{failure, "absent.lstm", []string{"--http", ":8000", "--no-auth"}},
		{failure, "absent.lstm", []string{"--http", ":8000", "--token-file", tempFile(t, "token", "secret")}},
		{failure, "must hold a token", []string{"--token-file", tempFile(t, "token", "\n")}},
		{failure, "line break", []string{"--token-file", tempFile(t, "token", "one\ntwo\n")}},
		{failure, "--tls-cert", []string{"--tls-cert", "absent.pem", "--tls-key", "absent.pem"}},
		{wrongUsage, "--tls-key", []string{"--tls-cert", "absent.pem"}},
		{wrongUsage, "HOST:PORT", []string{"--http", "8000"}},
		{wrongUsage, `both be named "absent"`, []string{"other/absent.onnx"}},
		{wrongUsage, "once for each", []string{"--name", "a", "--name", "b"}},
		{wrongUsage, "no slash", []string{"--name", "a/b"}},
		{wrongUsage, "--max-queue must be more", []string{"--max-queue", "0"}},
		{wrongUsage, "no size", []string{"--max-body", "1.5M"}},
	} {
		command(t, "", append([]string{"serve", "absent.lstm"}, c.args...)...).fails(t, c.status, c.want)
	}
}

func parseServe(t *testing.T, args ...string) *serveCommand {
	t.Helper()
	var all commands
	_, err := kong.Must(&all).Parse(args)
	must.Succeed(t, err)
	return &all.Serve
}

func TestServeDefaults(t *testing.T) {
	s := parseServe(t, "serve", "models/a.v2.onnx", "saved/")
	if got := fmt.Sprintln(s.Name, s.HTTP, s.GRPC); got != "[a.v2 saved] 127.0.0.1:8000 127.0.0.1:8001\n" || s.Limits.limits() != serve.DefaultLimits() {
		t.Errorf("got %s and %+v", got, s.Limits.limits())
	}
}

func TestATokenAsEditorsSaveIt(t *testing.T) {
	t.Setenv(tokenVariable, "ab\n")
	for _, text := range []string{"", "ab", "ab\r\n", "\ufeffab\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		var flags AccessFlags
		if text != "" {
			flags.TokenFile = tempFile(t, "token", text)
		}
		if token, err := flags.token(); token != "ab" {
			t.Errorf("%q gave %q, %v", text, token, err)
		}
	}
}

// A binary is the built command. It has no race detector, whose memory would count.
type binary string

func TestTheServerAsAProcess(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("these tests build the command, send it signals and read /proc")
	}
	b := binary(filepath.Join(t.TempDir(), "lstmrt"))
	run(t, exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", string(b), "."))
	t.Run("tritonclient", b.testTriton)
	t.Run("10000 sequences", b.testManySequences)
	t.Run("overload", b.testOverload)
	t.Run("a lost replica", b.testLostReplica)
	t.Run("bench", b.testBench)
}

// run returns a program's output.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// program returns the path in an environment variable, and skips the test if there is none.
func program(t *testing.T, variable, what string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("%s is not set; set it to %s", variable, what)
	}
	return os.Getenv(variable)
}

func (b binary) serve(t *testing.T, args ...string) *load.Process {
	t.Helper()
	server, err := load.Start(t.Context(), string(b), args...)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = server.Wait() })
	return server
}

func drain(t *testing.T, server *load.Process) {
	t.Helper()
	must.Succeed(t, server.Process.Signal(syscall.SIGTERM))
	must.Succeed(t, server.Wait())
}

func (b binary) testTriton(t *testing.T) {
	python.Triton.Require(t)
	folder := t.TempDir()
	lengths := array.Named{Name: "lengths", Array: array.Array{Shape: []int{2}, Ints: []int64{3, 2}}}
	inputs := map[string]array.Named{
		"features": exchange.Floats("x", []int{2, 3, 2}, []float32{.1, .2, -.3, .4, .5, -.6, .7, .8, .9, -1, 0, 0}),
		"tokens":   {Name: "x", Array: array.Array{Shape: []int{2, 3}, Ints: []int64{4, 0, 2, 1, 3, 0}}},
	}
	for name, flags := range map[string][]string{"features": nil, "tokens": {"--vocabulary", "5", "--outputs", "5"}} {
		path := filepath.Join(folder, name)
		must.Succeed(t, os.Rename(smallModel(t, append(flags, "--layers", "2")...), path+".lstm"))
		var archive strings.Builder
		must.Succeed(t, npy.WriteArchive(&archive, []array.Named{inputs[name], lengths}))
		must.Succeed(t, os.WriteFile(path+".in.npz", []byte(archive.String()), 0o600))
		run(t, exec.Command(string(b), "run", path+".lstm", "--input", path+".in.npz", "--output", path+".out.npz"))
	}
	server := b.serve(t, filepath.Join(folder, "features.lstm"), filepath.Join(folder, "tokens.lstm"), "--token-file", tempFile(t, "token", "secret\n"))
	if checked := python.Triton.Run(t, "testdata/triton.py", server.HTTP, server.GRPC, "secret", folder, "features", "tokens"); strings.Count(string(checked), "\n") != 8 {
		t.Errorf("it checked only\n%s", checked)
	}
	drain(t, server)
}

func (b binary) testBench(t *testing.T) {
	var report servingReport
	must.Succeed(t, json.Unmarshal([]byte(run(t, exec.Command(string(b), "bench", "--serve", smallModel(t), "--clients", "4", "--time", "20ms", "--json"))), &report))
	for _, row := range report.Results {
		if row.StepsPerSecond <= 0 || row.Median <= 0 || row.P99 < row.Median || !row.Batching && row.MeanBatch != 1 {
			t.Errorf("got %+v", row)
		}
	}
	if len(report.Results) != 10 {
		t.Errorf("got %d rows", len(report.Results))
	}
}
