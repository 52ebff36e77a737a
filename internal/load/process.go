package load

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A Process is lstmrt serve, on loopback ports that the system chose.
type Process struct {
	*exec.Cmd
	Addresses
}

// Start runs program serve with more arguments and no token, until ctx ends, and
// returns once it listens. The caller waits for the process.
func Start(ctx context.Context, program string, args ...string) (*Process, error) {
	args = append([]string{"serve", "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0", "--log-json"}, args...)
	p := &Process{Cmd: exec.CommandContext(ctx, program, args...)}
	p.Env = append(os.Environ(), "LSTMRT_TOKEN=")
	log, err := p.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		return nil, err
	}
	var complaints []string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var record struct{ Protocol, Address string }
		if json.Unmarshal(lines.Bytes(), &record) != nil {
			complaints = append(complaints, lines.Text())
		}
		switch Protocol(record.Protocol) {
		case HTTP:
			p.HTTP = record.Address
		case GRPC:
			p.GRPC = record.Address
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return p, nil
		}
	}
	return nil, fmt.Errorf("the server did not start (%w): %s", p.Wait(), strings.Join(complaints, "\n"))
}
