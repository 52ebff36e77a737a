//go:build !noasm

package cpu

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestGODEBUGTurnsOffAVX512(t *testing.T) {
	const setting = "cpu.avx512f=off"
	if os.Getenv("GODEBUG") == setting {
		if slices.Contains(Available(), "avx512") {
			t.Errorf("Available() = %v", Available())
		}
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "GODEBUG="+setting)
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
