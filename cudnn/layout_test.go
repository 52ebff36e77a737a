//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/internal/layouttest"
)

// The tests of saveable hold its offsets to the same recorded layouts.
func TestOffsetsAreTheRecordedOnes(t *testing.T) {
	b := open(t, Options{})
	t.Logf("%+v", b.Info())
	for _, recorded := range layouttest.Layouts(t, "../testdata/weight-layouts.json") {
		onCard(t, b, func() (err error) {
			var owned closers
			defer func() { err = errors.Join(err, owned.Close()) }()
			lstm, err := b.card.handle.NewLSTM(cuda.Config{Layout: recorded.Layout})
			if owned.keep(lstm, err) != nil {
				return err
			}
			weights, err := cuda.Alloc(recorded.Elements)
			if owned.keep(weights, err) != nil {
				return err
			}
			if err := verifyLayout(lstm, recorded.Layout, weights); err != nil {
				return fmt.Errorf("%+v: %w", recorded.Layout, err)
			}
			return nil
		})
	}
}
