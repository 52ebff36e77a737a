// Package bench times LSTMs: the standard shapes, a fair race between several
// contenders, and reports of the results.
package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/rnn"
)

// A Shape is a uniform stack and the size of the calls made to it.
type Shape struct {
	Name string
	rnn.Geometry
	Batch, Steps int
	Ragged       bool // the sequences' lengths differ
}

const raggedSuffix = ",ragged"

// Shapes are the standard shapes: single steps, single sequences and batches.
var Shapes = []Shape{
	{"step-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 1, 1, false},
	{"step-256x2", rnn.Geometry{Input: 64, Hidden: 256, Layers: 2}, 1, 1, false},
	{"seq-32", rnn.Geometry{Input: 8, Hidden: 32, Layers: 1}, 1, 100, false},
	{"seq-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 1, 100, false},
	{"seq-bi-256x2", rnn.Geometry{Input: 128, Hidden: 256, Layers: 2, Bidirectional: true}, 1, 100, false},
	{"seq-512", rnn.Geometry{Input: 512, Hidden: 512, Layers: 1}, 1, 25, false},
	{"batch-50", rnn.Geometry{Input: 10, Hidden: 50, Layers: 2}, 8, 60, false},
	{"batch-128", rnn.Geometry{Input: 32, Hidden: 128, Layers: 1}, 32, 100, false},
	{"batch-512x2", rnn.Geometry{Input: 256, Hidden: 512, Layers: 2}, 64, 50, false},
}

// ParseShape returns the standard shape of the given name, or the one that is
// written as INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS, and perhaps ",ragged".
func ParseShape(text string) (Shape, error) {
	var names []string
	for _, s := range Shapes {
		if s.Name == text {
			return s, nil
		}
		names = append(names, s.Name)
	}
	var s Shape
	var directions int
	sizes := []*int{&s.Input, &s.Hidden, &s.Layers, &directions, &s.Batch, &s.Steps}
	numbers, ragged := strings.CutSuffix(strings.TrimSpace(text), raggedSuffix)
	fields := strings.Split(numbers, ",")
	if len(fields) != len(sizes) {
		return Shape{}, fmt.Errorf("unknown shape %q; give INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS, such as 20,64,2,1,1,30, or one of %s", text, strings.Join(names, ", "))
	}
	for i, field := range fields {
		var err error
		if *sizes[i], err = strconv.Atoi(strings.TrimSpace(field)); err != nil {
			return Shape{}, fmt.Errorf("shape %q: each size must be a whole number: %w", text, err)
		}
	}
	if directions != 1 && directions != 2 {
		return Shape{}, fmt.Errorf("shape %q has %d directions; it must have 1 or 2", text, directions)
	}
	s.Bidirectional, s.Ragged = directions == 2, ragged
	s.Name = s.spelling()
	err := s.Validate()
	if err == nil {
		err = checkSize(s.Batch, s.Steps, max(s.Input, directions*s.Hidden*s.Layers))
	}
	if err != nil {
		return Shape{}, fmt.Errorf("shape %q: %w", text, err)
	}
	return s, nil
}

func (s Shape) spelling() string {
	text := fmt.Sprintf("%d,%d,%d,%d,%d,%d", s.Input, s.Hidden, s.Layers, s.Directions(), s.Batch, s.Steps)
	if s.Ragged {
		text += raggedSuffix
	}
	return text
}

// Lengths returns nil or, for a ragged shape, the same random lengths every time.
func (s Shape) Lengths() []int {
	if !s.Ragged {
		return nil
	}
	lengths, rng := make([]int, s.Batch), rand.New(rand.NewPCG(seed, 2))
	for b := range lengths {
		lengths[b] = 1 + rng.IntN(s.Steps)
	}
	lengths[rng.IntN(s.Batch)] = s.Steps
	return lengths
}

// Stack returns layers of the shape's geometry, with the same random weights every time.
func (s Shape) Stack() rnn.Stack { return s.Zeros("lstm").Randomize(seed) }

// UnmarshalText is [ParseShape], for command lines.
func (s *Shape) UnmarshalText(text []byte) (err error) {
	*s, err = ParseShape(string(text))
	return err
}
