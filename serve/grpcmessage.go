package serve

import (
	"context"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/oippb"
)

const anyField protowire.Number = 0

// submitGRPC takes a request's bytes, so that its parts can be counted before they are decoded.
func (c *call) submitGRPC(ctx context.Context, wire []byte) (err error) {
	defer c.server.survive(&err)
	if countEntries(wire, anyField) > maxEntries {
		return errEntries
	}
	var r oippb.InferRequest
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, &r); err != nil {
		return invalid.errorf("the message is no ModelInferRequest: %v", err)
	}
	c.id = r.GetId()
	if c.model, err = c.server.find(r.GetModelName(), r.GetModelVersion()); err != nil {
		return err
	}
	if err := c.fromProto(&r); err != nil {
		return invalid.wrap(err)
	}
	return c.submit(ctx)
}

// countEntries counts the fields that can each become an object: those of a request, and its
// tensors' parameters. In a tensor, only is the field of those; in a request it is anyField.
func countEntries(wire []byte, only protowire.Number) (count int) {
	const inputs, inputParameters, outputs, outputParameters = 5, 4, 6, 2
	for count <= maxEntries {
		field, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			break
		}
		if only == anyField || field == only {
			count++
		}
		if only == anyField && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(wire)
			switch content, _ := protowire.ConsumeBytes(wire[tag:]); field {
			case inputs:
				count += countEntries(content, inputParameters)
			case outputs:
				count += countEntries(content, outputParameters)
			}
		}
		wire = wire[size:]
	}
	return count
}

func (r *request) fromProto(p *oippb.InferRequest) error {
	raw := p.GetRawInputContents()
	if len(raw) > 0 && len(raw) != len(p.GetInputs()) {
		return fmt.Errorf("there are %d inputs and %d raw_input_contents; give one for each, or none", len(p.GetInputs()), len(raw))
	}
	r.inputs, r.outputs = make([]tensor, len(p.GetInputs())), make([]wanted, len(p.GetOutputs()))
	for i, in := range p.GetInputs() {
		r.inputs[i] = tensor{name: in.GetName(), datatype: in.GetDatatype(), shape: in.GetShape(), numbers: contentsOf(in)}
		if len(raw) > 0 {
			r.inputs[i].binary, r.inputs[i].bytes = true, raw[i]
		}
		for _, parameter := range in.GetParameters() {
			if err := ignore(parameter.GetKey()); err != nil {
				return err
			}
		}
	}
	for i, out := range p.GetOutputs() {
		r.outputs[i].name = out.GetName()
		if err := setParameters(out.GetParameters(), r.outputs[i].setParameter); err != nil {
			return err
		}
	}
	return setParameters(p.GetParameters(), r.setParameter)
}

// contentsOf reads the field that goes with a tensor's datatype.
func contentsOf(t *oippb.Tensor) (a array.Array) {
	switch c := t.GetContents(); t.GetDatatype() {
	case fp32:
		a.Floats = c.GetFp32Contents()
	case "FP64":
		a.Floats = convert[float32](c.GetFp64Contents())
	case "INT8", "INT16", "INT32":
		a.Ints = convert[int64](c.GetIntContents())
	case "INT64":
		a.Ints = c.GetInt64Contents()
	case "UINT8", "UINT16", "UINT32":
		a.Ints = convert[int64](c.GetUintContents())
	case "UINT64":
		for _, v := range c.GetUint64Contents() {
			a.Ints = append(a.Ints, int64(min(v, math.MaxInt64)))
		}
	}
	return a
}

func setParameters(parameters []*oippb.Parameter, set func(name string, value any) error) error {
	for _, p := range parameters {
		var value any
		switch v := p.GetValue().GetChoice().(type) {
		case *oippb.Parameter_Value_BoolParam:
			value = v.BoolParam
		case *oippb.Parameter_Value_StringParam:
			value = v.StringParam
		case *oippb.Parameter_Value_DoubleParam:
			value = v.DoubleParam
		case *oippb.Parameter_Value_Uint64Param:
			value = v.Uint64Param
		case *oippb.Parameter_Value_Int64Param:
			if value = uint64(v.Int64Param); v.Int64Param < 0 {
				value = float64(v.Int64Param)
			}
		}
		if err := set(p.GetKey(), value); err != nil {
			return err
		}
	}
	return nil
}

// waitGRPC answers in raw bytes, as Triton does whatever the form of the request.
func (c *call) waitGRPC() (_ *oippb.InferResponse, err error) {
	defer c.server.survive(&err)
	results, err := c.wait()
	if err != nil {
		return nil, err
	}
	response := &oippb.InferResponse{ModelName: c.model.name, ModelVersion: modelVersion, Id: c.id}
	for _, a := range results {
		response.Outputs = append(response.Outputs, &oippb.Tensor{Name: a.Name, Datatype: fp32, Shape: convert[int64](a.Shape)})
		response.RawOutputContents = append(response.RawOutputContents, floats.Append(nil, a.Floats))
	}
	return response, nil
}
