package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
)

const (
	maxHeaderBytes     = 32 << 10
	idleConnection     = 5 * time.Minute // before one that has no call is closed
	callsPerConnection = 1024            // of gRPC; a client holds further ones back
	callWorkers        = 512             // goroutines that gRPC keeps, so that a call need not grow a new stack
)

// Serve answers HTTP on one listener and gRPC on the other, of which either may be nil.
// When ctx ends it drains: it stops accepting, answers the requests that it has accepted,
// and returns nil. It closes the listeners, and fails for one that [Config.CheckAddress] refuses.
func (s *Server) Serve(ctx context.Context, httpListener, grpcListener net.Listener) error {
	web, rpc := s.newHTTPServer(), s.newGRPCServer()
	var serves []func() error
	var err error
	add := func(l net.Listener, serve func(net.Listener) error) {
		if l != nil {
			err = errors.Join(err, s.config.CheckAddress(l.Addr()))
			serves = append(serves, func() error { return serve(netutil.LimitListener(l, s.config.Connections)) })
		}
	}
	add(httpListener, func(l net.Listener) error {
		if s.config.TLS != nil {
			// gRPC adds h2 to its own copy of the settings.
			settings := s.config.TLS.Clone()
			settings.NextProtos = []string{"http/1.1"}
			l = tls.NewListener(l, settings)
		}
		return web.Serve(l)
	})
	add(grpcListener, rpc.Serve)
	for _, l := range []net.Listener{httpListener, grpcListener} {
		if l != nil {
			defer l.Close()
		}
	}
	if len(serves) == 0 {
		err = errors.New("there is no listener to serve")
	}
	if err != nil {
		rpc.Stop()
		return err
	}
	stopped := make(chan error, len(serves))
	for _, serve := range serves {
		go func() { stopped <- serve() }()
	}
	select {
	case err = <-stopped:
	case <-ctx.Done():
	}
	return errors.Join(err, s.shutDown(web, rpc))
}

func (s *Server) shutDown(web *http.Server, rpc *grpc.Server) error {
	s.config.Logger.Info("draining")
	s.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), s.config.DrainTimeout)
	defer cancel()
	cutOff := context.AfterFunc(ctx, func() {
		_ = web.Close()
		rpc.Stop()
	})
	var group sync.WaitGroup
	group.Go(rpc.GracefulStop)
	_ = web.Shutdown(ctx) // its error is that of ctx
	group.Wait()
	if ctx.Err() != nil || !cutOff() {
		return fmt.Errorf("requests were still open after %v of draining, and were cut off; raise --drain-timeout", s.config.DrainTimeout)
	}
	return nil
}

func (s *Server) newHTTPServer() *http.Server {
	timeout := s.config.ClientTimeout
	return &http.Server{
		Handler: s, ReadTimeout: timeout, WriteTimeout: timeout, IdleTimeout: idleConnection, MaxHeaderBytes: maxHeaderBytes,
		// Any client can cause these lines, with a failed handshake.
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelDebug),
	}
}

func (s *Server) newGRPCServer() *grpc.Server {
	timeout := s.config.ClientTimeout
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(int(min(s.config.Body, math.MaxInt32))), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(callsPerConnection), grpc.ConnectionTimeout(timeout),
		// Windows that adapt cost a ping for nearly every small request.
		grpc.StaticStreamWindowSize(64 << 10), grpc.StaticConnWindowSize(4 << 20),
		grpc.NumStreamWorkers(callWorkers),
		grpc.ForceServerCodecV2(countingCodec{encoding.GetCodecV2(proto.Name), &s.requestMemory}),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleConnection, Time: time.Minute, Timeout: timeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if s.config.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.config.TLS)))
	}
	server := grpc.NewServer(options...)
	s.RegisterGRPC(server)
	return server
}
