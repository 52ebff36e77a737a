package serve

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // for clients that compress
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lstmrt/lstmrt/internal/oippb"
)

// anonymousReads bounds the messages that are read at once from clients with no token, since
// gRPC holds a message of up to [Limits.Body] before we see any of it.
const anonymousReads = 8

var errIntercepted = forbidden.errorf("an interceptor answered the call")

// turns holds an item for each call whose message is being read.
type turns chan struct{}

// RegisterGRPC adds the service inference.GRPCInferenceService to a gRPC server. That
// server's own limit on messages, 4 MiB unless raised, applies as well as [Limits.Body].
func (s *Server) RegisterGRPC(registrar grpc.ServiceRegistrar) {
	about := describeServer()
	registrar.RegisterService(&grpc.ServiceDesc{
		ServiceName: oippb.Service,
		Methods: []grpc.MethodDesc{
			s.query("ServerLive", probe, nil, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: true}, nil }),
			s.query("ServerReady", probe, nil, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: s.ready()}, nil }),
			s.query("ModelReady", probe, make(turns, anonymousReads), s.modelReadyGRPC),
			s.query("ServerMetadata", s.admitGRPC, nil, func(*oippb.ModelName) (proto.Message, error) { return about, nil }),
			s.query("ModelMetadata", s.admitGRPC, s.arriving, s.modelMetadataGRPC),
			{MethodName: "ModelInfer", Handler: s.inferGRPC},
		},
		Streams: []grpc.StreamDesc{{StreamName: "ModelStreamInfer", Handler: s.streamGRPC, ClientStreams: true, ServerStreams: true}},
	}, nil)
}

// probe admits anyone.
func probe(context.Context) error { return nil }

func (s *Server) admitGRPC(ctx context.Context) error {
	var authorization string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		authorization = values[0]
	}
	var address net.Addr
	if p, ok := peer.FromContext(ctx); ok {
		address = p.LocalAddr
	}
	return s.guard.admit(authorization, address)
}

// query describes a method whose request names a model or, if there are no turns to read it, is empty.
func (s *Server) query(method string, admit func(context.Context) error, reading turns, answer func(*oippb.ModelName) (proto.Message, error)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		name, err := new(oippb.ModelName), admit(ctx)
		if err == nil && reading != nil {
			err = s.receive(ctx, reading, decode, name)
		}
		if err != nil {
			return nil, grpcError(err)
		}
		return intercept(ctx, interceptor, method, name, func(context.Context) (any, error) { return answer(name) })
	}
	return grpc.MethodDesc{MethodName: method, Handler: handle}
}

func (s *Server) modelReadyGRPC(name *oippb.ModelName) (proto.Message, error) {
	m, err := s.find(name.GetName(), name.GetVersion())
	return &oippb.Health{Ok: err == nil && m.ready()}, nil
}

func (s *Server) modelMetadataGRPC(name *oippb.ModelName) (proto.Message, error) {
	m, err := s.find(name.GetName(), name.GetVersion())
	if err != nil {
		return nil, err
	}
	return m.metadata, nil
}

func (s *Server) inferGRPC(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature
	c, message := s.begin("grpc"), new(emptypb.Empty)
	err := s.admitGRPC(ctx)
	defer func() { c.end(err) }()
	if err == nil {
		err = s.receive(ctx, s.arriving, decode, message)
	}
	if err != nil {
		return nil, grpcError(err)
	}
	err = errIntercepted // unless it lets the call through
	return intercept(ctx, interceptor, "ModelInfer", message, func(ctx context.Context) (response any, _ error) {
		if err = c.submitGRPC(ctx, message); err == nil {
			response, err = c.waitGRPC()
		}
		return response, err
	})
}

// intercept runs a handler under the interceptor of a server in which ours is mounted.
func intercept(ctx context.Context, interceptor grpc.UnaryServerInterceptor, method string, request any, handle func(context.Context) (any, error)) (any, error) {
	handler := func(ctx context.Context, _ any) (any, error) {
		response, err := handle(ctx)
		return response, grpcError(err)
	}
	if interceptor == nil {
		return handler(ctx, request)
	}
	return interceptor(ctx, request, &grpc.UnaryServerInfo{FullMethod: "/" + oippb.Service + "/" + method}, handler)
}

// receive reads a call's message. gRPC has no deadline for reading, but gives up when the handler returns.
func (s *Server) receive(ctx context.Context, reading turns, decode func(any) error, message proto.Message) error {
	decoded, timeout := make(chan error, 1), time.NewTimer(s.config.ClientTimeout)
	defer timeout.Stop()
	select {
	case reading <- struct{}{}:
		defer func() { <-reading }()
	case <-timeout.C:
		return overloaded.errorf("%d other calls are still arriving; try again later", cap(reading))
	case <-ctx.Done():
		return ctx.Err()
	}
	go func() { decoded <- decode(message) }()
	select {
	case err := <-decoded:
		return receiveError(err)
	case <-timeout.C:
		return s.slowClient()
	}
}

// receiveError gives an outcome to gRPC's failure to read a message, whose status it has already sent.
func receiveError(err error) error {
	switch status.Code(err) {
	case codes.ResourceExhausted:
		return tooLarge.wrap(err)
	case codes.Canceled, codes.DeadlineExceeded, codes.Unavailable:
		return cancelled.wrap(err)
	}
	return invalid.wrap(err)
}
