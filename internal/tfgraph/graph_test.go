package tfgraph

import (
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// files returns a real .meta, and the same graph as a saved_model.pb.
func files(t testing.TB) (meta, savedModel []byte) {
	meta, err := os.ReadFile("../../testdata/cases/tf1-basic-static/model.ckpt.meta")
	if err != nil {
		t.Fatal(err)
	}
	const versionThenGraph = "\x08\x01\x12"
	return meta, protowire.AppendBytes([]byte(versionThenGraph), meta)
}

// evaluate asks of every node all that a reader may, none of which must panic or loop.
func evaluate(data []byte) {
	for _, parse := range []func([]byte) (*Graph, error){Parse, ParseSavedModel} {
		g, err := parse(data)
		for i := 0; err == nil && i < len(g.Nodes); i++ {
			v := g.Nodes[i].Out(0)
			v.Scalar()
			v.Ints()
			v.Strings()
			v.Users()
			v.Carried()
		}
	}
}

func TestCutAndDamagedGraphs(t *testing.T) {
	meta, savedModel := files(t)
	want, _ := Parse(meta)
	if got, err := ParseSavedModel(savedModel); err != nil || len(got.Nodes) != len(want.Nodes) {
		t.Fatal("the SavedModel has another graph:", err)
	}
	for at := 0; at < len(savedModel); at += len(savedModel)/200 + 1 {
		if _, err := ParseSavedModel(savedModel[:at]); err == nil {
			t.Errorf("a cut at %d went unnoticed", at)
		}
		savedModel[at] ^= 1 << (at % 8)
		evaluate(savedModel)
		savedModel[at] ^= 1 << (at % 8)
	}
}

func FuzzParse(f *testing.F) {
	meta, savedModel := files(f)
	f.Add(meta)
	f.Add(savedModel)
	f.Fuzz(func(_ *testing.T, data []byte) { evaluate(data) })
}
