package serve

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/oippb"
)

func TestATokenGuardsAllButTheProbes(t *testing.T) {
	f := start(t, Config{Token: "secret"})
	connection := f.dial()
	for authorization, right := range map[string]bool{"Bearer secret": true, "bearer  secret": true, "": false, "secret": false, "Basic secret": false, "Bearer secre": false} {
		status, code := 401, codes.Unauthenticated
		if right {
			status, code = 200, codes.OK
		}
		for path, body := range map[string]string{inferPath: plainBody, "/v2": "", "/v2/models/m": "", "/metrics": ""} {
			f.expect(status, "", path, body, "Authorization", authorization, "Host", "models.example")
		}
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", authorization)
		for _, method := range []string{"ServerMetadata", "ModelMetadata"} {
			wantCode(t, connection.Invoke(ctx, "/"+oippb.Service+"/"+method, &oippb.ModelName{Name: "m"}, unparsed(nil)), code)
		}
		for _, protocol := range []load.Protocol{load.GRPC, load.GRPCStream} {
			_, err := f.client(protocol).Infer(ctx, f.request(f.input(1, 1, 1)))
			wantCode(t, err, code)
		}
	}
	for _, path := range []string{"/v2/health/live", "/v2/health/ready", "/v2/models/m/ready"} {
		f.expect(200, "true", path, "")
	}
	for _, method := range []string{"ServerLive", "ServerReady", "ModelReady"} {
		health := new(oippb.Health)
		if err := connection.Invoke(t.Context(), "/"+oippb.Service+"/"+method, &oippb.ModelName{Name: "m"}, health); !health.GetOk() {
			t.Errorf("%s is false: %v", method, err)
		}
	}
}

func TestWebPagesCannotUseAServerWithoutAToken(t *testing.T) {
	f, open := start(t, Config{}), start(t, Config{NoAuth: true})
	for _, host := range []string{"localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.1"} {
		f.expect(200, "outputs", inferPath, plainBody, "Host", host, "Content-Type", "application/x-www-form-urlencoded")
	}
	for _, host := range []string{"page.example:8000", "localhost.page.example", "127.0.0.1.page.example"} {
		f.expect(403, "localhost", inferPath, plainBody, "Host", host, "Origin", "http://"+host)
		f.expect(403, "localhost", "/metrics", "", "Host", host)
		open.expect(200, "outputs", inferPath, plainBody, "Host", host)
	}
	for _, f := range []*fixture{f, open} {
		f.expect(403, "web pages", inferPath, plainBody, "Origin", "https://page.example", "Content-Type", "text/plain")
		f.expect(403, "web pages", inferPath, plainBody, "Origin", "null")
		f.expect(403, "web pages", inferPath, plainBody, "Sec-Fetch-Site", "same-site")
	}
}

// An exposed listener is on loopback, but says that it and its connections are not.
type (
	exposedListener   struct{ net.Listener }
	exposedConnection struct{ net.Conn }
)

func (exposedListener) Addr() net.Addr        { return &net.TCPAddr{Port: 8000} }
func (exposedConnection) LocalAddr() net.Addr { return exposedListener{}.Addr() }

func (l exposedListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	return exposedConnection{connection}, err
}

func TestOtherAddressesNeedATokenOrTheChoiceToGoWithout(t *testing.T) {
	for config, want := range map[*Config]int{{}: 403, {NoAuth: true}: 200} {
		f, web, rpc := newFixture(t, smallNetwork(), *config), loopback(), loopback()
		f.HTTP, f.GRPC = web.Addr().String(), rpc.Addr().String()
		webHost, rpcHost := &http.Server{Handler: f.Server}, grpc.NewServer()
		f.RegisterGRPC(rpcHost)
		go func() { _ = webHost.Serve(exposedListener{web}) }()
		go func() { _ = rpcHost.Serve(exposedListener{rpc}) }()
		f.expect(want, "", inferPath, plainBody)
		_, err := f.client(load.GRPC).Infer(t.Context(), f.request(f.input(1, 1, 1)))
		wantCode(t, err, map[int]codes.Code{403: codes.PermissionDenied}[want])
		webHost.Close()
		rpcHost.Stop()
	}
	err := newFixture(t, smallNetwork(), Config{}).Serve(t.Context(), loopback(), exposedListener{loopback()})
	if err == nil || !strings.Contains(err.Error(), "no token") {
		t.Errorf("Serve gave %v", err)
	}
}

func TestTLS(t *testing.T) {
	authority := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer authority.Close()
	f := start(t, Config{TLS: &tls.Config{Certificates: authority.TLS.Certificates}})
	response := must.Get(authority.Client().Post("https://"+f.HTTP+inferPath, "", strings.NewReader(plainBody)))
	if response.Body.Close(); response.StatusCode != 200 {
		t.Error(response.Status)
	}
	f.expect(400, "HTTPS", "/v2", "")
	trust, r := credentials.NewTLS(authority.Client().Transport.(*http.Transport).TLSClientConfig), f.request(f.input(1, 1, 1)).Proto()
	wantCode(t, f.dial(grpc.WithTransportCredentials(trust)).Invoke(t.Context(), inferMethod, r, unparsed(nil)), codes.OK)
	wantCode(t, f.dial().Invoke(t.Context(), inferMethod, r, unparsed(nil)), codes.Unavailable)
}
