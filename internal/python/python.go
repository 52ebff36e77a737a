// Package python lets tests check our files in the real frameworks.
package python

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// A Framework is the environment variable that names its Python interpreter.
type Framework string

// The frameworks, with the packages that each interpreter needs.
const (
	TF1    Framework = "LSTMRT_PYTHON_TF1"    // TensorFlow 1.14
	Keras  Framework = "LSTMRT_PYTHON_KERAS"  // Keras 3 and h5py
	Torch  Framework = "LSTMRT_PYTHON_TORCH"  // PyTorch and safetensors
	ONNX   Framework = "LSTMRT_PYTHON_ONNX"   // ONNX Runtime and onnx
	Triton Framework = "LSTMRT_PYTHON_TRITON" // tritonclient, for HTTP and gRPC
)

// Require skips the test unless the framework's variable is set.
func (f Framework) Require(t testing.TB) {
	t.Helper()
	if os.Getenv(string(f)) == "" {
		t.Skipf("%s is not set; set it to a Python interpreter that has the framework", f)
	}
}

// Run runs a script and returns its standard output. It skips the test as
// [Framework.Require] does, and ends it with the script's errors if the script fails.
func (f Framework) Run(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	f.Require(t)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), os.Getenv(string(f)), append([]string{"-B", script}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CUDA_VISIBLE_DEVICES="), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, stdout, &stderr)
	}
	return stdout
}
