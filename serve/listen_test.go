package serve

import (
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
)

func TestADrainAnswersEveryAcceptedRequest(t *testing.T) {
	f := newFixture(t, smallNetwork(), Config{Limits: Limits{QueueTimeout: time.Hour}})
	g, in := f.gate(), f.input(1, 1, 1)
	f.listen()
	idle := must.Get(load.OpenStream(t.Context(), f.dial()))
	halfSent := f.promise(len(plainBody), plainBody[:10])
	f.until("the body and the stream have begun", func() bool { return f.requestMemory.used.Load() > 0 && f.streams.used.Load() == 1 })
	var group sync.WaitGroup
	for i := range 9 {
		client := f.client(load.Protocols[i%3])
		group.Go(func() { f.agree(must.Get(client.Infer(t.Context(), f.request(in))), in) })
	}
	f.until("all are accepted", func() bool { return f.m.queued() == 9 })
	go func() { _ = f.stop() }()
	wantCode(t, idle.RecvMsg(unparsed(nil)), codes.Unavailable)
	g.open()
	must.Get(io.WriteString(halfSent, plainBody[10:]))
	if got := statusOn(halfSent); got != 200 {
		t.Errorf("the request that was still arriving got %d", got)
	}
	group.Wait()
	must.Succeed(t, f.stop())
}

func TestADrainEnds(t *testing.T) {
	f := start(t, Config{Limits: Limits{DrainTimeout: time.Millisecond, ClientTimeout: time.Hour}})
	f.promise(100, "{")
	f.until("the body has begun", func() bool { return f.requestMemory.used.Load() > 0 })
	if err := f.stop(); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Errorf("Serve gave %v", err)
	}
}

func TestAClosedModelIsNotReady(t *testing.T) {
	f := start(t, Config{})
	must.Succeed(t, f.m.Close())
	f.expect(503, "closed", inferPath, plainBody)
	f.expect(503, `"ready":false`, "/v2/health/ready", "")
}

func TestNewRefusesBadSettings(t *testing.T) {
	m := newFixture(t, smallNetwork(), Config{}).m.Model
	for _, config := range []Config{{Token: "a", NoAuth: true}, {Token: "a\nb"}, {Limits: Limits{Queue: -1}}} {
		if _, err := New(map[string]*lstmrt.Model{"m": m}, config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
	for _, models := range []map[string]*lstmrt.Model{nil, {"m": nil}, {"a/b": m}, {"\xff": m}} {
		if _, err := New(models, Config{}); err == nil {
			t.Errorf("%v was accepted", models)
		}
	}
}

func TestTheRootPackageLinksNoServer(t *testing.T) {
	imports := string(must.Get(exec.Command("go", "list", "-deps", "..").Output()))
	if strings.Contains(imports, "grpc") || strings.Contains(imports, "prometheus") {
		t.Errorf("it imports\n%s", imports)
	}
}
