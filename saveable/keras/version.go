package keras

import (
	"fmt"
	"strings"
)

// A version is the keras_version that a file records. Until 2.4, tf.keras added "-tf" to
// that of the standalone Keras that it followed.
type version string

// numbers are 0 if the file does not say.
func (v version) numbers() (major, minor int) {
	_, _ = fmt.Sscanf(string(v), "%d.%d", &major, &minor)
	return major, minor
}

func (v version) major() int {
	major, _ := v.numbers()
	return major
}

// before2 reports whether this is a Keras 2 older than 2.minor.
func (v version) before2(minor int) bool {
	major, own := v.numbers()
	return major == 2 && own < minor
}

func (v version) isEarlyTF() bool { return strings.HasSuffix(string(v), "-tf") }

func (v version) isStandalone() bool { return v.before2(4) && !v.isEarlyTF() }

// zeroesMasked reports whether a Bidirectional gives zeros at masked steps. That
// came with TensorFlow 1.13, and never to standalone Keras.
func (v version) zeroesMasked() bool { return !v.isStandalone() && !v.before2(2) }

// mayBeTF113 is also true of the next releases, which record the same version. Only 1.13 sets
// zero_output_for_mask in a Bidirectional that returns no sequences, and only it obeys that.
func (v version) mayBeTF113() bool { return v == "2.2.4-tf" }
