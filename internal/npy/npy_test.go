package npy

import (
	"archive/zip"
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/must"
)

func counting(from, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(from + i)
	}
	return values
}

func TestEveryTypeAndOrderThatNumPyWrites(t *testing.T) {
	arrays, err := ReadArchive("testdata/types.npz")
	if err != nil || len(arrays) != 30 {
		t.Fatal(len(arrays), err)
	}
	if arrays["signed, version 3"], err = ParseArray(must.Read(t, "testdata/version3.npy")); err != nil {
		t.Fatal(err)
	}
	for name, a := range arrays {
		want := counting(0, 24)
		if strings.HasPrefix(name, "signed") {
			want = counting(-12, 24)
		}
		if !slices.Equal(a.Shape, []int{2, 3, 4}) || !slices.Equal(a.Float32s(), want) {
			t.Errorf("%s: %v", name, a)
		}
	}
}

func TestByteOrderMayBeLeftOut(t *testing.T) {
	got, err := ParseArray(floats.Append(encodeHeader("f4", []int{2}), []float32{1, 2}))
	if err != nil || !slices.Equal(got.Floats, []float32{1, 2}) {
		t.Error(got, err)
	}
}

func TestWritesWhatNumPyWrites(t *testing.T) {
	var got bytes.Buffer
	if err := WriteArray(&got, array.Array{Shape: []int{2, 3, 4}, Floats: counting(-12, 24)}); err != nil {
		t.Fatal(err)
	}
	if want := must.Read(t, "testdata/float32.npy"); !bytes.Equal(got.Bytes(), want) {
		t.Errorf("got %q, want %q", got.Bytes(), want)
	}
}

func archiveOf(t *testing.T, arrays ...array.Named) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := WriteArchive(&file, arrays); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestArchiveRoundTrip(t *testing.T) {
	arrays := []array.Named{
		{Name: "long", Array: array.Array{Shape: []int{3, chunkElements + 1}, Floats: counting(0, 3*(chunkElements+1))}},
		{Name: "lengths", Array: array.Array{Shape: []int{2}, Ints: []int64{1 << 40, -1}}},
		{Name: "scalar", Array: array.Array{Floats: []float32{7}}},
		{Name: "empty", Array: array.Array{Shape: []int{4, 0}}},
	}
	got, err := ParseArchive(archiveOf(t, arrays...))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range arrays {
		if !reflect.DeepEqual(got[want.Name], want.Array) {
			t.Errorf("%s differs", want.Name)
		}
	}
	if _, err := ParseArchive(archiveOf(t, arrays[1], arrays[1])); err == nil {
		t.Error("a name that is given twice was accepted")
	}
}

func TestDamageIsNoticed(t *testing.T) {
	single := must.Read(t, "testdata/float32.npy")
	for n := range single {
		if _, err := ParseArray(single[:n]); err == nil {
			t.Errorf("the first %d bytes of an array were accepted", n)
		}
	}
	x := array.Array{Shape: []int{2, 2}, Floats: counting(1, 4)}
	archive := archiveOf(t, array.Named{Name: "x", Array: x})
	for n := range archive {
		if _, err := ParseArchive(archive[:n]); err == nil {
			t.Errorf("the first %d bytes of an archive were accepted", n)
		}
		damaged := bytes.Clone(archive)
		damaged[n] ^= 1 << (n % 8)
		arrays, err := ParseArchive(damaged)
		if got, ok := arrays["x"]; err == nil && ok && !reflect.DeepEqual(got, x) {
			t.Errorf("damage at byte %d gave %v", n, got)
		}
	}
}

func TestHeadersThatAreRefused(t *testing.T) {
	for want, file := range map[string][]byte{
		"not a real number": encodeHeader("|O", []int{2}),
		"do not fit":        encodeHeader("<f4", []int{1 << 30, 1 << 30, 1 << 30}),
		"shape [-1 0]":      encodeHeader("<f4", []int{-1, 0}),
		"axes":              encodeHeader("<f4", make([]int, 100)),
		"past the limit":    []byte(magic + "\x02\x00\xff\xff\xff\xff"),
		"holds several":     slices.Repeat(must.Read(t, "testdata/float32.npy"), 2),
		"version 1.1":       []byte(magic + "\x01\x01\x00\x00"),
		"version 9":         []byte(magic + "\x09\x00\x00\x00"),
	} {
		if _, err := ParseArray(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	header := encodeHeader("<f4", []int{maxExpanded})
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	member, err := archive.CreateRaw(&zip.FileHeader{
		Name: "x.npy", CompressedSize64: uint64(len(header)), UncompressedSize64: uint64(len(header)) + 4*maxExpanded,
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := member.Write(header); err != nil {
		t.Fatal(err)
	}
	archive.Close()
	if _, err := ParseArchive(file.Bytes()); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Error(err)
	}
}
