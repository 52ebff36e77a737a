package serve

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
)

// What a request is reckoned to hold of [Limits.RequestMemory].
const (
	costOfByte  = 8  // of its message, until that is decoded: a digit and a comma become an int64 in a growing slice
	costOfValue = 16 // see [Limits.Values]: the input, two layers' outputs and the response, in float32
)

// A call follows one inference request from its first byte to its last. The transports
// fill in the request, and then use submit, wait and end in turn.
type call struct {
	request
	server   *Server
	protocol string
	began    time.Time
	model    *model // nil until it is found
	held     int64  // of the memory for requests
	bodyRead bool   // over HTTP
	job      job
}

func (s *Server) begin(protocol string) *call {
	return &call{server: s, protocol: protocol, began: time.Now()}
}

// receiving accounts for a message of so many bytes, or for that much of one.
func (c *call) receiving(bytes int64) error {
	if limit := c.server.config.Body; bytes > limit {
		return tooLarge.errorf("the request is larger than the limit of %d bytes; send fewer sequences or steps at a time, or raise --max-body", limit)
	}
	return c.hold(bytes * costOfByte)
}

// readAll takes memory only as bytes arrive, so that promising a large message holds none.
// It tells receiving how many have, and relies on it to refuse more than the limit.
// The expected size is negative if it is not known.
func readAll(reader io.Reader, expected, limit int64, receiving func(bytes int64) error) ([]byte, error) {
	first := int64(16 << 10)
	if expected >= 0 {
		first = min(first, expected)
	}
	var data []byte
	for {
		if have := int64(len(data)); len(data) == cap(data) {
			data = slices.Grow(data, int(min(max(first, have), limit-have)+1))
		}
		n, err := reader.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if refused := receiving(int64(len(data))); refused != nil {
			return nil, refused
		}
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// hold raises the call's share of the memory for requests.
func (c *call) hold(bytes int64) error {
	memory := &c.server.requestMemory
	switch {
	case bytes <= c.held:
		return nil
	case bytes > memory.limit:
		return tooLarge.errorf("the request needs about %d bytes, and all requests together may have %d; send a smaller one, or raise --request-memory", bytes, memory.limit)
	case !memory.take(bytes - c.held):
		return overloaded.errorf("the server's %d bytes for requests are in use; try again later", memory.limit)
	}
	c.held = bytes
	return nil
}

// submit queues the request. A sequence's steps apply in the order of their submits.
func (c *call) submit(ctx context.Context) error {
	in, err := c.input(c.model)
	if err != nil {
		return invalid.wrap(err)
	}
	c.inputs = nil
	values := c.model.values(in.Batch, in.Steps)
	if limit := c.server.config.Values; values > limit {
		return tooLarge.errorf("a batch of %d with %d steps takes %d values in this model, and the limit is %d; send fewer sequences or steps at a time, or raise --max-values",
			in.Batch, in.Steps, values, limit)
	}
	if err := c.hold(int64(values) * costOfValue); err != nil {
		return err
	}
	c.job = job{ctx: ctx, in: in, step: c.step, done: make(chan struct{})}
	return c.model.submit(&c.job)
}

// wait returns an array for each of the request's outputs.
func (c *call) wait() ([]array.Named, error) {
	if err := c.model.wait(&c.job); err != nil {
		return nil, err
	}
	out, results := &c.job.out, make([]array.Named, len(c.outputs))
	for i, w := range c.outputs {
		shape, values := out.Shape, out.Y
		if part := w.index - 1; part >= 0 {
			lone := c.model.states[part].Shape
			shape, values = []int{lone[0], c.job.in.Batch, lone[2]}, *statePart(out.State, part)
		}
		results[i] = exchange.Floats(w.name, shape, values)
	}
	return results, nil
}

// end frees the call's memory, and counts and logs it.
func (c *call) end(err error) {
	s, name := c.server, ""
	s.requestMemory.give(c.held)
	result, took := outcomeOf(err), time.Since(c.began)
	if c.model != nil {
		name = c.model.name
		c.model.meters.observe(result, took, &c.job.in)
	}
	s.metrics.requests.WithLabelValues(name, c.protocol, result.label).Inc()
	level := slog.LevelDebug
	if result == failed {
		level = slog.LevelError
	}
	if ctx := context.Background(); s.config.Logger.Enabled(ctx, level) {
		s.config.Logger.Log(ctx, level, "request", "model", name, "protocol", c.protocol, "outcome", result.label, "duration", took, "error", err)
	}
}
