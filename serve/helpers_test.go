package serve

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/oippb"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

const (
	inferPath   = "/v2/models/m/infer"
	inferMethod = "/" + oippb.Service + "/ModelInfer"
	oneStep     = `{"name": "x", "datatype": "FP32", "shape": [1, 1, 2], "data": [0.5, 1]}`
	plainBody   = `{"inputs": [` + oneStep + `]}`
)

func smallNetwork() *rnn.Network {
	return rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}.Zeros("lstm").Randomize(1).Network()
}

func wantOutcome(t *testing.T, err error, want outcome) {
	t.Helper()
	if got := outcomeOf(err); got != want {
		t.Errorf("got %s (%v), want %s", got.label, err, want.label)
	}
}

// A fixture is a server for one model, named m.
type fixture struct {
	*Server
	load.Addresses
	t    testing.TB
	net  *rnn.Network
	m    *model
	stop func() error // drains, and returns what Serve did
}

// newFixture does not listen.
func newFixture(t testing.TB, network *rnn.Network, config Config, options ...lstmrt.Option) *fixture {
	compiled := must.Get(lstmrt.New(network, append([]lstmrt.Option{lstmrt.WithBackend("cpu"), lstmrt.WithThreads(1)}, options...)...))
	t.Cleanup(func() { compiled.Close() })
	s := must.Get(New(map[string]*lstmrt.Model{"m": compiled}, config))
	return &fixture{Server: s, t: t, net: network, m: s.models["m"]}
}

func loopback() net.Listener { return must.Get(net.Listen("tcp", "127.0.0.1:0")) }

// listen also fails the test if anything is still held at its end.
func (f *fixture) listen() *fixture {
	web, rpc := loopback(), loopback()
	f.HTTP, f.GRPC = web.Addr().String(), rpc.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- f.Serve(ctx, web, rpc) }()
	f.stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	f.t.Cleanup(func() {
		_ = f.stop()
		f.until("nothing is held", func() bool {
			runtime.GC() // for the responses of closed connections
			return f.requestMemory.used.Load()+f.streams.used.Load()+f.arriving.used.Load() == 0 && f.m.queued() == 0
		})
	})
	return f
}

// mount serves gRPC from a program's own server.
func (f *fixture) mount(options ...grpc.ServerOption) {
	host, listener := grpc.NewServer(options...), loopback()
	f.RegisterGRPC(host)
	go func() { _ = host.Serve(listener) }()
	f.t.Cleanup(host.Stop)
	f.GRPC = listener.Addr().String()
}

func start(t testing.TB, config Config) *fixture {
	return newFixture(t, smallNetwork(), config).listen()
}

func (f *fixture) until(what string, condition func() bool) {
	f.t.Helper()
	for end := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			f.t.Fatalf("it never came about that %s", what)
		}
	}
}

// A gate holds up every backend call until it is opened.
type gate struct {
	entered chan lstmrt.Input // a call's sizes
	open    func()
}

func (f *fixture) gate() *gate {
	opened := make(chan struct{})
	g := &gate{make(chan lstmrt.Input, 1000), sync.OnceFunc(func() { close(opened) })}
	f.m.run = func(ctx context.Context, in lstmrt.Input, out *lstmrt.Output) error {
		g.entered <- lstmrt.Input{Batch: in.Batch, Steps: in.Steps}
		<-opened
		return f.m.Run(context.WithoutCancel(ctx), in, out)
	}
	return g
}

// A ticket is a request that has been given to the core, with no transport.
type ticket struct {
	*call
	refused error
}

func (f *fixture) send(ctx context.Context, r *load.Request) ticket {
	c := f.begin("test")
	c.model = f.m
	must.Succeed(f.t, c.fromProto(r.Proto()))
	return ticket{c, c.submit(ctx)}
}

func (k ticket) result() (results []array.Named, err error) {
	if err = k.refused; err == nil {
		results, err = k.wait()
	}
	k.end(err)
	return results, err
}

func (k ticket) err() error {
	_, err := k.result()
	return err
}

func (f *fixture) input(seed uint64, batch, steps int) rnntest.Input {
	in := rnntest.RandomInput(rand.New(rand.NewPCG(seed, 0)), f.net, batch, steps)
	in.State = nil
	return in
}

// request takes parameters as names and values in turn.
func (f *fixture) request(in rnntest.Input, parameters ...any) *load.Request {
	x := exchange.Floats("x", []int{in.Batch, in.Steps, f.net.InputSize()}, in.X)
	if in.IDs != nil {
		x.Array = array.Array{Shape: x.Shape[:2], Ints: convert[int64](in.IDs)}
	}
	r := &load.Request{Model: "m", Inputs: append([]array.Named{x}, exchange.State(f.m.Model, in.State, in.Batch)...), Parameters: map[string]any{}}
	r.Inputs = slices.DeleteFunc(r.Inputs, func(a array.Named) bool { return len(a.Floats)+len(a.Ints) == 0 })
	if len(in.Lengths) > 0 {
		r.Inputs = append(r.Inputs, array.Named{Name: "lengths", Array: array.Array{Shape: []int{in.Batch}, Ints: convert[int64](in.Lengths)}})
	}
	for pair := range slices.Chunk(parameters, 2) {
		r.Parameters[pair[0].(string)] = pair[1]
	}
	return r
}

// agree compares all outputs with the float64 reference, and returns its final state.
func (f *fixture) agree(got []array.Named, in rnntest.Input) rnn.State {
	f.t.Helper()
	reference := rnntest.RunNetwork(f.net, in)
	want := exchange.Output(f.m.Model, &lstmrt.Output{Y: reference.Y, Shape: reference.Shape, State: reference.State})
	if len(got) != len(want) {
		f.t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i, w := range want {
		if g := got[i]; g.Name != w.Name || !slices.Equal(g.Shape, w.Shape) || !(rnn.Distance(g.Floats, w.Floats) < 1e-4) {
			f.t.Errorf("got %v, want %v", g, w)
		}
	}
	return reference.State
}

// do makes an HTTP request, a POST if it has a body. It takes headers as names and values in turn.
func (f *fixture) do(path, body string, headers ...string) (int, string) {
	f.t.Helper()
	r := must.Get(http.NewRequest(map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""], "http://"+f.HTTP+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(r)
	must.Succeed(f.t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body)))
}

func (f *fixture) expect(status int, text, path, body string, headers ...string) {
	f.t.Helper()
	if gotStatus, got := f.do(path, body, headers...); gotStatus != status || !strings.Contains(got, text) {
		f.t.Errorf("%s %.200s %q: got %d %s, want %d with %q", path, body, headers, gotStatus, got, status, text)
	}
}

func (f *fixture) dial(options ...grpc.DialOption) *grpc.ClientConn {
	connection := must.Get(grpc.NewClient(f.GRPC, append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...))
	f.t.Cleanup(func() { connection.Close() })
	return connection
}

func (f *fixture) client(protocol load.Protocol) load.Client {
	client := must.Get(f.Dial(protocol))
	f.t.Cleanup(func() { client.Close() })
	return client
}
