package lstmrt_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

const module = "github.com/lstmrt/lstmrt"

// mayImport is the table of docs/architecture.md, by folder. Any other folder of
// internal is plumbing, which all may import and which imports only plumbing.
func mayImport() map[string][]string {
	may := map[string][]string{
		"rnn": {}, "rnn/rnntest": {"rnn"}, "saveable": {"rnn"}, "cpu": {"rnn"},
		"saveable/chain": {"rnn", "saveable"}, "internal/layouttest": {"rnn", "saveable"},
		"cudnn": {"rnn", "saveable", "cudnn/internal/cuda"}, "cudnn/internal/cuda": {"rnn", "saveable"}, "cudnn/standin": {},
		"internal/engine": {"rnn", "cpu", "cudnn"},
	}
	for _, format := range []string{"native", "tf", "keras", "torch", "onnx", "h5"} {
		may["saveable/"+format] = []string{"rnn", "saveable", "saveable/chain"}
	}
	// These hold TensorFlow's checkpoints and variables.
	for _, format := range []string{"saveable/keras", "saveable/h5"} {
		may[format] = append(may[format], "saveable/tf")
	}
	// Each of these may import all that stands before it.
	for _, level := range [][]string{{"."}, {"internal/exchange"}, {"train", "serve"}, {"bench"}, {"cmd", "examples"}} {
		below := slices.Collect(maps.Keys(may))
		for _, folder := range level {
			may[folder] = below
		}
	}
	return may
}

// It reads the files themselves, so that every platform and build tag counts.
func TestImportsPointOneWay(t *testing.T) {
	may := mayImport()
	isPlumbing := func(folder string) bool { return may[folder] == nil && strings.HasPrefix(folder, "internal/") }
	for file, imports := range importsByFile(t) {
		folder := path.Dir(file)
		if top, _, _ := strings.Cut(folder, "/"); top == "cmd" || top == "examples" {
			folder = top
		}
		if may[folder] == nil && !isPlumbing(folder) {
			t.Errorf("%s is new: give it a place here and in docs/architecture.md", folder)
			continue
		}
		for _, imported := range imports {
			if !isPlumbing(imported) && !slices.Contains(may[folder], imported) {
				t.Errorf("%s may not import %s; see docs/architecture.md", file, path.Join(module, imported))
			}
		}
	}
}

// importsByFile gives the folders of this module that each of its files imports, tests aside.
func importsByFile(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	must.Succeed(t, fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := os.Stat(name + "/go.mod"); err == nil || name == "build" || entry.Name() == "testdata" || name[0] == '.' {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
			must.Succeed(t, err)
			imports[name] = nil
			for _, spec := range file.Imports {
				imported, err := strconv.Unquote(spec.Path.Value)
				must.Succeed(t, err)
				if rest, ours := strings.CutPrefix(imported, module); ours {
					imports[name] = append(imports[name], path.Clean("."+rest))
				}
			}
		}
		return nil
	}))
	return imports
}

// A program that opens, runs or trains a model links no gRPC, Prometheus or command-line packages.
func TestLibraryLinksLittle(t *testing.T) {
	allowed := []string{
		module, "gonum.org/v1/gonum", "golang.org/x/sys", "google.golang.org/protobuf",
		"github.com/golang/snappy", "github.com/google/renameio/v2", "github.com/nlpodyssey/safetensors",
		"github.com/syndtr/goleveldb", "github.com/x448/float16",
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", ".", "./train")
	list.Stderr = t.Output()
	lines, err := list.Output()
	must.Succeed(t, err)
	for line := range strings.Lines(string(lines)) {
		pkg, from, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if from != "" && !slices.Contains(allowed, from) || pkg == "net/http" || pkg == "flag" || pkg == "testing" {
			t.Errorf("the library links %s", pkg)
		}
	}
}
