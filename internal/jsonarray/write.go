package jsonarray

import (
	"bufio"
	"encoding/json"
	"io"
	"math"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/array"
)

// Write writes arrays as one object on one line, and flushes it. Every value reads
// back as the same float32.
func Write(to io.Writer, arrays []array.Named) error {
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	put(w, "{")
	for i, a := range arrays {
		name, err := json.Marshal(a.Name)
		if err != nil {
			return err
		}
		if i > 0 {
			put(w, ",")
		}
		put(w, string(name)+":")
		writeAxes(w, a.Shape, a.Float32s())
	}
	put(w, "}\n")
	return w.Flush()
}

func put(w *bufio.Writer, text string) { _, _ = w.WriteString(text) }

// WriteList writes values as one flat list. Any error is left for w's Flush.
func WriteList(w *bufio.Writer, values []float32) { writeAxes(w, []int{len(values)}, values) }

func writeAxes(w *bufio.Writer, shape []int, values []float32) {
	if len(shape) == 0 {
		_, _ = w.Write(appendNumber(w.AvailableBuffer(), float64(values[0])))
		return
	}
	put(w, "[")
	stride := len(values) / max(shape[0], 1)
	for i := range shape[0] {
		if i > 0 {
			put(w, ",")
		}
		writeAxes(w, shape[1:], values[i*stride:][:stride])
	}
	put(w, "]")
}

func appendNumber(b []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(b, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(b, `"-Infinity"`...)
	}
	return strconv.AppendFloat(b, v, 'g', -1, 32)
}
