//go:build unix

package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

func folderContents(t *testing.T, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	must.Succeed(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = contents(t, filepath.Join(folder, entry.Name()))
	}
	return files
}

// A limit on the size of files, in another process, stands for the full disk.
func TestAFullDiskLeavesEveryOldOutputWhole(t *testing.T) {
	small, large := smallModel(t), filepath.Join(t.TempDir(), "large.lstm")
	command(t, "", "new", large, "--input-size", "64", "--hidden-size", "64").succeeds(t)
	for _, format := range []string{"native", "keras", "onnx", "torch", "safetensors", "tf", "tf-opaque", "h5"} {
		t.Run(format, func(t *testing.T) {
			folder := t.TempDir()
			out := filepath.Join(folder, "out")
			command(t, "", "convert", small, out, "--to", format).succeeds(t)
			before := folderContents(t, folder)

			child := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 64 && exec "$@"`, "sh", os.Args[0], childTest)
			child.Env = append(os.Environ(), childArguments+"="+strings.Join([]string{"convert", large, out, "--to", format}, "\n"))
			said, _ := child.CombinedOutput()
			result{status: child.ProcessState.ExitCode(), err: string(said)}.fails(t, failure, "file too large")
			if !maps.Equal(folderContents(t, folder), before) {
				t.Error("the folder changed")
			}
		})
	}
}
