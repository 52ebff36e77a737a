// Package must holds the checks that all tests use.
package must

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// Succeed ends the test if there is an error.
func Succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Get returns the result of a call, and panics if that failed.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Read returns the contents of a file.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Succeed(t, err)
	return data
}

// Mention fails the test, which goes on, unless there is an error that holds each of the texts.
func Mention(t testing.TB, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one that says %q", texts)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one that says %q", err, text)
		}
	}
}
