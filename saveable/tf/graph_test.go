package tf_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/tfpb"
	"github.com/lstmrt/lstmrt/saveable/chain"
	"github.com/lstmrt/lstmrt/saveable/tf"
)

// Changed bytes seldom leave a graph that parses, so this changes ops and edges:
// it makes cycles, absent inputs and ops out of place.
func TestRewiredGraphsLoadOrFail(t *testing.T) {
	rng, archive := rand.New(rand.NewPCG(1, 2)), fixtures(t, "1.14")
	refusals := 0
	for _, name := range []string{"dynamic-flat-state", "static-bidirectional-lengths", "one-cell-everywhere", "separate-calls", "float64", "cudnn-wrong-size"} {
		files := copyOf(archive, name)
		var meta tfpb.MetaGraph
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(files["model.meta"].Data, &meta); err != nil {
			t.Fatal(err)
		}
		for range 40 {
			changed := proto.CloneOf(&meta)
			nodes := changed.Graph.Node
			for range 1 + rng.IntN(12) {
				i := rng.IntN(len(nodes))
				n, near := nodes[i], nodes[(i+len(nodes)-20+rng.IntN(40))%len(nodes)]
				switch at := rng.IntN(len(n.Input) + 1); rng.IntN(4) {
				case 0:
					n.Op = near.Op
				case 1:
					n.Input = n.Input[:at]
				case 2:
					n.Attr = near.Attr
				default:
					n.Input = slices.Replace(n.Input, at, min(at+1, len(n.Input)), near.Name)
				}
			}
			got, err := tf.Read(with(files, "model.meta", must.Get(proto.Marshal(changed))), "model", chain.Options{})
			if err != nil {
				refusals++
			} else if err := got.Network.Validate(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if refusals == 0 {
		t.Error("no change was noticed")
	}
}
