package native

import (
	"os"
	"regexp"
	"testing"

	"github.com/lstmrt/lstmrt/saveable/chain"
)

// FuzzRead seals each input again, or its checksum would stop nearly all.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"testdata/version1.lstm", "testdata/version1-training.lstm"} {
		seed, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	field := regexp.MustCompile(`(checksum":")[0-9a-f]{64}`)
	f.Fuzz(func(t *testing.T, data []byte) {
		data = field.ReplaceAll(data, []byte("${1}"+blankChecksum))
		sealErr := seal(data)
		got, err := read(data, chain.Options{Training: true})
		if err != nil {
			return
		}
		if _, err := read(encodeCheckpoint(t, got), chain.Options{Training: true}); err != nil || sealErr != nil {
			t.Errorf("it loads, but not once it is saved: %v", err)
		}
	})
}
