package serve

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lstmrt/lstmrt/internal/oippb"
)

// maxQueryBytes bounds a request that only names a model.
const maxQueryBytes = 4 << 10

var errIntercepted = forbidden.errorf("an interceptor answered the call")

// RegisterGRPC adds the service inference.GRPCInferenceService to a gRPC server.
func (s *Server) RegisterGRPC(registrar grpc.ServiceRegistrar) {
	about := describeServer()
	registrar.RegisterService(&grpc.ServiceDesc{
		ServiceName: oippb.Service,
		Methods: []grpc.MethodDesc{
			s.query("ServerLive", probe, nil, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: true}, nil }),
			s.query("ServerReady", probe, nil, func(*oippb.ModelName) (proto.Message, error) { return &oippb.Health{Ok: s.ready()}, nil }),
			s.query("ModelReady", probe, &budget{limit: callsPerConnection}, s.modelReadyGRPC),
			s.query("ServerMetadata", s.admitGRPC, nil, func(*oippb.ModelName) (proto.Message, error) { return about, nil }),
			s.query("ModelMetadata", s.admitGRPC, &s.arriving, s.modelMetadataGRPC),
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

// query describes a method whose request names a model or, if there are no places for it
// to arrive in, is empty. Probes have their own, since anyone can fill those.
func (s *Server) query(method string, admit func(context.Context) error, places *budget, answer func(*oippb.ModelName) (proto.Message, error)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		name, err := new(oippb.ModelName), admit(ctx)
		if err == nil && places != nil {
			err = s.receiveName(newInbox(ctx, decode), places, name)
		}
		if err != nil {
			return nil, grpcError(err)
		}
		return intercept(ctx, interceptor, method, name, func(context.Context) (any, error) { return answer(name) })
	}
	return grpc.MethodDesc{MethodName: method, Handler: handle}
}

func (s *Server) receiveName(in *inbox, places *budget, name *oippb.ModelName) error {
	wire, err := s.receive(in, places, func(bytes int64) error {
		if bytes > maxQueryBytes {
			return tooLarge.errorf("the request is larger than %d bytes; send only the model's name and version", maxQueryBytes)
		}
		return nil
	}, maxQueryBytes)
	if err != nil {
		return err
	}
	return invalid.wrap(proto.Unmarshal(wire, name))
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
	var wire []byte
	c, err := s.begin("grpc"), s.admitGRPC(ctx)
	defer func() { c.end(err) }()
	if err == nil {
		wire, err = s.receive(newInbox(ctx, decode), &s.arriving, c.receiving, s.config.Body)
	}
	if err != nil {
		return nil, grpcError(err)
	}
	err = errIntercepted // unless it lets the call through
	return intercept(ctx, interceptor, "ModelInfer", unparsed(wire), func(ctx context.Context) (response any, _ error) {
		if err = c.submitGRPC(ctx, wire); err == nil {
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

// unparsed returns a message that has these bytes as its unknown fields.
func unparsed(wire []byte) *emptypb.Empty {
	message := new(emptypb.Empty)
	message.ProtoReflect().SetUnknown(wire)
	return message
}
