// Package jsonarray reads and writes arrays of numbers as nested JSON lists.
//
// JSON has no numbers that are not finite, so they are written as the strings
// "NaN", "Infinity" and "-Infinity", and read with the quotes or, as Python writes
// them, without. For that, and to hold no more than the values themselves in
// memory, the package scans the lists itself.
package jsonarray

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/array"
)

// Parse decodes an object of arrays, or one array alone, which it calls bareName.
func Parse(text []byte, bareName string) (map[string]array.Array, error) {
	p := &parser{text: text}
	arrays, err := p.document(bareName)
	if err != nil {
		return nil, p.locate(err)
	}
	return arrays, nil
}

// locate adds the position to an error, if there is one.
func (p *parser) locate(err error) error {
	if err == nil {
		return nil
	}
	read := p.text[:p.at]
	return &Error{Line: 1 + bytes.Count(read, []byte("\n")), Column: p.at - bytes.LastIndexByte(read, '\n'), Err: err}
}

// An Error says where parsing stopped. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Err          error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err) }

type parser struct {
	text []byte
	at   int
}

func (p *parser) document(bareName string) (map[string]array.Array, error) {
	arrays := make(map[string]array.Array)
	var err error
	switch p.peek() {
	case '[':
		arrays[bareName], err = p.array()
	case '{':
		_, err = p.sequence('}', func() error { return p.member(arrays) })
	default:
		err = p.expected("a JSON list or object")
	}
	return arrays, p.end(err)
}

// end returns err or, without one, refuses any text that is left.
func (p *parser) end(err error) error {
	if p.peek(); err == nil && p.at < len(p.text) {
		return p.expected("nothing after the first JSON value")
	}
	return err
}

func (p *parser) member(arrays map[string]array.Array) error {
	quoted, err := p.quoted("an array's name in double quotes")
	if err != nil {
		return err
	}
	name := string(quoted)
	if _, twice := arrays[name]; twice {
		return fmt.Errorf("two arrays are named %.40q", name)
	}
	if !p.take(':') {
		return p.expected("a colon")
	}
	a, err := p.array()
	if err != nil {
		return fmt.Errorf("array %.40q: %w", name, err)
	}
	arrays[name] = a
	return nil
}

// sequence reads from an opening bracket to the closing one, and counts the items.
func (p *parser) sequence(closing byte, item func() error) (int, error) {
	if p.at++; p.take(closing) {
		return 0, nil
	}
	for n := 1; ; n++ {
		if err := item(); err != nil {
			return 0, err
		}
		if p.take(',') {
			continue
		}
		if p.take(closing) {
			return n, nil
		}
		return 0, p.expected(fmt.Sprintf("a comma or %c", closing))
	}
}

const unknownSize = -1

func (p *parser) array() (array.Array, error) {
	var a array.Array
	start := p.at
	for p.take('[') {
		if a.Shape = append(a.Shape, unknownSize); len(a.Shape) > array.MaxRank {
			return a, fmt.Errorf("the lists are nested more than %d deep", array.MaxRank)
		}
	}
	p.at = start
	err := p.axis(&a, 0)
	return a, err
}

func (p *parser) axis(a *array.Array, axis int) error {
	if axis == len(a.Shape) {
		return p.number(a)
	}
	if p.peek() != '[' {
		return p.expected("a list like those before it")
	}
	n, err := p.sequence(']', func() error { return p.axis(a, axis+1) })
	if err != nil {
		return err
	}
	if want := a.Shape[axis]; want != unknownSize && n != want {
		return fmt.Errorf("a list on axis %d has %d items, but those before it have %d; pad them to one size", axis, n, want)
	}
	a.Shape[axis] = n
	return nil
}

var notFinite = map[string]float64{
	`NaN`: math.NaN(), `Infinity`: math.Inf(1), `-Infinity`: math.Inf(-1),
	`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1),
}

// number keeps an array's values as integers for as long as all of them are.
func (p *parser) number(a *array.Array) error {
	token := p.token()
	if a.Floats == nil {
		if v, err := strconv.ParseInt(string(token), 10, 64); err == nil && string(token) != "-0" {
			a.Ints, p.at = append(a.Ints, v), p.at+len(token)
			return nil
		}
		a.Floats, a.Ints = a.Float32s(), nil
	}
	v, err := strconv.ParseFloat(string(token), 32)
	if err != nil {
		var ok bool
		if v, ok = notFinite[string(token)]; !ok {
			return p.expected("a number that fits in a float32")
		}
	}
	a.Floats, p.at = append(a.Floats, float32(v)), p.at+len(token)
	return nil
}

// token returns the text from the next character up to a delimiter, and leaves it unread.
func (p *parser) token() []byte {
	p.peek()
	rest := p.text[p.at:]
	for i, c := range rest {
		if c <= ' ' || c == ',' || c == ']' || c == '}' {
			return rest[:i]
		}
	}
	return rest
}

// peek skips white space and returns the next character, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) expected(what string) error {
	found := p.token()
	if p.at == len(p.text) {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	return fmt.Errorf("expected %s, but found %.30q", what, p.text[p.at:][:max(len(found), 1)])
}
