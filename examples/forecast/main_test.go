package main

import "testing"

func TestItBeatsRepeatingTheLastValue(t *testing.T) {
	learned, repeated, err := run(t.Context(), 100)
	if err != nil {
		t.Fatal(err)
	}
	if !(learned < repeated/2) {
		t.Errorf("the error is %.3f, and %.3f for the last value", learned, repeated)
	}
}
