package serve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/oippb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestASequenceMovesBetweenProtocols(t *testing.T) {
	f := start(t, Config{})
	var state rnn.State
	for i, protocol := range load.Protocols {
		in, r := f.step(uint64(i), "a")
		r.Parameters["sequence_start"] = i == 0
		in.State = state
		state = f.agree(must.Get(f.client(protocol).Infer(t.Context(), r)), in)
	}
}

func TestTypedContents(t *testing.T) {
	f := start(t, Config{})
	connection := f.dial()
	for datatype, contents := range map[string]*oippb.Contents{
		"FP32": {Fp32Contents: []float32{1, 2}}, "FP64": {Fp64Contents: []float64{1, 2}}, "INT8": {IntContents: []int32{1, 2}},
		"INT64": {Int64Contents: []int64{1, 2}}, "UINT32": {UintContents: []uint32{1, 2}}, "UINT64": {Uint64Contents: []uint64{1, 2}},
	} {
		response, x := new(oippb.InferResponse), &oippb.Tensor{Name: "x", Datatype: datatype, Shape: []int64{1, 1, 2}, Contents: contents}
		must.Succeed(t, connection.Invoke(t.Context(), inferMethod, &oippb.InferRequest{ModelName: "m", Inputs: []*oippb.Tensor{x}}, response))
		f.agree(load.Arrays(response), rnntest.Input{X: []float32{1, 2}, Batch: 1, Steps: 1})
	}
}

func TestStatusesOverGRPC(t *testing.T) {
	f := start(t, Config{Limits: Limits{Body: 20000}})
	connection := f.dial()
	edited := func(edit func(*oippb.InferRequest)) proto.Message {
		r := f.request(f.input(1, 1, 1)).Proto()
		edit(r)
		return r
	}
	for message, want := range map[proto.Message]codes.Code{
		edited(func(r *oippb.InferRequest) { r.ModelName = "other" }):                                             codes.NotFound,
		edited(func(r *oippb.InferRequest) { r.RawInputContents = [][]byte{{1}} }):                                codes.InvalidArgument,
		edited(func(r *oippb.InferRequest) { r.RawInputContents = append(r.RawInputContents, nil) }):              codes.InvalidArgument,
		edited(func(r *oippb.InferRequest) { r.Id = strings.Repeat("a", 20000) }):                                 codes.ResourceExhausted,
		edited(func(r *oippb.InferRequest) { r.Inputs[0].Parameters = []*oippb.Parameter{{Key: "sequence_id"}} }): codes.InvalidArgument,
		edited(func(r *oippb.InferRequest) { r.Inputs[0].Parameters = []*oippb.Parameter{{Key: "other"}} }):       codes.OK,
		edited(func(r *oippb.InferRequest) { r.Inputs[0].Parameters = make([]*oippb.Parameter, maxEntries) }):     codes.ResourceExhausted,
		edited(func(r *oippb.InferRequest) {
			r.Outputs = []*oippb.InferRequest_Output{{Parameters: make([]*oippb.Parameter, maxEntries)}}
		}): codes.ResourceExhausted,
		unparsed(bytes.Repeat([]byte{5<<3 | 2, 0}, maxEntries+1)): codes.ResourceExhausted, // empty inputs
		unparsed([]byte{5<<3 | 2, 1, 0xff}):                       codes.InvalidArgument,
		f.request(f.input(1, 1, 1), "sequence_id", 1).Proto():     codes.NotFound,
		f.request(f.input(1, 1, 1), "sequence_id", -1).Proto():    codes.InvalidArgument,
	} {
		wantCode(t, connection.Invoke(t.Context(), inferMethod, message, new(oippb.InferResponse)), want)
	}
}

// A client that sends far more than the queue holds is slowed down, and refused nothing.
func TestAStreamAnswersInOrderAndSurvivesErrors(t *testing.T) {
	const requests, sequences, bad = 600, 5, 100
	f := start(t, Config{Limits: Limits{Queue: 16, QueueTimeout: time.Hour}})
	stream := must.Get(load.OpenStream(t.Context(), f.dial()))
	go func() {
		for i := range uint64(requests) {
			_, r := f.step(i, int(1+i%sequences))
			if r.Parameters["sequence_start"] = i < sequences; i == bad {
				r.Inputs[0].Name = "wrong"
			}
			message := r.Proto()
			message.Id = strconv.Itoa(int(i))
			_ = stream.SendMsg(message)
		}
		_ = stream.CloseSend()
	}()
	var states [sequences]rnn.State
	for i := range uint64(requests) {
		response := new(oippb.StreamResponse)
		must.Succeed(t, stream.RecvMsg(response))
		if response.GetInferResponse().GetId() != strconv.Itoa(int(i)) || (response.GetErrorMessage() != "") != (i == bad) {
			t.Fatalf("response %d is %v", i, response)
		}
		if in, _ := f.step(i, 0); i != bad {
			in.State = states[i%sequences]
			states[i%sequences] = f.agree(load.Arrays(response.GetInferResponse()), in)
		}
	}
	if err := stream.RecvMsg(new(oippb.StreamResponse)); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestSlowClientsOfGRPC(t *testing.T) {
	f := start(t, Config{Limits: Limits{ClientTimeout: time.Second}})
	connection := f.dial(grpc.WithStaticStreamWindowSize(64 << 10))
	silent := must.Get(connection.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, inferMethod))
	deaf := must.Get(load.OpenStream(t.Context(), connection))
	go func() {
		for err := error(nil); err == nil; {
			err = deaf.SendMsg(f.request(f.input(1, 1, 3000)).Proto())
		}
	}()
	f.until("the stream is open", func() bool { return f.streams.used.Load() == 1 })
	f.until("a stream that is not read is closed", func() bool { return f.streams.used.Load() == 0 })
	wantCode(t, silent.RecvMsg(new(oippb.InferResponse)), codes.DeadlineExceeded)
}

func TestMountingInAProgramsOwnServer(t *testing.T) {
	f, seen := newFixture(t, smallNetwork(), Config{}), make(chan string, 1)
	f.mount(grpc.UnaryInterceptor(func(ctx context.Context, r any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		seen <- info.FullMethod
		return next(ctx, r)
	}))
	in := f.input(1, 2, 3)
	f.agree(must.Get(f.client(load.GRPC).Infer(t.Context(), f.request(in))), in)
	if method := <-seen; method != inferMethod {
		t.Errorf("the interceptor saw %s", method)
	}
}

func FuzzGRPC(f *testing.F) {
	s := newFixture(f, smallNetwork(), Config{})
	_, r := s.step(1, "a", "start")
	r.Outputs = []string{"y"}
	f.Add(must.Get(proto.Marshal(r.Proto())))
	f.Fuzz(func(t *testing.T, wire []byte) {
		c := s.begin("grpc")
		if _, err := (submitted{c, c.submitGRPC(t.Context(), wire)}).answer(); outcomeOf(err) == failed {
			t.Error(err)
		}
		c.end(nil)
	})
}
