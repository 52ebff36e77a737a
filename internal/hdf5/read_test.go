package hdf5

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/python"
)

func fixture(name string) []byte { return must.Get(os.ReadFile(filepath.Join("testdata", name))) }

func open(data []byte) (*Object, error) { return Open(bytes.NewReader(data), int64(len(data))) }

func floatsAt(root *Object, path string) ([]float32, error) {
	o, err := root.Get(path)
	if err != nil {
		return nil, err
	}
	d, err := o.Data()
	if err != nil {
		return nil, err
	}
	return d.Floats()
}

func wantFloats(t *testing.T, root *Object, path string, want ...float32) {
	t.Helper()
	if got, err := floatsAt(root, path); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s = %v, %v; want %v", path, got, err, want)
	}
}

// quarters is VALUES in generate.py.
func quarters() []float32 {
	values := make([]float32, 3*5*7)
	for i := range values {
		values[i] = float32(i) / 4
	}
	return values
}

func TestFeatures(t *testing.T) { checkFeatures(t, fixture("features.h5")) }

func TestFeaturesFromInstalledH5py(t *testing.T) {
	dir := t.TempDir()
	python.Keras.Run(t, "testdata/generate.py", dir)
	checkFeatures(t, must.Get(os.ReadFile(filepath.Join(dir, "features.h5"))))
}

func checkFeatures(t *testing.T, data []byte) {
	root := must.Get(open(data))
	for _, name := range []string{
		"little16", "little32", "little64", "big16", "big32", "big64", "bfloat16", "compact", "of named type",
		"chunked", "two levels", "overhang", "checksum", "filtered", "soft", "soft relative",
	} {
		wantFloats(t, root, "floats/"+name, quarters()...)
	}
	wantFloats(t, root, "/links/up//links/./soft/values", quarters()...)
	if d := must.Get(must.Get(root.Get("floats/bfloat16")).Data()); d.Type() != "bfloat16" || !slices.Equal(d.Shape, []int{3, 5, 7}) {
		t.Errorf("got %s %v", d.Type(), d.Shape)
	}
	checkAttributes(t, root)

	for path, mention := range map[string]string{
		"refused/lzf": "lzf", "refused/scaleoffset": "scaleoffset", "refused/unwritten": "never written",
		"refused/partly written": "never written", "refused/storage": "external storage", "refused/compound": "compound",
		"refused/loop": "loop", "refused/dangling": "nowhere", "refused/ordered/x": "track_order",
		"refused/virtual": "virtual", "refused/dense/x": "dense link storage", "links/external": "external link",
		"floats": "not a dataset", "floats/big16/x": "not a group",
	} {
		_, err := floatsAt(root, path)
		must.Mention(t, err, mention)
	}
}

func checkAttributes(t *testing.T, root *Object) {
	for name, want := range map[string][]string{
		"text": {"naïve"}, "bytes": {"raw"}, "fixed": {"abc"}, "blank": {""}, "long": {strings.Repeat("x", 5000)}, "clé": {"v"},
		"fixed list": {"a", "", "longer"}, "list": {"a", "", "longer"}, "empty": nil, "null": nil,
	} {
		if got, err := must.Get(root.Attr(name)).Strings(); err != nil || !slices.Equal(got, want) {
			t.Errorf("attribute %s = %q, %v", name, got, err)
		}
	}
	got := []any{must.Get(must.Get(root.Attr("float")).Floats()), must.Get(must.Get(root.Attr("ints")).Ints()), must.Get(must.Get(root.Attr("unsigned")).Ints())}
	if !reflect.DeepEqual(got, []any{[]float32{1.5}, []int64{-2, 300}, []int64{200}}) {
		t.Errorf("got the numbers %v", got)
	}
	if _, err := root.Attr("absent"); !errors.Is(err, ErrNotFound) || root.HasAttr("absent") {
		t.Errorf("an absent attribute gave %v", err)
	}
}

func TestWalkReportsWhatItCannotOpenAndEndsOnCycles(t *testing.T) {
	var seen []string
	err := must.Get(must.Get(open(fixture("features.h5"))).Get("links")).Walk(func(path string, _ *Object, err error) error {
		if !strings.HasPrefix(path, "up/") || strings.HasPrefix(path, "up/links") {
			seen = append(seen, fmt.Sprint(path, " ", err == nil))
		}
		return nil
	})
	want := []string{"external false", "größe true", "größe/values true", "soft true", "soft/values true", "up true"}
	if err != nil || !slices.Equal(seen, want) {
		t.Errorf("got %q, %v", seen, err)
	}
}

func TestNewerFormatIsNamed(t *testing.T) {
	_, err := open(fixture("latest.h5"))
	must.Mention(t, err, `libver="latest"`)
}

func TestUserBlockAddedAfterwards(t *testing.T) {
	wantFloats(t, must.Get(open(append(make([]byte, 2048), fixture("small.h5")...))), "a/packed", quarters()[:35]...)
}

func TestChecksumCatchesAChangedValue(t *testing.T) {
	data := fixture("features.h5")
	var row bytes.Buffer // the first two rows of the first chunk
	must.Get(0, piece{floats: []float32{0, 0.25, 0.5, 0.75, 1.75}}.writeTo(&row))
	data[bytes.Index(data, row.Bytes())+5]++
	_, err := floatsAt(must.Get(open(data)), "floats/checksum")
	must.Mention(t, err, "Fletcher-32")
}

