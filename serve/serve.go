// Package serve offers models over the Open Inference Protocol (KServe's v2), on HTTP
// and gRPC, with Triton's extensions for binary tensors and sequences. Requests that
// arrive together run as one batch. docs/serving.md is its manual.
//
// A [Server] either serves listeners by itself, with [Server.Serve], or is mounted in
// a program's own servers: it is an [http.Handler], and has [Server.RegisterGRPC].
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/lstmrt/lstmrt"
)

// A Config holds a server's settings. The zero value answers only this machine.
type Config struct {
	// Token is the bearer token that every request but the health probes must carry.
	Token string
	// NoAuth answers other machines without a token, as behind a gateway that checks its own.
	NoAuth bool
	// TLS, if set, secures the listeners of [Server.Serve].
	TLS *tls.Config
	// Logger receives faults and, at the debug level, each request. By default nothing is logged.
	Logger *slog.Logger

	Limits
}

// A Server answers requests for a fixed set of models. Any number of goroutines may use it.
type Server struct {
	config  Config
	guard   guard
	models  map[string]*model
	metrics *metrics
	routes  http.Handler

	requestMemory, sequenceMemory budget
	sequences, streams, arriving  budget

	draining context.Context // ends with Drain
	drain    context.CancelFunc
}

// New returns a server for models, by the names that clients call them. The caller
// closes the models once the server has stopped.
func New(models map[string]*lstmrt.Model, config Config) (*Server, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if len(models) == 0 {
		return nil, errors.New("there is no model to serve")
	}
	config.Limits = config.withDefaults()
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{config: config, guard: newGuard(&config), models: make(map[string]*model)}
	s.requestMemory.limit, s.sequenceMemory.limit = config.RequestMemory, config.SequenceMemory
	s.sequences.limit, s.streams.limit, s.arriving.limit = int64(config.Sequences), int64(config.Connections), int64(config.Connections)
	s.draining, s.drain = context.WithCancel(context.Background())
	s.metrics = newMetrics(s)
	for name, m := range models {
		if err := CheckName(name); err != nil {
			return nil, err
		}
		if m == nil {
			return nil, fmt.Errorf("the model named %q is nil", name)
		}
		s.models[name] = newModel(s, name, m)
	}
	s.routes = s.newRoutes()
	return s, nil
}

// Validate reports a setting that [New] would refuse.
func (c *Config) Validate() error { return cmp.Or(c.checkToken(), c.checkSigns()) }

// Drain makes the server report itself not ready, and ends each gRPC stream once the
// requests read from it are answered. Other requests are still served. A program that
// mounts the server calls Drain before it shuts its own servers down.
func (s *Server) Drain() { s.drain() }

// ready reports whether every model is.
func (s *Server) ready() bool {
	for _, m := range s.models {
		if !m.ready() {
			return false
		}
	}
	return true
}

// find returns the model that a request names.
func (s *Server) find(name, version string) (*model, error) {
	m, ok := s.models[name]
	if !ok {
		return nil, notFound.errorf("there is no model named %.80q; use its file's base name less the extension, or the name that the server was given for it", name)
	}
	if version != "" && version != modelVersion {
		return nil, notFound.errorf("the model %q has no version %.20q; leave the version out, or give %s", name, version, modelVersion)
	}
	return m, nil
}
