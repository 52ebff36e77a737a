package native

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The checksum is the SHA-256 of the whole file with its own digits all zero.
var blankChecksum = strings.Repeat("0", hex.EncodedLen(sha256.Size))

// digits locates the checksum in a file, or returns -1. No name can imitate the
// field, because JSON escapes the quotes in a name.
func digits(file []byte, checksum string) int {
	const key = `"` + checksumKey + `":"`
	at := bytes.Index(file, []byte(key+checksum+`"`))
	if at < 0 || len(checksum) != len(blankChecksum) {
		return -1
	}
	return at + len(key)
}

func checksumOf(file []byte, digitsAt int) string {
	hash := sha256.New()
	hash.Write(file[:digitsAt])
	hash.Write([]byte(blankChecksum))
	hash.Write(file[digitsAt+len(blankChecksum):])
	return hex.EncodeToString(hash.Sum(nil))
}

// seal fills in a file's blank checksum.
func seal(file []byte) {
	at := digits(file, blankChecksum)
	copy(file[at:], checksumOf(file, at))
}

func intact(file []byte, checksum string) bool {
	at := digits(file, checksum)
	return at >= 0 && checksumOf(file, at) == checksum
}
