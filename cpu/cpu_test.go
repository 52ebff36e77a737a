package cpu

import (
	"testing"

	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestSuite(t *testing.T) { rnntest.Run(t, &Backend{}) }
