package serve

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/oippb"
)

// A stallingConn sends so many bytes, and then loses the rest.
type stallingConn struct {
	net.Conn
	left int
}

func (c *stallingConn) Write(p []byte) (int, error) {
	n := min(len(p), c.left)
	c.left -= n
	_, err := c.Conn.Write(p[:n])
	return len(p), err
}

// sendPart opens a call on a connection of its own, and sends the first bytes of a request.
func (f *fixture) sendPart(method string, r *oippb.InferRequest, bytes int) grpc.ClientStream {
	connection := f.dial(grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return &stallingConn{c, bytes}, err
	}))
	stream := must.Get(connection.NewStream(f.t.Context(), &grpc.StreamDesc{ClientStreams: true}, method))
	must.Succeed(f.t, stream.SendMsg(r))
	return stream
}

var inferMethods = []string{inferMethod, "/" + oippb.Service + "/ModelStreamInfer"}

func TestHalfArrivedMessagesCount(t *testing.T) {
	for _, method := range inferMethods {
		f := start(t, Config{Limits: Limits{RequestMemory: 3_500_000, ClientTimeout: time.Hour}})
		in := f.input(1, 1, 50_000) // 400 kB
		f.sendPart(method, f.request(in).Proto(), 390_000)
		f.until("its first part counts", func() bool { return f.requestMemory.used.Load() > 100_000*costOfByte })
		for _, protocol := range load.Protocols[1:] {
			client, small := f.client(protocol), f.input(1, 1, 1)
			if _, err := client.Infer(t.Context(), f.request(in)); err == nil || !strings.Contains(err.Error(), "are in use") {
				t.Errorf("%s: a second large request got %v", protocol, err)
			}
			f.agree(must.Get(client.Infer(t.Context(), f.request(small))), small)
		}
	}
}

func TestHalfArrivedMessagesTimeOut(t *testing.T) {
	f := start(t, Config{Limits: Limits{ClientTimeout: time.Second}})
	var streams []grpc.ClientStream
	for _, method := range inferMethods {
		streams = append(streams, f.sendPart(method, f.request(f.input(1, 1, 50_000)).Proto(), 100_000))
	}
	for _, stream := range streams {
		wantCode(t, stream.RecvMsg(unparsed(nil)), codes.DeadlineExceeded)
	}
}

func TestAResponseCountsUntilItIsTaken(t *testing.T) {
	f := start(t, Config{})
	in, connection := f.input(1, 1, 50_000), f.dial(grpc.WithStaticStreamWindowSize(64<<10))
	call := must.Get(connection.NewStream(t.Context(), &grpc.StreamDesc{}, inferMethod))
	must.Succeed(t, call.SendMsg(f.request(in).Proto()))
	must.Get(call.Header())
	if used := f.requestMemory.used.Load(); used < 50_000*3*4 {
		t.Errorf("%d bytes are counted", used)
	}
	response := new(oippb.InferResponse)
	must.Succeed(t, call.RecvMsg(response))
	f.agree(load.Arrays(response), in)
	f.until("it counts no more", func() bool { return f.requestMemory.used.Load() == 0 })
}

func TestCompressedMessages(t *testing.T) {
	f := start(t, Config{Limits: Limits{Body: 100_000}})
	in, response := f.input(1, 2, 5000), new(oippb.InferResponse)
	zeros := &oippb.InferRequest{RawInputContents: [][]byte{make([]byte, 1<<20)}}
	for _, name := range []string{"gzip", "deflate"} {
		connection := f.dial(grpc.WithDefaultCallOptions(grpc.UseCompressor(name)))
		must.Succeed(t, connection.Invoke(t.Context(), inferMethod, f.request(in).Proto(), response))
		f.agree(load.Arrays(response), in)
		wantCode(t, connection.Invoke(t.Context(), inferMethod, zeros, response), codes.ResourceExhausted)
	}
}

// A hidingStream wraps the transport, as the interceptors of tracing libraries do.
type hidingStream struct{ grpc.ServerStream }

func (s hidingStream) Context() context.Context {
	ctx := s.ServerStream.Context()
	return grpc.NewContextWithServerTransportStream(ctx, struct{ grpc.ServerTransportStream }{grpc.ServerTransportStreamFromContext(ctx)})
}

func TestAStreamWorksWhenItsTransportIsHidden(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{})
	f.mount(grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return next(service, hidingStream{stream})
	}))
	in := f.input(1, 2, 3)
	f.agree(must.Get(f.client(load.GRPCStream).Infer(t.Context(), f.request(in))), in)
}

// Together they send far more than the queue holds. A refusal would leave a gap in a sequence.
func TestStreamsThatSendAheadDoNotCrowdEachOtherOut(t *testing.T) {
	const clients, steps = 8, 200
	f := start(t, Config{Limits: Limits{Queue: 32, QueueTimeout: time.Hour}})
	var group sync.WaitGroup
	for id := range clients {
		stream := must.Get(load.OpenStream(t.Context(), f.dial()))
		group.Go(func() {
			for i := range steps {
				_ = stream.SendMsg(f.request(f.input(1, 1, 1), "sequence_id", id+1, "sequence_start", i == 0).Proto())
			}
		})
		group.Go(func() {
			for range steps {
				response := new(oippb.StreamResponse)
				if err := stream.RecvMsg(response); err != nil || response.GetErrorMessage() != "" {
					t.Errorf("got %v, %v", response, err)
					return
				}
			}
		})
	}
	group.Wait()
}
