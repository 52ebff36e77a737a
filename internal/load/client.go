// Package load drives a server of the Open Inference Protocol, to time and to test it.
package load

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/floats"
	"github.com/lstmrt/lstmrt/internal/oippb"
)

// A Protocol is a way to send requests. Each sends tensors as bytes, as Triton's clients do.
type Protocol string

// The protocols.
const (
	HTTP       Protocol = "http"
	GRPC       Protocol = "grpc"
	GRPCStream Protocol = "grpc-stream"
)

// Protocols lists them all.
var Protocols = []Protocol{HTTP, GRPC, GRPCStream}

// A Request asks a model for outputs, or for all of them if it names none.
type Request struct {
	Model      string
	Parameters map[string]any // each a bool, an int or a string
	Inputs     []array.Named
	Outputs    []string
}

// A Client has one connection, and makes one request at a time unless its protocol is [GRPC].
type Client interface {
	Infer(ctx context.Context, r *Request) ([]array.Named, error)
	Close() error
}

// Addresses are where a server listens, without TLS.
type Addresses struct{ HTTP, GRPC string }

// Dial returns a client, which connects when it is first used.
func (a Addresses) Dial(protocol Protocol) (Client, error) {
	if protocol == HTTP {
		return &httpClient{http.Client{Transport: &http.Transport{}}, a.HTTP}, nil
	}
	// With windows that adapt, Go's client would ping the server after nearly every response.
	connection, err := grpc.NewClient(a.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	return &grpcClient{ClientConn: connection, streaming: protocol == GRPCStream}, err
}

// Metrics returns the server's samples, by their names with their labels.
func (a Addresses) Metrics() (map[string]float64, error) {
	response, err := http.Get("http://" + a.HTTP + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	samples, lines := make(map[string]float64), bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		space := strings.LastIndexByte(line, ' ')
		if value, err := strconv.ParseFloat(line[space+1:], 64); err == nil && space > 0 {
			samples[line[:space]] = value
		}
	}
	return samples, lines.Err()
}

// Proto returns the request as gRPC sends it.
func (r *Request) Proto() *oippb.InferRequest {
	p := &oippb.InferRequest{ModelName: r.Model}
	for key, value := range r.Parameters {
		v := new(oippb.Parameter_Value)
		switch value := value.(type) {
		case bool:
			v.Choice = &oippb.Parameter_Value_BoolParam{BoolParam: value}
		case int:
			v.Choice = &oippb.Parameter_Value_Int64Param{Int64Param: int64(value)}
		case string:
			v.Choice = &oippb.Parameter_Value_StringParam{StringParam: value}
		}
		p.Parameters = append(p.Parameters, &oippb.Parameter{Key: key, Value: v})
	}
	for _, a := range r.Inputs {
		t, values := &oippb.Tensor{Name: a.Name, Datatype: "FP32"}, any(a.Floats)
		if a.Ints != nil {
			t.Datatype, values = "INT64", a.Ints
		}
		for _, size := range a.Shape {
			t.Shape = append(t.Shape, int64(size))
		}
		raw, _ := binary.Append(nil, binary.LittleEndian, values) // which takes both kinds
		p.Inputs, p.RawInputContents = append(p.Inputs, t), append(p.RawInputContents, raw)
	}
	for _, name := range r.Outputs {
		p.Outputs = append(p.Outputs, &oippb.InferRequest_Output{Name: name})
	}
	return p
}

// Arrays returns a response's outputs.
func Arrays(response *oippb.InferResponse) []array.Named {
	arrays := make([]array.Named, len(response.GetOutputs()))
	for i, t := range response.GetOutputs() {
		raw := response.GetRawOutputContents()[i]
		arrays[i].Name, arrays[i].Floats = t.GetName(), make([]float32, len(raw)/4)
		floats.Float32.Decode(arrays[i].Floats, raw)
		for _, size := range t.GetShape() {
			arrays[i].Shape = append(arrays[i].Shape, int(size))
		}
	}
	return arrays
}

type grpcClient struct {
	*grpc.ClientConn
	streaming bool
	stream    grpc.ClientStream
}

// OpenStream calls ModelStreamInfer.
func OpenStream(ctx context.Context, connection grpc.ClientConnInterface) (grpc.ClientStream, error) {
	return connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+oippb.Service+"/ModelStreamInfer")
}

// Infer opens the stream, if it is to use one, for as long as its first context lasts.
func (c *grpcClient) Infer(ctx context.Context, r *Request) (_ []array.Named, err error) {
	if !c.streaming {
		response := new(oippb.InferResponse)
		err := c.Invoke(ctx, "/"+oippb.Service+"/ModelInfer", r.Proto(), response)
		return Arrays(response), err
	}
	if c.stream == nil {
		if c.stream, err = OpenStream(ctx, c); err != nil {
			return nil, err
		}
	}
	_ = c.stream.SendMsg(r.Proto()) // RecvMsg has the cause
	response := new(oippb.StreamResponse)
	if err = c.stream.RecvMsg(response); err == nil && response.GetErrorMessage() != "" {
		err = errors.New(response.GetErrorMessage())
	}
	return Arrays(response.GetInferResponse()), err
}

type httpClient struct {
	http.Client
	address string
}

const headerLength = "Inference-Header-Content-Length"

type jsonTensor struct {
	Name       string  `json:"name"`
	Datatype   string  `json:"datatype,omitempty"`
	Shape      []int64 `json:"shape,omitempty"`
	Parameters struct {
		Size int `json:"binary_data_size"`
	} `json:"parameters,omitzero"`
}

type jsonMessage struct {
	Parameters map[string]any `json:"parameters"`
	Inputs     []jsonTensor   `json:"inputs"`
	Outputs    []jsonTensor   `json:"outputs,omitempty"`
}

func (c *httpClient) Infer(ctx context.Context, r *Request) ([]array.Named, error) {
	p, message := r.Proto(), jsonMessage{Parameters: map[string]any{"binary_data_output": true}}
	maps.Copy(message.Parameters, r.Parameters)
	for i, t := range p.GetInputs() {
		message.Inputs = append(message.Inputs, jsonTensor{Name: t.GetName(), Datatype: t.GetDatatype(), Shape: t.GetShape()})
		message.Inputs[i].Parameters.Size = len(p.GetRawInputContents()[i])
	}
	for _, name := range r.Outputs {
		message.Outputs = append(message.Outputs, jsonTensor{Name: name})
	}
	head, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	body := bytes.NewReader(append(head, bytes.Join(p.GetRawInputContents(), nil)...))
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+"/v2/models/"+url.PathEscape(r.Model)+"/infer", body)
	if err != nil {
		return nil, err
	}
	post.Header.Set(headerLength, strconv.Itoa(len(head)))
	response, err := c.Do(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readResponse(response)
}

func readResponse(response *http.Response) ([]array.Named, error) {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	split, err := strconv.Atoi(response.Header.Get(headerLength))
	if err != nil {
		return nil, fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	var message jsonMessage
	if err := json.Unmarshal(body[:split], &message); err != nil {
		return nil, err
	}
	p, tail := new(oippb.InferResponse), bytes.NewBuffer(body[split:])
	for _, t := range message.Outputs {
		p.Outputs, p.RawOutputContents = append(p.Outputs, &oippb.Tensor{Name: t.Name, Shape: t.Shape}), append(p.RawOutputContents, tail.Next(t.Parameters.Size))
	}
	return Arrays(p), nil
}

func (c *httpClient) Close() error {
	c.CloseIdleConnections()
	return nil
}
