// Package wording spells the lists and command lines in messages.
package wording

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Listed is how many items a message names.
const Listed = 12

// List joins the first few items, and counts the rest.
func List(items []string, separator string) string {
	return ListFunc(items, separator, func(item string) string { return item })
}

// ListFunc is [List] for items that have yet to be spelled.
func ListFunc[T any](items []T, separator string, spell func(T) string) string {
	var spelled []string
	for _, item := range items[:min(len(items), Listed)] {
		spelled = append(spelled, spell(item))
	}
	if len(items) > Listed {
		spelled = append(spelled, fmt.Sprintf("and %d more", len(items)-Listed))
	}
	return strings.Join(spelled, separator)
}

// Flag spells a flag and its value, ready to paste into a shell.
func Flag(name, value string) string {
	if strings.HasPrefix(value, "-") { // which would pass for a flag itself
		return "--" + name + "=" + Quote(value)
	}
	return "--" + name + " " + Quote(value)
}

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)

// Quote makes text one word for a shell, with no control characters in it.
func Quote(text string) string {
	switch {
	case shellSafe.MatchString(text):
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
		escaped := strconv.Quote(text)
		return "$'" + strings.ReplaceAll(escaped[1:len(escaped)-1], "'", `\'`) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
