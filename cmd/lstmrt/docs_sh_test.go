package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/internal/must"
)

// docsFiles gives the file of a case that stands for each name in the docs. A checkpoint's prefix brings all its files.
var docsFiles = map[string]string{
	"bare.ckpt":        "tf1-forget-bias-flag/model.ckpt",
	"classifier.pt":    "torch-chain-classifier/model.pt",
	"cudnn.ckpt":       "tf1-cudnn-adam/model.ckpt",
	"expected.npz":     "torch-chain-classifier/expected.npz",
	"input.npz":        "torch-chain-classifier/input.npz",
	"logs":             "tf1-directory/logs",
	"model.ckpt":       "tf1-basic-static/model.ckpt",
	"model.h5":         "keras3-h5/model.h5",
	"model.keras":      "keras3-zip/model.keras",
	"model.onnx":       "onnx-torch-classifier/model.onnx",
	"model.pt":         "torch-chain-forecast/model.pt",
	"model.weights.h5": "keras3-weights-chain/model.weights.h5",
	"seq2seq.pt":       "torch-two-lstms-layer/model.pt",
	"words.ckpt":       "tf1-chain-language-model/model.ckpt",
}

var (
	// invocation matches a call of lstmrt. Its groups are any echoed input, and the arguments.
	invocation = regexp.MustCompile(`(?m)^(?:echo '(.*)' \| )?(?:lstmrt|\./lstmrt|go run \./cmd/lstmrt|docker run .* lstmrt\S*) ([^#&|<>\n]*)`)
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

// Each sh block runs in a folder of its own. Its lines that call other programs are left out.
func TestDocsCommandsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, path string) {
		for _, block := range blocks(t, path, "sh") {
			t.Run("", func(t *testing.T) {
				enterDocsFolder(t, block)
				for _, call := range invocation.FindAllStringSubmatch(strings.ReplaceAll(block, "\\\n", ""), -1) {
					t.Log(call[0])
					args := shellWord.FindAllString(call[2], -1)
					for i, word := range args {
						args[i] = strings.Trim(word, `'"`)
					}
					runDocsCommand(t, call[1], args)
				}
			})
		}
	})
}

// enterDocsFolder moves to a new folder with copies of the files and cases that a block names.
func enterDocsFolder(t *testing.T, block string) {
	folder := t.TempDir()
	for _, word := range strings.Fields(block) {
		name, _, _ := strings.Cut(word, "/")
		source := docsFiles[name]
		if inCases, ok := strings.CutPrefix(word, "testdata/cases/"); ok {
			source, _, _ = strings.Cut(inCases, "/")
			name = filepath.Join("testdata", "cases", source)
		}
		if source != "" {
			copyByPrefix(t, filepath.Join(casesDir, source), filepath.Join(folder, name))
		}
	}
	t.Chdir(folder)
}

// copyByPrefix copies a file or a folder, and those whose names add an extension to it.
func copyByPrefix(t *testing.T, from, to string) {
	paths, err := filepath.Glob(from + ".*")
	must.Succeed(t, err)
	for _, path := range append(paths, from) {
		target := to + strings.TrimPrefix(path, from)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			must.Succeed(t, cmp.Or(os.RemoveAll(target), os.CopyFS(target, os.DirFS(path))))
		} else if err == nil {
			must.Succeed(t, os.WriteFile(target, []byte(contents(t, path)), 0o600))
		}
	}
}

// runDocsCommand only parses a command that needs a GPU, a port or a long time. It cuts training short.
func runDocsCommand(t *testing.T, stdin string, args []string) {
	var parsed commands
	helped := false
	_, err := newParser(t.Context(), &parsed, &console{nil, io.Discard, io.Discard}, func(int) { helped = true }).Parse(args)
	if helped {
		return
	}
	must.Succeed(t, err)
	switch {
	case args[0] == "bench", args[0] == "serve", slices.Contains(args, "cudnn"):
		return
	case args[0] == "train":
		writeFittingData(t, &parsed.Train.ModelFile, parsed.Train.Data, true)
		args[slices.Index(args, "--steps")+1] = "2"
	case args[0] == "run" && slices.Contains([]string{"x.npz", "ids.npz"}, parsed.Run.Input):
		writeFittingData(t, &parsed.Run.ModelFile, parsed.Run.Input, false)
	}
	command(t, stdin, args...).succeeds(t)
}

// writeFittingData writes zeros in the shapes that a model takes.
func writeFittingData(t *testing.T, file *ModelFile, path string, withTarget bool) {
	model, err := lstmrt.Open(file.Model, file.Loading.options()...)
	must.Succeed(t, err)
	defer model.Close()
	const batch, steps = 2, 3
	x := array.Array{Shape: []int{batch, steps}, Floats: make([]float32, batch*steps)}
	if model.Vocabulary() == 0 {
		x = array.Array{Shape: append(x.Shape, model.InputSize()), Floats: slices.Repeat(x.Floats, model.InputSize())}
	}
	arrays := []array.Named{{Name: "x", Array: x}}
	if size := model.OutputSize(); withTarget {
		arrays = append(arrays, array.Named{Name: "target", Array: array.Array{Shape: []int{batch, size}, Floats: make([]float32, batch*size)}})
	}
	write, err := datafile.WriterFor(path)
	must.Succeed(t, err)
	must.Succeed(t, atomicfile.Write(path, func(w io.Writer) error { return write(w, arrays) }))
}