// build makes a file that h5py would not, whose root has the member "x".
func build(x func(*builder) uint64) *Object {
	data := written(&Group{})
	b := &builder{end: uint64(len(data)), leafK: defaultLeafK, internalK: defaultInternalK}
	root := groupOf(b, map[string]link{"x": {address: x(b)}})
	le.PutUint64(data[superblockBase+baseToEnd:], b.end)
	le.PutUint64(data[superblockBase+baseToRootEntry+8:], root)
	out := bytes.NewBuffer(data)
	must.Get(0, b.writeTo(out))
	return must.Get(open(out.Bytes()))
}

func groupOf(b *builder, links map[string]link) uint64 { return b.header(b.tableMessage(links)) }

func TestOnlyIEEEFloatsAreRead(t *testing.T) {
	for bits, want := range map[[2]byte]string{{0x20, 31}: "float32", {0x00, 31}: "4-byte float", {0x10, 31}: "4-byte float", {0x20, 0}: "4-byte float"} {
		description := slices.Clone(float32Type)
		copy(description[1:], bits[:])
		if got := must.Get(parseDatatype(&cursor{data: description})).String(); got != want {
			t.Errorf("the bit field %x gave %s, want %s", bits, got, want)
		}
	}
}

func TestUnknownMessageIsRefusedOnlyIfEssential(t *testing.T) {
	get := func(flags byte) error {
		_, err := build(func(b *builder) uint64 {
			body := fields{}.u16(99).u16(0).u8(flags).aligned()
			return b.header(message{kind: msgContinuation, data: fields{}.u64(b.addBytes(body)).u64(uint64(len(body)))})
		}).Get("x")
		return err
	}
	if err := get(0); err != nil {
		t.Error(err)
	}
	must.Mention(t, get(flagEssential), "message type 99")
}

func TestLimits(t *testing.T) {
	nest := func(depth int, names ...string) error {
		return build(func(b *builder) uint64 {
			below := groupOf(b, nil)
			for range depth {
				links := map[string]link{}
				for _, name := range names {
					links[name] = link{address: below}
				}
				below = groupOf(b, links)
			}
			return below
		}).Walk(func(string, *Object, error) error { return nil })
	}
	if err := nest(maxDepth-1, "a"); err != nil {
		t.Error(err)
	}
	must.Mention(t, nest(maxDepth, "a"), "nest deeper")
	must.Mention(t, nest(40, "a", "b"), "objects")

	_, err := build(func(b *builder) uint64 {
		return b.header(message{kind: msgContinuation, data: fields{}.u64(b.end + headerPrefixSize).u64(24)})
	}).Get("x")
	must.Mention(t, err, "loop")

	_, err = floatsAt(build(compressedZeros), "x")
	must.Mention(t, err, "expands past the limit")

	root := build(func(b *builder) uint64 {
		return b.dataset(array.Array{Shape: []int{1 << 20, 1 << 20}, Floats: []float32{1}})
	})
	_, err = floatsAt(root, "x")
	must.Mention(t, err, "4 are stored")
}

// compressedZeros is a dataset of a gibibyte whose chunks all lie in the same few bytes.
func compressedZeros(b *builder) uint64 {
	const chunks, each = 1 << 10, 1 << 18
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	must.Get(w.Write(make([]byte, 4*each)))
	must.Get(0, w.Close())
	address := b.addBytes(packed.Bytes())
	node := fields(treeMagic).u8(byte(chunkTree), 0).u16(chunks).u64(undefined).u64(undefined)
	for i := range uint64(chunks) {
		node = node.u32(packed.Len()).u32(0).u64(i * each).u64(0).u64(address)
	}
	return b.header(
		message{kind: msgDataspace, data: dataspace([]int{chunks * each})},
		message{kind: msgDatatype, data: float32Type},
		message{kind: msgFilters, data: fields{1, 1}.aligned().u16(filterDeflate).aligned()},
		message{kind: msgLayout, data: fields{layoutVersion, layoutChunked, 2}.u64(b.addBytes(node)).u32(each).u32(4)})
}

// exercise reads all that a file holds, and adds to it.
func exercise(t *testing.T, data []byte) error {
	root, err := open(data)
	if err != nil {
		return err
	}
	read := func(d *Data, err error) {
		if err != nil {
			return
		}
		if values, err := d.Floats(); err == nil && len(values) != d.Len() {
			t.Errorf("got %d values for the shape %v", len(values), d.Shape)
		}
		_, _ = d.Strings()
		_, _ = d.Ints()
	}
	visit := func(_ string, o *Object, err error) error {
		if err == nil {
			read(o.Data())
			names, _ := o.AttrNames()
			for _, name := range names {
				read(o.Attr(name))
			}
		}
		return nil
	}
	var tree Group
	tree.Put("a/plain", []int{5, 7}, make([]float32, 35))
	tree.Put("a/new", nil, []float32{1})
	return errors.Join(visit("", root, nil), root.Walk(visit), Merge(io.Discard, bytes.NewReader(data), int64(len(data)), &tree))
}

func TestCutAndDamagedFiles(t *testing.T) {
	for name, step := range map[string]int{
		"small.h5": 1, "features.h5": 61, "../../../testdata/cases/tf1-h5-parameter-group/params.h5": 3,
	} {
		data := fixture(name)
		if err := exercise(t, data); err != nil {
			t.Fatal(err)
		}
		for at := 0; at < len(data); at += step {
			if exercise(t, data[:at]) == nil {
				t.Fatalf("%s opened when cut to %d bytes", name, at)
			}
			for _, flip := range []byte{0x01, 0xff} {
				data[at] ^= flip
				_ = exercise(t, data)
				data[at] ^= flip
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, name := range []string{"small.h5", "features.h5", "latest.h5"} {
		f.Add(fixture(name))
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = exercise(t, data) })
}
