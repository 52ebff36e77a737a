package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

func decode(data string) (any, error) {
	return NewDecoder(strings.NewReader(data), int64(len(data))).Decode()
}

// samples returns the same value, pickled by Python in each protocol from 2 to 5.
func samples(t testing.TB) [][]byte {
	t.Helper()
	var all [][]byte
	for protocol := 2; protocol <= 5; protocol++ {
		data, err := os.ReadFile(fmt.Sprintf("testdata/protocol%d.pkl", protocol))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data)
	}
	return all
}

func TestEveryProtocolGivesPythonsValues(t *testing.T) {
	for _, data := range samples(t) {
		value, err := decode(string(data))
		if err != nil || !Match(data) {
			t.Fatal(err)
		}
		got := map[any]any{}
		for _, entry := range value.(*Object).Entries {
			got[entry.Key] = entry.Value
		}
		for key, want := range map[string]any{
			"scalars": Tuple{nil, true, false, 1.5, "é", strings.Repeat("x", 5000)},
			"ints":    Tuple{int64(255), int64(65535), int64(-1), int64(-1 << 40), int64(1<<63 - 1), Long("\x00\x00\x00\x00\x00\x00\x00\x00\x01")},
			"tuples":  Tuple{Tuple{}, Tuple{"a"}, Tuple{"a", "b"}},
			"object": &Object{Class: Global{"argparse", "Namespace"}, Args: Tuple{},
				State: &Object{Class: Dict, Args: Tuple{}, Entries: []Entry{{"rate", 0.5}}}},
			"call": &Object{Class: Global{"time", "sleep"}, Args: Tuple{int64(3600)}},
		} {
			if !reflect.DeepEqual(got[key], want) {
				t.Errorf("protocol %d, %s: got %#v, want %#v", data[1], key, got[key], want)
			}
		}
		if cycle := got["cycle"].(*Object); cycle.Class != List || cycle.Items[0] != cycle {
			t.Errorf("protocol %d: the list does not hold itself", data[1])
		}
	}
}

func TestPython2Opcodes(t *testing.T) {
	got, err := decode("\x80\x02(U\x02abq\x01I5000000000\n(cm\nOld\nh\x01ot.")
	want := Tuple{"ab", int64(5e9), &Object{Class: Global{"m", "Old"}, Args: Tuple{"ab"}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestEncodedValuesComeBack(t *testing.T) {
	want := &Object{Class: Global{"collections", "OrderedDict"}, Args: Tuple{}, Entries: []Entry{
		{"é", Tuple{true, false, int64(-3), int64(1 << 40)}}, {"id", PersistentID{Tuple{"storage"}}},
	}}
	data, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(string(data)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	if _, err := Encode("\xff"); err == nil {
		t.Error("wrote a string that Python cannot decode")
	}
}

func TestClaimsAreCheckedAgainstTheInput(t *testing.T) {
	for data, want := range map[string]string{
		"\x8e\xff\xff\xff\xff\xff\xff\xff\xff.": "1 are left",
		"Nr\xff\xff\xff\x7f.":                   "out of order",
		"h\x00.":                                "no entry 0",
		"N(.":                                   "runs out",
		"Nt.":                                   "mark is missing",
		"}(Nu.":                                 "no value",
		"NNR.":                                  "in place of",
		"\x97.":                                 "0x97",
	} {
		if _, err := decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
	for _, data := range []string{strings.Repeat("]0", MaxObjects+1), strings.Repeat("N0", MaxOpcodes/2)} {
		if _, err := decode(data + "N."); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v for a pickle beyond the limits", err)
		}
	}
}

func TestCutAndDamagedPickles(t *testing.T) {
	for _, data := range samples(t) {
		for at := range data {
			if data[at] == 'x' {
				continue
			}
			if _, err := decode(string(data[:at])); err == nil {
				t.Fatalf("protocol %d: accepted the first %d bytes", data[1], at)
			}
			for bit := range 8 {
				damaged := bytes.Clone(data)
				damaged[at] ^= 1 << bit
				_, _ = decode(string(damaged)) // it may parse, but must return
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d := NewDecoder(bytes.NewReader(data), int64(len(data)))
		if _, err := d.Decode(); err == nil && data[d.Offset()-1] != opStop {
			t.Errorf("stopped at byte %d, which is no STOP", d.Offset())
		}
	})
}
