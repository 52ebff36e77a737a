package serve

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/lstmrt/lstmrt/internal/oippb"
)

// What one stream may have unanswered before reading pauses.
const (
	streamWindow = 256                       // requests
	streamMemory = batchValues * costOfValue // enough to fill a batch
)

// finalResponse tells Triton's clients that no other response to the request follows.
var finalResponse = []*oippb.Parameter{{Key: "triton_final_response", Value: &oippb.Parameter_Value{Choice: &oippb.Parameter_Value_BoolParam{BoolParam: true}}}}

// A stream is one call of ModelStreamInfer. It reads ahead, so that the requests of one
// client can share a batch, and answers in the order of the requests.
type stream struct {
	server *Server
	wire   grpc.ServerStream
	ctx    context.Context
	abort  context.CancelCauseFunc // gives up on the requests that are left

	held     atomic.Int64  // the memory of its unanswered requests
	answered chan struct{} // wakes the reader when that falls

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
	st := &stream{server: s, wire: wire, pending: make(chan submitted, streamWindow), answered: make(chan struct{}, 1)}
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
	in, s := newInbox(st.wire.Context(), st.wire.RecvMsg), st.server
	slow := newWatchdog(func() { st.close(s.slowClient()) })
	for {
		if err := in.next(); errors.Is(err, io.EOF) {
			st.close(nil)
			return
		} else if err != nil {
			st.close(receiveError(err))
			return
		}
		c := s.begin("grpc")
		slow.Reset(s.config.ClientTimeout)
		wire, err := in.message(c.receiving, s.config.Body)
		if outcomeOf(err) == overloaded {
			_, _ = io.Copy(io.Discard, in) // if it fails, so does next
		} else if err != nil {
			st.close(receiveError(err))
		}
		slow.Stop()
		if !st.accept(c, wire, err) {
			return
		}
		st.pause(c.model)
	}
}

// accept queues a call for its answer, or ends it if the stream is closed.
func (st *stream) accept(c *call, wire []byte, refused error) bool {
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if st.closed {
		c.end(st.reason)
		return false
	}
	if refused == nil {
		refused = c.submitGRPC(st.ctx, wire)
	}
	st.held.Add(c.held)
	st.pending <- submitted{c, refused}
	return true
}

// pause stops reading ahead while the server is half full. So clients that send without
// waiting are slowed down, where they would crowd each other out and lose steps.
func (st *stream) pause(last *model) {
	memory := &st.server.requestMemory
	for held := st.held.Load(); held > 0; held = st.held.Load() {
		if held < streamMemory && memory.used.Load() < memory.limit/2 && (last == nil || last.queued() < st.server.config.Queue/2) {
			return
		}
		<-st.answered
	}
}

// newWatchdog returns a timer that has yet to be started, with Reset.
func newWatchdog(bark func()) *time.Timer {
	timer := time.AfterFunc(math.MaxInt64, bark)
	timer.Stop()
	return timer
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
	stalled := newWatchdog(func() { st.abort(st.server.slowClient()) })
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
		st.held.Add(-c.held)
		select {
		case st.answered <- struct{}{}:
		default:
		}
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
