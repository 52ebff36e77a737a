package hdf5

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
)

func written(g *Group) []byte {
	var out bytes.Buffer
	must.Get(0, Write(&out, g))
	return out.Bytes()
}

func merged(old []byte, g *Group) ([]byte, error) {
	var out bytes.Buffer
	err := Merge(&out, bytes.NewReader(old), int64(len(old)), g)
	return out.Bytes(), err
}

func onDisk(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file.h5")
	must.Get(0, os.WriteFile(path, data, 0o600))
	return path
}

// sampleTree has groups too large for one B-tree node, and strings too many for one heap.
func sampleTree() *Group {
	g := &Group{}
	g.SetAttr("name", "naïve")
	g.SetAttr("blank", "")
	g.SetAttr("long", strings.Repeat("x", 5000))
	g.Group("empty")
	g.Put("größe/scalar", nil, []float32{7})
	g.Put("none", []int{0, 3}, nil)
	for i := range 600 {
		g.Put(fmt.Sprint("many/", i), []int{1, 2}, []float32{float32(i), 1})
		g.Group(fmt.Sprint("layers/", i)).SetAttr("name", fmt.Sprint("layer ", i))
	}
	return g
}

func TestRoundTrip(t *testing.T) {
	g := sampleTree()
	large := slices.Repeat(quarters(), 2000) // several blocks
	g.Put("large", []int{len(large)}, large)
	root := must.Get(open(written(g)))
	wantFloats(t, root, "large", large...)
	wantFloats(t, root, "größe/scalar", 7)
	wantFloats(t, root, "none")
	for i := range 600 {
		wantFloats(t, root, fmt.Sprint("many/", i), float32(i), 1)
		if got := must.Get(must.Get(must.Get(root.Get(fmt.Sprint("layers/", i))).Attr("name")).Text()); got != fmt.Sprint("layer ", i) {
			t.Errorf("layer %d is named %q", i, got)
		}
	}
}

func TestH5pyReadsAndExtends(t *testing.T) {
	for name, framework := range map[string]python.Framework{"old": python.TF1, "new": python.Keras} {
		t.Run(name, func(t *testing.T) {
			path := onDisk(t, written(sampleTree()))
			framework.Run(t, "testdata/extend.py", path)
			root := must.Get(open(must.Get(os.ReadFile(path))))
			if names := must.Get(must.Get(root.Get("many")).Children()); len(names) != 800 {
				t.Errorf("got %d members", len(names))
			}
			wantFloats(t, root, "many/599+", 599)
			wantFloats(t, root, "many/597", 597, 1)
			wantFloats(t, root, "empty/new", 2)
		})
	}
}

func TestMistakesInATree(t *testing.T) {
	for mention, build := range map[string]func(*Group){
		`two things would be named "a"`: func(g *Group) { g.Put("a", nil, []float32{1}); g.Group("a/b") },
		`two things would be named "b"`: func(g *Group) { g.Put("a/b", nil, []float32{1}); g.Put("/a//b", nil, []float32{1}) },
		"do not fit":                    func(g *Group) { g.Put("a", []int{2}, []float32{1}) },
		"the name":                      func(g *Group) { g.Group("a\x00") },
		"the attribute":                 func(g *Group) { g.SetAttr("a", "\x00") },
		"nest deeper":                   func(g *Group) { g.Group(strings.Repeat("a/", maxDepth+1)) },
	} {
		var g Group
		build(&g)
		must.Mention(t, Write(io.Discard, &g), mention)
	}
}

func nines(paths ...string) *Group {
	g := &Group{}
	for _, path := range paths {
		g.Put(path, []int{3, 5, 7}, slices.Repeat([]float32{9}, 105))
	}
	return g
}

func TestMergeKeepsAllElse(t *testing.T) {
	changed := []string{"/top", "/new/group/x", "/floats/added", "/floats/filtered", "/floats/little64", "/refused/added", "/links/größe/values"}
	data := must.Get(merged(fixture("features.h5"), nines(changed...)))
	if !bytes.HasPrefix(data, []byte("a user block")) {
		t.Error("the user block is gone")
	}
	root := must.Get(open(data))
	for _, path := range changed {
		wantFloats(t, root, path, slices.Repeat([]float32{9}, 105)...)
	}
	wantFloats(t, root, "floats/soft relative", quarters()...)
	checkAttributes(t, root)
	t.Run("h5py", func(t *testing.T) {
		python.Keras.Run(t, "testdata/compare.py", append([]string{"testdata/features.h5", onDisk(t, data)}, changed...)...)
	})
}

func TestMergeOverwritesInPlace(t *testing.T) {
	old := fixture("features.h5")
	if data := must.Get(merged(old, nines("floats/little32"))); len(data) != len(old) {
		t.Errorf("the file grew from %d to %d bytes", len(old), len(data))
	}
}

func TestMergeLeavesASecondNameItsValues(t *testing.T) {
	root := build(func(b *builder) uint64 {
		shared := link{address: b.dataset(nines("a").datasets["a"])}
		le.PutUint32(b.pieces[len(b.pieces)-1].bytes[4:], 2) // its count of names
		return groupOf(b, map[string]link{"a": shared, "b": shared})
	})
	var g Group
	g.Put("x/a", []int{3, 5, 7}, quarters())
	root = must.Get(open(must.Get(merged(must.Get(io.ReadAll(root.file.r.(io.Reader))), &g))))
	wantFloats(t, root, "x/a", quarters()...)
	wantFloats(t, root, "x/b", slices.Repeat([]float32{9}, 105)...)
}

func TestMergeReplacesAGroup(t *testing.T) {
	for _, group := range []string{"floats", ""} {
		g := nines(group + "/only")
		g.Group(group).Replace = true
		data := must.Get(merged(fixture("features.h5"), g))
		names := must.Get(must.Get(must.Get(open(data)).Get(group)).Children())
		if !slices.Equal(names, []string{"only"}) || !bytes.HasPrefix(data, []byte("a user block")) {
			t.Errorf("%q holds %q, and the file starts with %q", group, names, data[:12])
		}
	}
}

func TestMergeRefusesToLoseAnything(t *testing.T) {
	for path, mention := range map[string]string{
		"floats": "would be lost", "floats/soft": "would be lost", "floats/bfloat16": "has attributes", "floats/big32/x": "not a group",
		"links/x": "external link", "links/external/x": "external link", "refused/ordered/x": "track_order", "links/up/x": "second name",
	} {
		data, err := merged(fixture("features.h5"), nines(path))
		if must.Mention(t, err, mention); len(data) > 0 {
			t.Errorf("%s: wrote %d bytes before refusing", path, len(data))
		}
	}
}
