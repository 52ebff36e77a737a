package rnntest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

func TestRandomNetworksAreValidAndKeepToTheMenu(t *testing.T) {
	for _, menu := range []Menu{Everything, Everything.Without("masking", "last"), {}} {
		rng, seen := rand.New(rand.NewPCG(1, 0)), map[string]bool{}
		for range 200 {
			net := RandomNetwork(rng, menu)
			if err := net.Validate(); err != nil {
				t.Fatal(err)
			}
			for _, layer := range net.Layers {
				seen[rnn.Kind(layer)] = true
			}
			if y := RunNetwork(net, RaggedInput(rng, net, 2, 3)).Y; slices.ContainsFunc(y, func(v float32) bool { return v*0 != 0 }) {
				t.Fatal("junk reached the output:", y)
			}
		}
		if len(seen) != len(menu.Kinds)+1 || slices.ContainsFunc(menu.Kinds, func(kind string) bool { return !seen[kind] }) {
			t.Errorf("drew %v from %v", seen, menu.Kinds)
		}
	}
}
