package serve

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// buffered lends a writer, and drops its error: there is one only if the client has gone.
func buffered(to io.Writer, write func(*bufio.Writer)) {
	w := writers.Get().(*bufio.Writer)
	w.Reset(to)
	write(w)
	_ = w.Flush()
	w.Reset(nil)
	writers.Put(w)
}

func (r *request) inBinary(w wanted) bool {
	if w.binary != nil {
		return *w.binary
	}
	return r.binary
}

// writeHTTP writes the response, piece by piece unless the length of its JSON must come first.
func (c *call) writeHTTP(w http.ResponseWriter, results []array.Named) {
	if !slices.ContainsFunc(c.outputs, c.inBinary) {
		w.Header().Set("Content-Type", "application/json")
		buffered(w, func(w *bufio.Writer) { c.writeJSON(w, results) })
		return
	}
	var head bytes.Buffer
	buffered(&head, func(w *bufio.Writer) { c.writeJSON(w, results) })
	body := head.Bytes()
	for i, a := range results {
		if c.inBinary(c.outputs[i]) {
			body = floats.Append(body, a.Floats)
		}
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set(headerLength, strconv.Itoa(head.Len()))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

func (c *call) writeJSON(w *bufio.Writer, results []array.Named) {
	put := func(texts ...string) {
		for _, text := range texts {
			_, _ = w.WriteString(text)
		}
	}
	put(`{"model_name":`, quote(c.model.name), `,"model_version":"`+modelVersion+`","id":`, quote(c.id), `,"outputs":[`)
	for i, a := range results {
		put(comma(i), `{"name":"`, a.Name, `","datatype":"`+fp32+`","shape":[`)
		for axis, size := range a.Shape {
			put(comma(axis), strconv.Itoa(size))
		}
		if c.inBinary(c.outputs[i]) {
			put(`],"parameters":{"binary_data_size":`, strconv.Itoa(4*len(a.Floats)), `}}`)
			continue
		}
		put(`],"data":`)
		jsonarray.WriteList(w, a.Floats)
		put(`}`)
	}
	put(`]}`)
}

// comma is what comes before an item of a list.
func comma(index int) string { return ","[:min(index, 1)] }

func quote(text string) string {
	quoted, _ := json.Marshal(text) // which cannot fail for a string
	return string(quoted)
}
