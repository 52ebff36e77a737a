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

// RegisterGRPC adds the service inference.GRPCInferenceService to a gRPC server. That
// server's own limit on messages, 4 MiB unless raised, applies as well as [Limits.Body].
func (s *Server) RegisterGRPC(registrar grpc.ServiceRegistrar) {
	about := describeServer()
	registrar.RegisterService(&grpc.ServiceDesc{
		ServiceName: oippb.Service,
		Methods: []grpc.MethodDesc{
			s.query("ServerLive", probe, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: true}, nil }),
			s.query("ServerReady", probe, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: s.ready()}, nil }),
			s.query("ModelReady", probe, s.modelReadyGRPC),
			s.query("ServerMetadata", s.admitGRPC, func(*oippb.ModelName) (proto.Message, error) { return about, nil }),
			s.query("ModelMetadata", s.admitGRPC, s.modelMetadataGRPC),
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

// query describes a method whose request is empty or names a model.
func (s *Server) query(method string, admit func(context.Context) error, answer func(*oippb.ModelName) (proto.Message, error)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature
		name := new(oippb.ModelName)
		if err := s.receive(ctx, admit, decode, name); err != nil {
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
	err := s.receive(ctx, s.admitGRPC, decode, message)
	defer func() { c.end(err) }()
	if err != nil {
		return nil, grpcError(err)
	}
	err = forbidden.errorf("an interceptor answered the call") // unless it lets the call through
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

// receive reads the message of a call that is admitted. gRPC has no deadline for
// reading, but gives up when the handler returns.
func (s *Server) receive(ctx context.Context, admit func(context.Context) error, decode func(any) error, message proto.Message) error {
	if err := admit(ctx); err != nil {
		return err
	}
	if !s.arriving.take(1) {
		return overloaded.errorf("%d calls are still arriving; try again later", s.arriving.limit)
	}
	defer s.arriving.give(1)
	decoded, timeout := make(chan error, 1), time.NewTimer(s.config.ClientTimeout)
	defer timeout.Stop()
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
