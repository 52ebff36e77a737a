package serve

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lstmrt/lstmrt/internal/oippb"
)

// streamWindow is about how many requests of one stream are unanswered before reading pauses.
const streamWindow = 256

// finalResponse tells Triton's clients that no other response to the request follows.
var finalResponse = []*oippb.Parameter{{Key: "triton_final_response", Value: &oippb.Parameter_Value{Choice: &oippb.Parameter_Value_BoolParam{BoolParam: true}}}}

// A stream is one call of ModelStreamInfer. It reads ahead, so that the requests of one
// client can share a batch, and answers in the order of the requests.
type stream struct {
	server *Server
	wire   grpc.ServerStream
	ctx    context.Context
	abort  context.CancelCauseFunc // gives up on the requests that are left

	mutex   sync.Mutex
	pending chan submitted // closed when no more requests are accepted
	closed  bool
	reason  error // for closing; nil if the client did
}

// A submitted is a call that awaits its answer.
type submitted struct {
	*call
	refused error
}

func (s *Server) streamGRPC(_ any, wire grpc.ServerStream) error {
	if err := s.admitGRPC(wire.Context()); err != nil {
		s.begin("grpc").end(err)
		return grpcError(err)
	}
	if !s.streams.take(1) {
		return grpcError(overloaded.errorf("the server has its limit of %d streams; try again later", s.streams.limit))
	}
	defer s.streams.give(1)
	// The reader and the writer each have one more in hand.
	st := &stream{server: s, wire: wire, pending: make(chan submitted, max(min(streamWindow, s.config.Queue)-2, 0))}
	st.ctx, st.abort = context.WithCancelCause(wire.Context())
	defer st.abort(nil)
	defer context.AfterFunc(s.draining, func() {
		st.close(unavailable.errorf("the server is stopping; no request that is unanswered was applied"))
	})()

	// Reading and writing can block for good, and only this handler's return ends them.
	written := make(chan struct{})
	go st.read()
	go func() {
		st.write()
		close(written)
	}()
	select {
	case <-written:
		return grpcError(st.reason)
	case <-st.ctx.Done():
		return grpcError(cancelledBy(context.Cause(st.ctx)))
	}
}

// cancelledBy keeps a cause that has an outcome.
func cancelledBy(cause error) error {
	if outcomeOf(cause) == failed {
		return cancelled.wrap(cause)
	}
	return cause
}

func (st *stream) read() {
	for {
		message := new(emptypb.Empty)
		err := st.wire.RecvMsg(message)
		if errors.Is(err, io.EOF) {
			st.close(nil)
			return
		}
		if err != nil {
			st.close(receiveError(err))
			return
		}
		if !st.accept(message) {
			return
		}
	}
}

func (st *stream) accept(message *emptypb.Empty) bool {
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if !st.closed {
		c := st.server.begin("grpc")
		st.pending <- submitted{c, c.submitGRPC(st.ctx, message)}
	}
	return !st.closed
}

func (st *stream) close(reason error) {
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if !st.closed {
		st.closed, st.reason = true, reason
		close(st.pending)
	}
}

// write ends every accepted call, also once there is nobody to answer.
func (st *stream) write() {
	timeout := st.server.config.ClientTimeout
	stalled := time.AfterFunc(timeout, func() { st.abort(st.server.slowClient()) })
	stalled.Stop()
	for c := range st.pending {
		response, err := c.answer()
		if st.ctx.Err() == nil {
			stalled.Reset(timeout)
			if err := st.wire.SendMsg(response); err != nil {
				st.abort(err)
			}
			stalled.Stop()
		}
		c.end(err)
	}
}

// answer reports an error in the message, since the stream goes on.
func (c submitted) answer() (*oippb.StreamResponse, error) {
	response, err := new(oippb.StreamResponse), c.refused
	if err == nil {
		response.InferResponse, err = c.waitGRPC()
	}
	if err != nil {
		response.ErrorMessage, response.InferResponse = err.Error(), &oippb.InferResponse{Id: c.id}
	}
	response.InferResponse.Parameters = finalResponse
	return response, err
}
