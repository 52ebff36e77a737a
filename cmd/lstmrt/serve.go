package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/serve"
)

// Where the server listens if it is given no address: on Triton's ports, for this machine.
const (
	defaultHTTP = "127.0.0.1:8000"
	defaultGRPC = "127.0.0.1:8001"
)

type serveCommand struct {
	Models    []string     `arg:"" name:"model" help:"The models. Each is called by its file's base name, less the extension."`
	Name      []string     `sep:"none" placeholder:"NAME" help:"Another name for a model. Give it once for each, in their order."`
	HTTP      string       `name:"http" placeholder:"ADDR" help:"Serve HTTP at HOST:PORT. With neither --http nor --grpc, both are served, at 127.0.0.1:8000 and 127.0.0.1:8001."`
	GRPC      string       `name:"grpc" placeholder:"ADDR" help:"Serve gRPC at HOST:PORT."`
	LogLevel  slog.Level   `placeholder:"LEVEL" help:"debug (a line for each request), info (the default), warn or error."`
	LogJSON   bool         `name:"log-json" help:"Log in JSON."`
	Access    AccessFlags  `embed:""`
	Limits    LimitFlags   `embed:""`
	Loading   LoadFlags    `embed:""`
	Computing ComputeFlags `embed:""`
}

func (*serveCommand) Help() string {
	return `Serves the Open Inference Protocol, which Triton's and KServe's clients speak, with Prometheus metrics at /metrics. An address that other machines can reach needs a token, in ` + tokenVariable + ` or --token-file, or else --no-auth. On SIGTERM or an interrupt the server answers the requests that it has accepted, and exits. docs/serving.md is the manual.

Examples:

	lstmrt serve model.lstm
	lstmrt serve encoder.onnx tagger.keras --http :8000 --grpc :8001 --token-file token`
}

func (s *serveCommand) AfterApply() error {
	if s.HTTP == "" && s.GRPC == "" {
		s.HTTP, s.GRPC = defaultHTTP, defaultGRPC
	}
	for _, address := range []string{s.HTTP, s.GRPC} {
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			return fmt.Errorf("%q is no address; give HOST:PORT, as in %s", address, defaultHTTP)
		}
	}
	if len(s.Name) == 0 {
		for _, path := range s.Models {
			s.Name = append(s.Name, modelName(path))
		}
	}
	if len(s.Name) != len(s.Models) {
		return fmt.Errorf("--name is given %s for %s; give it once for each", count(len(s.Name), "time"), count(len(s.Models), "model"))
	}
	for i, name := range s.Name {
		if first := slices.Index(s.Name, name); first < i {
			return fmt.Errorf("%q and %q would both be named %q; give each a --name", s.Models[first], s.Models[i], name)
		}
		if err := serve.CheckName(name); err != nil {
			return fmt.Errorf("%w, with --name", err)
		}
	}
	return nil
}

func modelName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute // which gives "." a name
	}
	base := filepath.Base(path)
	return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
}

func (s *serveCommand) Run(ctx context.Context, c *console) error {
	config, err := s.Access.config()
	if err != nil {
		return err
	}
	config.Limits, config.Logger = s.Limits.limits(), s.logger(c)
	// Loading may take long, so a refusal comes before it, and listening after.
	web, webErr := resolve(&config, s.HTTP)
	rpc, rpcErr := resolve(&config, s.GRPC)
	if err := cmp.Or(webErr, rpcErr); err != nil {
		return err
	}
	models := make(map[string]*lstmrt.Model)
	for i, name := range s.Name {
		model, err := (&ModelFile{s.Models[i], s.Loading}).open(&s.Computing)
		if err != nil {
			return err
		}
		defer model.Close()
		models[name] = model
		where := model.Placement()
		config.Logger.Info("loaded", "model", name, "kernels", where.Kernels, "int16", where.Int16, "gpu", where.GPU, "reason", where.Reason)
	}
	server, err := serve.New(models, config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	webListener, err := listen(&config, "http", web)
	if err != nil {
		return err
	}
	rpcListener, err := listen(&config, "grpc", rpc)
	if err != nil && webListener != nil {
		err = errors.Join(err, webListener.Close())
	}
	if err != nil {
		return err
	}
	return server.Serve(ctx, webListener, rpcListener)
}

func (s *serveCommand) logger(c *console) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogJSON {
		return slog.New(slog.NewJSONHandler(c.err, options))
	}
	return slog.New(slog.NewTextHandler(c.err, options))
}

// resolve returns nil for an empty address.
func resolve(config *serve.Config, address string) (*net.TCPAddr, error) {
	if address == "" {
		return nil, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	return resolved, config.CheckAddress(resolved)
}

// listen returns nil for a nil address.
func listen(config *serve.Config, protocol string, address *net.TCPAddr) (net.Listener, error) {
	if address == nil {
		return nil, nil
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s", err, protocol)
	}
	config.Logger.Info("listening", "protocol", protocol, "address", listener.Addr().String(), "tls", config.TLS != nil, "token", config.Token != "")
	if config.Token != "" && config.TLS == nil && !address.IP.IsLoopback() {
		config.Logger.Warn("the token crosses the network unencrypted, unless a proxy or --tls-cert secures it", "protocol", protocol)
	}
	return listener, nil
}
