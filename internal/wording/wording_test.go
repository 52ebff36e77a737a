package wording

import (
	"os/exec"
	"strings"
	"testing"
)

func TestQuoteSurvivesAShell(t *testing.T) {
	shell, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("no bash")
	}
	for _, text := range []string{"rnn/cell_0", "", "a b", "it's", "$HOME `x` *", "é", "tab\t'\"\\\x1b[0m\xff"} {
		word := Quote(text)
		got, err := exec.Command(shell, "-c", "printf %s "+word).Output()
		if err != nil || string(got) != text || strings.ContainsAny(word, "\t\x1b") {
			t.Errorf("%q as %s came back as %q, %v", text, word, got, err)
		}
	}
}
