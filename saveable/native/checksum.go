package native

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
)

// The checksum is the SHA-256 of the file with its own digits all zero, less the values of
// the training state. Those have one of their own, so that inference need not read them.
var blankChecksum = strings.Repeat("0", hex.EncodedLen(sha256.Size))

// A span is a range of a file's bytes.
type span struct{ start, end int }

// digits locates a checksum in the header of a file that parses, or returns -1. No name
// can imitate the field, because JSON escapes the quotes in a name.
func digits(file []byte, key, checksum string) int {
	key = `"` + key + `":"`
	at := bytes.Index(file[:lengthSize+binary.LittleEndian.Uint64(file)], []byte(key+checksum+`"`))
	if at < 0 || len(checksum) != len(blankChecksum) {
		return -1
	}
	return at + len(key)
}

func hash(parts ...[]byte) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func checksumOf(file []byte, digitsAt int, state span) string {
	return hash(file[:digitsAt], []byte(blankChecksum), file[digitsAt+len(blankChecksum):state.start], file[state.end:])
}

// seal fills in a file's blank checksums.
func seal(file []byte) error {
	parsed, err := tensorfile.Parse(file)
	if err != nil {
		return err
	}
	state, err := locateState(parsed, len(file))
	if err != nil {
		return err
	}
	if at := digits(file, stateChecksumKey, blankChecksum); at >= 0 {
		copy(file[at:], hash(file[state.start:state.end]))
	}
	if at := digits(file, checksumKey, blankChecksum); at >= 0 {
		copy(file[at:], checksumOf(file, at, state))
	}
	return nil
}

func intact(file []byte, checksum string, state span) bool {
	at := digits(file, checksumKey, checksum)
	return at >= 0 && checksumOf(file, at, state) == checksum
}
