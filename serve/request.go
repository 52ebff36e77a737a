package serve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/oippb"
)

// Bounds on the parts of a request that are not values.
const (
	maxEntries  = 4096 // tensors and parameters, which cost far more in memory than on the wire
	maxIDLength = 1024 // of a request or a sequence
)

var errEntries = tooLarge.errorf("the request has more than %d tensors and parameters", maxEntries)

// A request is an inference request, from either protocol.
type request struct {
	id      string
	inputs  []tensor
	outputs []wanted // all, if there are none
	step    step
	binary  bool // HTTP's default for the outputs
}

// A wanted is an output that a request asks for.
type wanted struct {
	name   string
	binary *bool // over HTTP, if the request says
	index  int   // among the model's outputs: y, then the parts of the state
}

// setParameter takes a string, a bool, a uint64 or, for any other number, a float64.
// It ignores the parameters that only tune other servers, such as priority.
func (r *request) setParameter(name string, value any) error {
	switch name {
	case "sequence_id":
		if text, ok := value.(string); ok {
			r.step.id = sequenceID{text: text}
			return nil
		}
		return assign(&r.step.id.number, name, value, "a string, or a whole number that is not negative")
	case "sequence_start":
		return assignBool(&r.step.start, name, value)
	case "sequence_end":
		return assignBool(&r.step.end, name, value)
	case "sequence_offset":
		r.step.hasOffset = true
		return assign(&r.step.offset, name, value, "a whole number that is not negative")
	case "binary_data_output":
		return assignBool(&r.binary, name, value)
	}
	return ignore(name)
}

// ignore passes over a name that means nothing where it stands, unless it is meant for a
// sequence: then each step would silently start from zeros.
func ignore(name string) error {
	const prefix = "sequence"
	if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
		if part := strings.ToLower(strings.TrimLeft(name[len(prefix):], "_- ")); slices.Contains([]string{"id", "start", "end", "offset"}, part) {
			return fmt.Errorf("%.40q would have no effect; spell it sequence_%s, and put it in the parameters of the request itself", name, part)
		}
	}
	return nil
}

// setParameter refuses the parameters that would change what the output holds, or where it goes.
func (w *wanted) setParameter(name string, value any) error {
	switch {
	case name == "binary_data":
		w.binary = new(bool)
		return assignBool(w.binary, name, value)
	case name == "classification" && value != any(uint64(0)), name == "shared_memory_region":
		return fmt.Errorf("the server does not have the extension that the output parameter %s needs; leave it out", name)
	}
	return ignore(name)
}

func assign[T any](to *T, name string, value any, kind string) error {
	var ok bool
	if *to, ok = value.(T); !ok {
		return fmt.Errorf("the parameter %s must be %s", name, kind)
	}
	return nil
}

func assignBool(to *bool, name string, value any) error {
	return assign(to, name, value, "true or false")
}

// input checks the whole request against the model, so that it cannot fail the batch that it joins.
func (r *request) input(m *model) (in lstmrt.Input, err error) {
	if len(r.id) > maxIDLength || len(r.step.id.text) > maxIDLength {
		return in, fmt.Errorf("the id or the sequence_id is longer than %d bytes", maxIDLength)
	}
	if err := r.findOutputs(m); err != nil {
		return in, err
	}
	if len(r.inputs) == 0 {
		return in, errors.New("the request has no inputs; give a list of them, each with a name, a datatype, a shape and data, and x among them")
	}
	arrays := make(map[string]array.Array)
	for i := range r.inputs {
		t := &r.inputs[i]
		if _, twice := arrays[t.name]; twice {
			return in, fmt.Errorf("two inputs are named %.40q", t.name)
		}
		if arrays[t.name], err = t.decode(); err != nil {
			return in, fmt.Errorf("the input %.40q %w", t.name, err)
		}
	}
	if in, err = exchange.Input(m.Model, arrays); err != nil {
		return in, err
	}
	if err := r.step.check(m, &in); err != nil {
		return in, err
	}
	return in, m.Check(in)
}

// findOutputs spells out which outputs the response is to have.
func (r *request) findOutputs(m *model) error {
	all := m.metadata.GetOutputs()
	for i := range r.outputs {
		w := &r.outputs[i]
		if w.index = slices.IndexFunc(all, func(t *oippb.Tensor) bool { return t.GetName() == w.name }); w.index < 0 {
			return fmt.Errorf("the model has no output named %.40q; it gives y, and h_K and c_K for K from 0 to %d", w.name, len(m.states)/2-1)
		}
		if slices.ContainsFunc(r.outputs[:i], func(earlier wanted) bool { return earlier.index == w.index }) {
			return fmt.Errorf("the output %s is asked for twice", w.name)
		}
	}
	if len(r.outputs) == 0 {
		for i, t := range all {
			r.outputs = append(r.outputs, wanted{name: t.GetName(), index: i})
		}
	}
	return nil
}
