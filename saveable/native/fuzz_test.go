package native

import (
	"bytes"
	"os"
	"regexp"
	"testing"

	"github.com/lstmrt/lstmrt/saveable/chain"
)

// FuzzRead seals each input again, or its checksum would stop nearly all.
func FuzzRead(f *testing.F) {
	seed, err := os.ReadFile("testdata/version1.lstm")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	field := regexp.MustCompile(`"` + checksumKey + `":"([0-9a-f]{64})"`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if at := field.FindSubmatchIndex(data); at != nil {
			data = bytes.Clone(data)
			copy(data[at[2]:], blankChecksum)
			seal(data)
		}
		got, err := read(data, chain.Options{})
		if err != nil {
			return
		}
		if _, err := read(encode(t, got.Network), chain.Options{}); err != nil {
			t.Errorf("it loads, but not once it is saved: %v", err)
		}
	})
}
