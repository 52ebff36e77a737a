package cudnn

import (
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// CheckSupport returns an [*rnn.UnsupportedError] for the first layer that cuDNN
// cannot run. It needs no card.
func CheckSupport(stack rnn.Stack) error {
	for _, layer := range stack {
		for i := range layer.Cells {
			if feature := saveable.Inexpressible(&layer.Cells[i]); feature != "" {
				return &rnn.UnsupportedError{Backend: "cudnn", Cell: layer.Cells[i].Name, Feature: feature}
			}
		}
	}
	return nil
}
