package serve

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
)

// headerLength is the header that says where a body's JSON ends and its binary tensors begin.
const headerLength = "Inference-Header-Content-Length"

// readHTTP fills in the request. It ignores the content type, which Triton's clients do not send.
func (c *call) readHTTP(r *http.Request) error {
	body, err := c.readBody(r)
	if err != nil {
		return err
	}
	c.bodyRead = true
	split := len(body)
	if text := r.Header.Get(headerLength); text != "" {
		if split, err = strconv.Atoi(text); err != nil || split < 0 || split > len(body) {
			return invalid.errorf("%s is %.20q, but it must be the length of the JSON in a body of %d bytes", headerLength, text, len(body))
		}
	}
	d := jsonDecoder{request: &c.request, tail: body[split:]}
	err = jsonarray.Scan(bytes.TrimPrefix(body[:split], []byte("\ufeff")), d.read)
	switch {
	case d.entries > maxEntries:
		return errEntries
	case err == nil && len(d.tail) > 0:
		return invalid.errorf("the body ends in %d bytes that belong to no input; give each binary input its binary_data_size", len(d.tail))
	}
	return invalid.wrap(err)
}

func (c *call) readBody(r *http.Request) (body []byte, err error) {
	limit := c.server.config.Body
	if r.ContentLength > limit {
		return nil, c.receiving(r.ContentLength)
	}
	reader, err := decompress(r)
	if err == nil {
		body, err = readAll(reader, r.ContentLength, limit, c.receiving)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, c.server.slowClient()
	case outcomeOf(err) == failed:
		return nil, invalid.errorf("reading the body: %v", err)
	}
	return body, err
}

func (s *Server) slowClient() error {
	return tooSlow.errorf("the client took more than %v to send a request or to take a response", s.config.ClientTimeout)
}

func decompress(r *http.Request) (io.Reader, error) {
	switch encoding := r.Header.Get("Content-Encoding"); strings.ToLower(encoding) {
	case "", "identity":
		return r.Body, nil
	case "gzip":
		return gzip.NewReader(r.Body)
	case "deflate":
		return zlib.NewReader(r.Body)
	default:
		return nil, fmt.Errorf("its Content-Encoding is %.20q; use gzip, deflate or none", encoding)
	}
}

// A jsonDecoder reads a request's JSON, and skips the members that it does not know.
type jsonDecoder struct {
	*jsonarray.Scanner
	request *request
	tail    []byte // the binary tensors that no input has claimed yet
	entries int
}

func (d *jsonDecoder) read(s *jsonarray.Scanner) error {
	d.Scanner = s
	return d.Object(func(member []byte) (err error) {
		switch string(member) {
		case "id":
			d.request.id, err = d.Text()
			return err
		case "parameters":
			return d.parameters(d.request.setParameter)
		case "inputs":
			return d.List(d.input)
		case "outputs":
			return d.List(d.output)
		}
		return d.skip(member)
	})
}

func (d *jsonDecoder) skip(member []byte) error {
	if err := ignore(string(member)); err != nil {
		return err
	}
	return d.Skip()
}

// entry is Object for a tensor.
func (d *jsonDecoder) entry(member func([]byte) error) error {
	if d.entries++; d.entries > maxEntries {
		return errEntries
	}
	return d.Object(member)
}

func (d *jsonDecoder) parameters(set func(name string, value any) error) error {
	return d.Object(func(name []byte) error {
		if d.entries++; d.entries > maxEntries {
			return errEntries
		}
		value, err := d.Scalar()
		if err != nil {
			return err
		}
		return set(string(name), value)
	})
}

func (d *jsonDecoder) input() error {
	d.request.inputs = append(d.request.inputs, tensor{})
	t := &d.request.inputs[len(d.request.inputs)-1]
	return d.entry(func(member []byte) (err error) {
		switch string(member) {
		case "name":
			t.name, err = d.Text()
		case "datatype":
			t.datatype, err = d.Text()
		case "shape":
			var sizes array.Array
			if sizes, err = d.Array(); err == nil && (len(sizes.Shape) != 1 || len(sizes.Floats) > 0) {
				err = errors.New("a shape must be a list of whole numbers")
			}
			t.shape = sizes.Ints
		case "data":
			t.numbers, err = d.Array()
		case "parameters":
			err = d.parameters(func(name string, value any) error { return d.claim(t, name, value) })
		default:
			err = d.skip(member)
		}
		return err
	})
}

// claim gives a tensor its bytes, if the parameter is their count.
func (d *jsonDecoder) claim(t *tensor, name string, value any) error {
	if name != "binary_data_size" {
		return ignore(name)
	}
	size, ok := value.(uint64)
	if !ok || size > uint64(len(d.tail)) {
		return fmt.Errorf("binary_data_size must be a number of bytes, and %d are left after the JSON, whose length the header %s gives", len(d.tail), headerLength)
	}
	t.binary, t.bytes, d.tail = true, d.tail[:size], d.tail[size:]
	return nil
}

func (d *jsonDecoder) output() error {
	d.request.outputs = append(d.request.outputs, wanted{})
	w := &d.request.outputs[len(d.request.outputs)-1]
	return d.entry(func(member []byte) (err error) {
		switch string(member) {
		case "name":
			w.name, err = d.Text()
			return err
		case "parameters":
			return d.parameters(w.setParameter)
		}
		return d.skip(member)
	})
}
