//go:build !(cuda && cgo && linux)

package engine

import (
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestWithoutTheTagTheErrorNamesIt(t *testing.T) {
	if _, err := New(smallStack().Network(), Options{Backend: "cudnn"}); err == nil || !strings.Contains(err.Error(), "-tags cuda") {
		t.Errorf("cudnn: got %v", err)
	}
	if p := rnntest.Compile(t, backend{}, smallStack()).(asProgram).Placement(); p.GPU != "" || !strings.Contains(p.Reason, "-tags cuda") {
		t.Errorf("auto: got %v", p)
	}
}
