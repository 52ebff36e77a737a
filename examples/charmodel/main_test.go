package main

import (
	"math"
	"strings"
	"testing"
)

// entropy is the loss of a model that knows only how common each character is.
func entropy(text []byte) (nats float64) {
	counts := map[byte]float64{}
	for _, c := range text {
		counts[c]++
	}
	for _, n := range counts {
		p := n / float64(len(text))
		nats -= p * math.Log(p)
	}
	return nats
}

func TestItLearnsFromContext(t *testing.T) {
	text, err := goSource(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text = text[:200_000]
	net, loss, err := learn(t.Context(), text, 32, 60)
	if err != nil {
		t.Fatal(err)
	}
	if blind := entropy(text); !(loss > 0 && loss < 0.85*blind) {
		t.Errorf("the held-back loss is %.2f, and %.2f without context", loss, blind)
	}
	written, err := sample(t.Context(), net, "func ", 300)
	if err != nil || len(written) != 300 || !strings.HasPrefix(written, "func ") || len(strings.Fields(written)) < 10 {
		t.Errorf("it wrote %q, with the error %v", written, err)
	}
}
