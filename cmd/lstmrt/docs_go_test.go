package main

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

// surroundings declares what the docs' Go blocks use without declaring it. A block becomes the function's body.
const surroundings = `package docs

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/serve"
	"github.com/lstmrt/lstmrt/train"
	"google.golang.org/grpc"
)

var (
	ctx                          context.Context
	err                          error
	m                            *lstmrt.Model
	in                           lstmrt.Input
	out                          lstmrt.Output
	x, xs, y, dy, features, flat []float32
	ids                          []int
	id, sequences, steps         int
	server                       *serve.Server
	token                        string
	mux                          *http.ServeMux
	grpcServer                   *grpc.Server
	httpListener, grpcListener   net.Listener
)

func use(...any)

func _(net *rnn.Network) error {{
`

func TestDocsGoBlocksTypeCheck(t *testing.T) {
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", compiledPackages(t))
	eachPage(t, func(t *testing.T, path string) {
		for _, block := range blocks(t, path, "go") {
			file, err := parser.ParseFile(files, "", surroundings+"//line block:1\n"+block+"}; return nil }", 0)
			must.Succeed(t, err)
			config := types.Config{Importer: packages, Error: func(err error) {
				// Soft errors are such as unused variables, which an excerpt may have.
				if fault, _ := errors.AsType[types.Error](err); !fault.Soft {
					t.Errorf("%v, in:\n%s", err, block)
				}
			}}
			_, _ = config.Check("docs", files, []*ast.File{file}, nil) // its errors go to config.Error
		}
	})
}

// compiledPackages finds this command's dependencies in the build cache.
func compiledPackages(t *testing.T) importer.Lookup {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export", "-f", "{{.ImportPath}}={{.Export}}")
	list.Stderr = t.Output()
	listing, err := list.Output()
	must.Succeed(t, err)
	archives := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, archive, _ := strings.Cut(strings.TrimSpace(line), "=")
		archives[path] = archive
	}
	return func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) }
}
