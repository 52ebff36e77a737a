package jsonarray

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/lstmrt/lstmrt/internal/array"
)

// A Scanner reads a JSON document that has arrays among other things, in one pass.
// Each method reads the next value, and fails if that is of another kind.
type Scanner struct {
	p     parser
	depth int
}

// Scan has read take the one value of text. Its errors are of type [*Error].
func Scan(text []byte, read func(*Scanner) error) error {
	s := &Scanner{p: parser{text: text}}
	return s.p.locate(s.p.end(read(s)))
}

// Object calls member to read the value of each member that is not null.
func (s *Scanner) Object(member func(name []byte) error) error {
	return s.nested('{', '}', "an object", func() error {
		name, err := s.p.quoted("a name in double quotes")
		if err != nil {
			return err
		}
		if !s.p.take(':') {
			return s.p.expected("a colon")
		}
		if s.p.peek() == 'n' && s.p.takeToken("null") {
			return nil
		}
		return member(name)
	})
}

// List calls item to read each item.
func (s *Scanner) List(item func() error) error { return s.nested('[', ']', "a list", item) }

func (s *Scanner) nested(opening, closing byte, kind string, item func() error) error {
	if s.p.peek() != opening {
		return s.p.expected(kind)
	}
	if s.depth++; s.depth > array.MaxRank {
		return fmt.Errorf("the values are nested more than %d deep", array.MaxRank)
	}
	_, err := s.p.sequence(closing, item)
	s.depth--
	return err
}

// Array reads nested lists of numbers.
func (s *Scanner) Array() (array.Array, error) { return s.p.array() }

// Text reads a string.
func (s *Scanner) Text() (string, error) {
	text, err := s.p.quoted("a string")
	return string(text), err
}

// Scalar reads a string, a bool or a number, which is a uint64 if it can be and otherwise a float64.
func (s *Scanner) Scalar() (any, error) {
	switch {
	case s.p.peek() == '"':
		return s.Text()
	case s.p.takeToken("true"):
		return true, nil
	case s.p.takeToken("false"):
		return false, nil
	}
	token := s.p.token()
	var value any
	var err error
	if value, err = strconv.ParseUint(string(token), 10, 64); err != nil {
		if value, err = strconv.ParseFloat(string(token), 64); err != nil {
			return nil, s.p.expected("a string, a number, true or false")
		}
	}
	s.p.at += len(token)
	return value, nil
}

// Skip reads a value of any kind.
func (s *Scanner) Skip() error {
	switch {
	case s.p.peek() == '{':
		return s.Object(func([]byte) error { return s.Skip() })
	case s.p.peek() == '[':
		return s.List(s.Skip)
	case s.p.takeToken("null"):
		return nil
	}
	_, err := s.Scalar()
	return err
}

func (p *parser) takeToken(token string) bool {
	found := string(p.token()) == token
	if found {
		p.at += len(token)
	}
	return found
}

// quoted reads a string. One without escapes shares the text's memory.
func (p *parser) quoted(what string) ([]byte, error) {
	if p.peek() != '"' {
		return nil, p.expected(what)
	}
	plain, _, closed := bytes.Cut(p.text[p.at+1:], []byte(`"`))
	if closed && !bytes.ContainsFunc(plain, func(r rune) bool { return r < ' ' || r == '\\' || r == utf8.RuneError }) {
		p.at += len(plain) + 2
		return plain, nil
	}
	var text string
	decoder := json.NewDecoder(bytes.NewReader(p.text[p.at:]))
	if err := decoder.Decode(&text); err != nil {
		return nil, err
	}
	p.at += int(decoder.InputOffset())
	return []byte(text), nil
}
