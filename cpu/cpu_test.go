package cpu

import (
	"testing"

	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestSuite(t *testing.T) {
	for _, name := range Available() {
		b, _ := New(Options{Kernels: name})
		t.Run(name, func(t *testing.T) { rnntest.Run(t, b) })
	}
}
