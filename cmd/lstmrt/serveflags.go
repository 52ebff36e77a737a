package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/serve"
)

// tokenVariable holds the server's token. No flag does, since other users can read a command line.
const tokenVariable = "LSTMRT_TOKEN"

// AccessFlags say who may use the server.
type AccessFlags struct {
	TokenFile string `group:"Access" xor:"token" placeholder:"FILE" help:"A file with the bearer token that clients must send; by default it is in LSTMRT_TOKEN, if that is set."`
	NoAuth    bool   `group:"Access" xor:"token" help:"Answer other machines without a token."`
	TLSCert   string `group:"Access" and:"tls" name:"tls-cert" placeholder:"FILE" help:"Serve TLS with this certificate chain, in PEM."`
	TLSKey    string `group:"Access" and:"tls" name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
}

func (f *AccessFlags) config() (config serve.Config, err error) {
	config.NoAuth = f.NoAuth
	if config.Token, err = f.token(); err != nil {
		return config, err
	}
	if f.TLSCert != "" || f.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return config, config.Validate()
}

func (f *AccessFlags) token() (string, error) {
	const longest = 4096
	if f.TokenFile == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	file, err := os.Open(f.TokenFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(datafile.Text(file), longest+1))
	token := strings.TrimSpace(string(text))
	if err == nil && (token == "" || len(text) > longest) {
		err = fmt.Errorf("%q must hold a token of 1 to %d characters; make one with openssl rand -hex 32", f.TokenFile, longest)
	}
	return token, err
}

// LimitFlags are [serve.Limits].
type LimitFlags struct {
	MaxBody         byteSize      `group:"Limits" default:"16MiB" help:"The size of one request."`
	MaxValues       int           `group:"Limits" default:"16777216" help:"The values of one request: batch × (its largest layer, with all its steps, + the state)."`
	MaxBatch        int           `group:"Limits" default:"256" help:"The sequences that are joined into one backend call; 1 turns batching off."`
	MaxQueue        int           `group:"Limits" default:"1024" help:"The unanswered requests for each model."`
	RequestMemory   byteSize      `group:"Limits" default:"1GiB" help:"The memory for all unanswered requests."`
	MaxSequences    int           `group:"Limits" default:"100000" help:"The sequences whose state the server holds."`
	SequenceMemory  byteSize      `group:"Limits" default:"512MiB" help:"The memory for those states."`
	MaxConnections  int           `group:"Limits" default:"16384" help:"The connections on each address, and the gRPC streams."`
	QueueTimeout    time.Duration `group:"Limits" default:"5s" help:"How long a request may wait to be computed."`
	SequenceTimeout time.Duration `group:"Limits" default:"5m" help:"How long an idle sequence is kept."`
	ClientTimeout   time.Duration `group:"Limits" default:"15s" help:"How long a client may take to send a request, or to take a response."`
	DrainTimeout    time.Duration `group:"Limits" default:"25s" help:"How long the last requests may take after SIGTERM."`
}

// AfterApply is the hook whose errors are wrong usage.
func (f *LimitFlags) AfterApply() error {
	positive := func(flag string, value int64) error {
		if value < 1 {
			return fmt.Errorf("--%s must be more than 0", flag)
		}
		return nil
	}
	return errors.Join(
		positive("max-body", int64(f.MaxBody)), positive("max-values", int64(f.MaxValues)), positive("max-batch", int64(f.MaxBatch)),
		positive("max-queue", int64(f.MaxQueue)), positive("request-memory", int64(f.RequestMemory)),
		positive("max-sequences", int64(f.MaxSequences)), positive("sequence-memory", int64(f.SequenceMemory)),
		positive("max-connections", int64(f.MaxConnections)), positive("queue-timeout", int64(f.QueueTimeout)),
		positive("sequence-timeout", int64(f.SequenceTimeout)), positive("client-timeout", int64(f.ClientTimeout)),
		positive("drain-timeout", int64(f.DrainTimeout)))
}

func (f *LimitFlags) limits() serve.Limits {
	return serve.Limits{
		Body: int64(f.MaxBody), Values: f.MaxValues, Batch: f.MaxBatch, Queue: f.MaxQueue, RequestMemory: int64(f.RequestMemory),
		Sequences: f.MaxSequences, SequenceMemory: int64(f.SequenceMemory), Connections: f.MaxConnections,
		QueueTimeout: f.QueueTimeout, SequenceTimeout: f.SequenceTimeout, ClientTimeout: f.ClientTimeout, DrainTimeout: f.DrainTimeout,
	}
}

// A byteSize is written as a whole number, with or without a unit.
type byteSize int64

var byteUnits = map[string]int64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func (s *byteSize) UnmarshalText(text []byte) error {
	name := strings.TrimLeft(string(text), "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(string(text), name), 10, 64)
	unit, ok := byteUnits[strings.ToLower(strings.TrimSpace(name))]
	if err != nil || !ok || n > math.MaxInt64/unit {
		return fmt.Errorf("%q is no size; give a whole number of bytes, KiB, MiB or GiB, as in 16MiB", text)
	}
	*s = byteSize(n * unit)
	return nil
}
