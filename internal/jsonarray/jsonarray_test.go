package jsonarray

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/array"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`[[1, 2], [3, 16777217]]`:                  "map[x:{[2 2] [] [1 2 3 16777217]}]",
		"\r\n{\"\\u0078\" :\t[1, 2.5e0], \"n\":3}": "map[n:{[] [] [3]} x:{[2] [1 2.5] []}]",
		`[NaN, -Infinity, "Infinity", -0, 1e-60]`:  "map[x:{[5] [NaN -Inf +Inf -0 0] []}]",
		`[[], []]`: "map[x:{[2 0] [] []}]",
		`{}`:       "map[]",
	} {
		if got, err := Parse([]byte(text), "x"); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	for text, want := range map[string]string{
		"[[1, 2],\n [3]]":           "line 2, column 5: a list on axis 1 has 1 items",
		`[[], [1]]`:                 "has 1 items",
		`[[1], 2]`:                  "expected a list",
		`[1, [2]]`:                  "expected a number",
		`{"x": [1, null]}`:          `array "x": expected a number that fits in a float32, but found "null"`,
		`[1e39]`:                    `"1e39"`,
		`[1,]`:                      `found "]"`,
		`[1 2]`:                     "a comma or ]",
		`[1] [2]`:                   "nothing after",
		"[1]\x00":                   "nothing after",
		`{"x": [1], "x": [2]}`:      "two arrays",
		`{'x': [1]}`:                "double quotes",
		`1,2`:                       "a JSON list or object",
		strings.Repeat("[", 100000): "nested more than",
	} {
		if _, err := Parse([]byte(text), "x"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", text, err, want)
		}
	}
	const whole = `{"x": [[1.5, 2]], "lengths": [1]}`
	for n := range len(whole) {
		if _, err := Parse([]byte(whole[:n]), "x"); err == nil {
			t.Errorf("%s was accepted", whole[:n])
		}
	}
}

func TestEveryValueSurvivesInValidJSON(t *testing.T) {
	values := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32, math.SmallestNonzeroFloat32}
	for rng := rand.New(rand.NewPCG(1, 1)); len(values) < 6000; {
		values = append(values, math.Float32frombits(rng.Uint32()))
	}
	want := array.Array{Shape: []int{2, 1000, 3}, Floats: values}
	var text bytes.Buffer
	if err := Write(&text, []array.Named{{Name: `"y"`, Array: want}, {Name: "again", Array: want}}); err != nil || !json.Valid(text.Bytes()) {
		t.Fatal("no valid JSON:", err)
	}
	arrays, err := Parse(text.Bytes(), "")
	got, same := arrays[`"y"`], func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
	if err != nil || !slices.Equal(got.Shape, want.Shape) || !slices.EqualFunc(got.Floats, values, same) {
		t.Error("the values changed:", err)
	}
}
