// Package bench times LSTMs: the standard shapes, a fair race between several
// contenders, and reports of the results.
package bench

import "github.com/lstmrt/lstmrt/rnn"

// A Shape is a uniform stack and the size of the calls made to it.
type Shape struct {
	Name string
	rnn.Geometry
	Batch, Steps int
}

// Shapes are the standard shapes: single steps, single sequences and batches.
var Shapes = []Shape{
	{"step-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 1, 1},
	{"step-256x2", rnn.Geometry{Input: 64, Hidden: 256, Layers: 2}, 1, 1},
	{"seq-32", rnn.Geometry{Input: 8, Hidden: 32, Layers: 1}, 1, 100},
	{"seq-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 1, 100},
	{"seq-bi-256x2", rnn.Geometry{Input: 128, Hidden: 256, Layers: 2, Bidirectional: true}, 1, 100},
	{"seq-512", rnn.Geometry{Input: 512, Hidden: 512, Layers: 1}, 1, 25},
	{"batch-50", rnn.Geometry{Input: 10, Hidden: 50, Layers: 2}, 8, 60},
	{"batch-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 32, 100},
	{"batch-512x2", rnn.Geometry{Input: 256, Hidden: 512, Layers: 2}, 64, 50},
}
