package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

func TestJSONKeepsNamesAsText(t *testing.T) {
	const unprintable = "\x1b\x7f\u009b\u202e\U000e0041"
	var text strings.Builder
	var got []string
	must.Succeed(t, printJSON(&text, []string{"é\n" + unprintable}))
	must.Succeed(t, json.Unmarshal([]byte(text.String()), &got))
	if got[0] != "é\n"+unprintable || strings.ContainsAny(text.String(), unprintable) {
		t.Errorf("%q came back as %q", text.String(), got)
	}
}
