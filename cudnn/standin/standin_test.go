//go:build cuda && cgo && linux

package standin_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/cudnn/standin"
)

// The backend's tests mean something only if the stand-in notices mistakes.
func TestMistakesAreNoticed(t *testing.T) {
	if !standin.Active() {
		t.Skip("needs the stand-in: use cudnn/standin/run")
	}
	client := filepath.Join(t.TempDir(), "client")
	build := append(strings.Fields(os.Getenv("CGO_CFLAGS")), "-o", client, "testdata/client.c", "-pthread",
		"-L../../build/standin", "-l:libcudnn-layer.so", "-l:libcuda.so.1")
	if out, err := exec.Command("gcc", build...).CombinedOutput(); err != nil {
		t.Fatalf("building the client: %v\n%s", err, out)
	}
	for mistake, want := range map[string]string{
		"none":                       `^result number\n$`,
		"leak":                       `^result number\ndevice allocation\n$`,
		"double free":                `cuMemFree failed.*is not a live device allocation`,
		"small card":                 `^cuMemAlloc failed with 2\n$`,
		"injected":                   `^cuStreamCreate failed with 2\n$`,
		"sticky":                     `^cuStreamCreate failed with 700\n$`,
		"new cuDNN":                  `^cudnnRNNForward failed with 5000\n$`,
		"no context":                 `cuStreamSynchronize failed with 201.*no current context`,
		"other thread":               `cuStreamSynchronize failed.*made by another thread`,
		"no synchronization":         `result NaN.*still uses the memory`,
		"unwritten input":            `result NaN`,
		"pageable":                   `cuMemcpyHtoDAsync failed.*live pinned allocation`,
		"staging reused":             `result NaN.*devSeqLengths`,
		"short allocation":           `cudnnRNNForward failed.*the workspace .* is not inside`,
		"short workspace":            `cudnnRNNForward failed.*cuDNN returned CUDNN_STATUS_BAD_PARAM`,
		"zero length":                `cudnnRNNForward failed.*length zero`,
		"misaligned":                 `cudnnRNNForward failed.*x is not aligned`,
		"in place":                   `cudnnRNNForward failed.*y overlaps x`,
		"unbuilt":                    `cudnnRNNForward failed.*cudnnBuildRNNDynamic was not called`,
		"allocation in capture":      `cuMemAlloc failed with 900.*during capture`,
		"synchronization in capture": `cuStreamSynchronize failed with 900.*during capture`,
		"descriptor changed":         `changed or destroyed after capture`,
		"replay after free":          `cuStreamSynchronize failed with 700.*the workspace of cudnnRNNForward`,
		"no forward":                 `result NaN.*no training forward`,
		"reserve changed":            `result NaN.*the reserve changed`,
		"weights changed":            `result NaN.*the weight space changed`,
		"no data pass":               `result NaN.*needs a data pass`,
		"two data passes":            `ran twice`,
	} {
		t.Run(mistake, func(t *testing.T) {
			out, err := exec.Command(client, mistake).CombinedOutput()
			if err != nil || !regexp.MustCompile("(?s)"+want).Match(out) {
				t.Errorf("got %q (error %v), want a match for %q", out, err, want)
			}
		})
	}
}
