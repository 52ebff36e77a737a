package keras

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxConfig bounds the bytes of a model's description, in any of its forms.
const maxConfig = 16 << 20

// An object is a JSON object.
type object = map[string]any

// pythonNumbers finds the numbers that Python writes though JSON has none, and the strings to leave alone.
var pythonNumbers = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// parseJSON reads what Keras wrote. NaN and the infinities become strings.
func parseJSON(text []byte) (object, error) {
	if len(text) > maxConfig {
		return nil, fmt.Errorf("the description has %d bytes; the limit is %d", len(text), maxConfig)
	}
	if bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
		text = pythonNumbers.ReplaceAllFunc(text, func(token []byte) []byte {
			if token[0] == '"' {
				return token
			}
			return fmt.Appendf(nil, "%q", token)
		})
	}
	var root object
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	unwrap(root)
	return root, nil
}

// unwrap replaces the objects that stand for tuples and NumPy values with plain ones.
func unwrap(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = unwrap(v[i])
		}
	case object:
		for key := range v {
			v[key] = unwrap(v[key])
		}
		switch class := as[string](v["class_name"]); {
		case class == "__tuple__" && v["items"] != nil:
			return v["items"]
		case class == "__tuple__" || class == "__numpy__" || class == "__tensor__":
			return as[object](v["config"])["value"]
		case v["type"] == "ndarray":
			return v["value"]
		}
	}
	return value
}

// as returns the value if it is a T, and otherwise T's zero.
func as[T any](value any) T {
	v, _ := value.(T)
	return v
}

// truth is Python's.
func truth(value any) bool {
	return value != nil && value != false && value != 0.0 && value != ""
}

// brief spells a value for a message.
func brief(value any) string {
	const limit = 80
	text, _ := json.Marshal(value)
	quoted := fmt.Sprintf("%+.*q", limit, text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// A config hands out a layer's settings, and remembers those that nothing asked for.
type config struct {
	unread object
	err    error // the first setting that is not supported
}

// take returns a setting, which is nil if it is absent.
func (c *config) take(key string) any {
	value := c.unread[key]
	delete(c.unread, key)
	return value
}

func (c *config) has(key string) bool {
	_, ok := c.unread[key]
	return ok
}

// ignore accepts settings that have no effect on a prediction.
func (c *config) ignore(keys ...string) {
	for _, key := range keys {
		c.take(key)
	}
}

// off accepts settings only if they are absent, null, false or zero.
func (c *config) off(keys ...string) {
	for _, key := range keys {
		if value := c.take(key); truth(value) {
			c.reject(key, value)
		}
	}
}

func (c *config) flag(key string, absent bool) bool {
	if !c.has(key) {
		return absent
	}
	return truth(c.take(key))
}

func (c *config) number(key string, absent float64) float64 {
	value := c.take(key)
	if number, ok := value.(float64); ok {
		return number
	}
	if value != nil {
		c.reject(key, value)
	}
	return absent
}

// size returns a whole number that must be there, or else 0.
func (c *config) size(key string) int {
	value := c.take(key)
	number := as[float64](value)
	if number < 1 || number != float64(int32(number)) {
		c.reject(key, value)
		return 0
	}
	return int(number)
}

func (c *config) reject(key string, value any) {
	c.fail(fmt.Errorf("%q is %s, which is not supported", key, brief(value)))
}

func (c *config) fail(err error) { c.err = cmp.Or(c.err, err) }

var trainingOnly = regexp.MustCompile(`_(initializer|regularizer|constraint)$`)

// done reports a setting that is not supported, or that nothing asked for.
func (c *config) done() error {
	for _, key := range slices.Sorted(maps.Keys(c.unread)) {
		if !trainingOnly.MatchString(key) {
			c.fail(fmt.Errorf("it has the unknown setting %q, which may change the result", key))
		}
	}
	return c.err
}
