package serve

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lstmrt/lstmrt/internal/array"
)

// ServeHTTP answers the protocol's paths, under /v2, and /metrics.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// An endpoint writes a response, or returns an error and writes nothing.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		writeError(w, err)
	}
}

func (s *Server) newRoutes() http.Handler {
	mux := http.NewServeMux()
	// The mux's own refusal of a method would not be the protocol's JSON.
	route := func(method, path string, e endpoint) {
		mux.Handle(method+" "+path, e)
		mux.Handle(path, endpoint(func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", method)
			return wrongMethod.errorf("this path takes %s", method)
		}))
	}
	route(http.MethodGet, "/v2/health/live", func(w http.ResponseWriter, _ *http.Request) error {
		writeJSON(w, http.StatusOK, map[string]bool{"live": true})
		return nil
	})
	route(http.MethodGet, "/v2/health/ready", func(w http.ResponseWriter, _ *http.Request) error {
		writeReadiness(w, s.ready(), map[string]any{"live": true})
		return nil
	})
	metadata := describeServer()
	for _, path := range []string{"/v2", "/v2/{$}"} {
		route(http.MethodGet, path, s.guarded(func(w http.ResponseWriter, _ *http.Request) error {
			writeJSON(w, http.StatusOK, metadata)
			return nil
		}))
	}
	for _, path := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		route(http.MethodGet, path, s.guarded(s.modelMetadataHTTP))
		route(http.MethodGet, path+"/ready", s.modelReadyHTTP)
		route(http.MethodPost, path+"/infer", s.inferHTTP)
	}
	metrics := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
	route(http.MethodGet, "/metrics", s.guarded(func(w http.ResponseWriter, r *http.Request) error {
		metrics.ServeHTTP(w, r)
		return nil
	}))
	mux.Handle("/", s.guarded(func(_ http.ResponseWriter, r *http.Request) error {
		return notFound.errorf("there is nothing at %.80q; inference is at /v2/models/NAME/infer", r.URL.Path)
	}))
	return mux
}

func (s *Server) guarded(e endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.guard.admitHTTP(r); err != nil {
			return err
		}
		return e(w, r)
	}
}

func (s *Server) findHTTP(r *http.Request) (*model, error) {
	return s.find(r.PathValue("name"), r.PathValue("version"))
}

func (s *Server) modelMetadataHTTP(w http.ResponseWriter, r *http.Request) error {
	m, err := s.findHTTP(r)
	if err == nil {
		writeJSON(w, http.StatusOK, m.metadata)
	}
	return err
}

func (s *Server) modelReadyHTTP(w http.ResponseWriter, r *http.Request) error {
	m, err := s.findHTTP(r)
	if err == nil {
		writeReadiness(w, m.ready(), map[string]any{"name": m.name})
	}
	return err
}

func (s *Server) inferHTTP(w http.ResponseWriter, r *http.Request) error {
	// The controller fails only under a wrapper that hides the connection; its server's own deadlines then apply.
	c, connection := s.begin("http"), http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(s.config.ClientTimeout))
	results, err := c.computeHTTP(r)
	_ = connection.SetWriteDeadline(time.Now().Add(s.config.ClientTimeout))
	if err == nil {
		c.writeHTTP(w, results)
	}
	if c.end(err); err == nil || c.bodyRead {
		return err
	}
	// The refusal goes out at once, but many clients read it only after they have sent everything.
	w.Header().Set("Connection", "close")
	_ = connection.EnableFullDuplex()
	writeError(w, err)
	_ = connection.Flush()
	_, _ = io.Copy(io.Discard, r.Body)
	return nil
}

func (c *call) computeHTTP(r *http.Request) (_ []array.Named, err error) {
	defer c.server.survive(&err)
	if err := c.server.guard.admitHTTP(r); err != nil {
		return nil, err
	}
	if c.model, err = c.server.findHTTP(r); err != nil {
		return nil, err
	}
	if err := c.readHTTP(r); err != nil {
		return nil, err
	}
	if err := c.submit(r.Context()); err != nil {
		return nil, err
	}
	return c.wait()
}

func writeReadiness(w http.ResponseWriter, ready bool, body map[string]any) {
	result := unavailable
	if body["ready"] = ready; ready {
		result = succeeded
	}
	writeJSON(w, result.http, body)
}

func writeError(w http.ResponseWriter, err error) {
	result := outcomeOf(err)
	switch result {
	case unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case overloaded, tooMany:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, result.http, map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	text, _ := json.Marshal(body) // which cannot fail for our maps and metadata
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(text) // it fails only if the client has gone
}
