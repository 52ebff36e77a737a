package rnntest_test

import (
	"testing"

	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestReferenceHasTheSuitesProperties(t *testing.T) { rnntest.Run(t, rnntest.Reference{}) }
