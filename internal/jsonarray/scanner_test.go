package jsonarray

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestScannerReadsMembersOfEachKind(t *testing.T) {
	var got []string
	err := Scan([]byte(`{"a\n": "é\"", "b": 18446744073709551615, "none": null, "c": -1, "d": true}`), func(s *Scanner) error {
		return s.Object(func(name []byte) error {
			value, err := s.Scalar()
			got = append(got, fmt.Sprintf("%s %T %[2]v", name, value))
			return err
		})
	})
	if want := "a\n string é\"|b uint64 18446744073709551615|c float64 -1|d bool true"; err != nil || strings.Join(got, "|") != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSkipAgreesWithTheStandardLibrary(t *testing.T) {
	const document = `{"a": [1, "]\\", null, {"b": false}, [], -2.5e3], "c": {}}`
	for end := range len(document) + 1 {
		for _, text := range []string{document[:end], document[:end] + "}"} {
			if err := Scan([]byte(text), (*Scanner).Skip); (err == nil) != json.Valid([]byte(text)) {
				t.Errorf("%s gave %v", text, err)
			}
		}
	}
}
