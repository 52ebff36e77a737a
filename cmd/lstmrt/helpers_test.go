package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

const casesDir = "../../testdata/cases"

type result struct {
	status   int
	out, err string
}

// command runs a command line in this process.
func command(t *testing.T, stdin string, args ...string) result {
	var out, errs strings.Builder
	status := execute(t.Context(), args, &console{strings.NewReader(stdin), &out, &errs})
	return result{status, out.String(), errs.String()}
}

// succeeds returns the standard output.
func (r result) succeeds(t *testing.T) string {
	t.Helper()
	if r.status != 0 {
		t.Fatalf("exit status %d: %s", r.status, r.err)
	}
	return r.out
}

func (r result) fails(t *testing.T, status int, want string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.err, want) {
		t.Errorf("got exit status %d and %q, want %d and %q", r.status, r.err, status, want)
	}
}

// smallModel writes a model of 2 inputs and 3 units.
func smallModel(t *testing.T, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.lstm")
	command(t, "", append([]string{"new", path, "--input-size", "2", "--hidden-size", "3"}, flags...)...).succeeds(t)
	return path
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(data)
}
