package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"text/tabwriter"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/serve"
)

// servedShape is what bench --serve times unless it is told otherwise.
const servedShape = "step-256x2"

// A servingRow is a server's result with one protocol, with batching or without.
type servingRow struct {
	Name     string        `json:"name"`
	Protocol load.Protocol `json:"protocol"`
	Shared   bool          `json:"shared_connection"`
	Batching bool          `json:"batching"`
	load.Result
}

type servingReport struct {
	Setup   string       `json:"setup"`
	Results []servingRow `json:"results"`
}

func (b *benchCommand) checkServing() error {
	if b.Clients != nil && !b.Serve || b.Serve && b.Train {
		return errors.New("--clients needs --serve, which does not go with --train")
	}
	return atLeast("clients", b.Clients, 1)
}

// timeServing loads servers that are processes of their own, so that their CPU time leaves the clients' out.
func (b *benchCommand) timeServing(ctx context.Context, c *console) error {
	b.Clients = cmp.Or(b.Clients, new(256))
	report := servingReport{Setup: bench.Setup(fmt.Sprintf("%s backend, %s on loopback", b.Computing.Backend, count(*b.Clients, "client")))}
	if b.Model != "" {
		net, err := lstmrt.Load(b.Model, b.Loading.options()...)
		if err != nil {
			return err
		}
		if err := b.timeServers(ctx, &report, net, workload{name: "call", batch: *cmp.Or(b.Batch, new(1)), steps: *cmp.Or(b.Steps, new(1))}); err != nil {
			return err
		}
		return report.write(c, b.JSON)
	}
	if len(b.Shape) == 0 && b.Random == 0 {
		b.Shape = make([]bench.Shape, 1)
		if err := b.Shape[0].UnmarshalText([]byte(servedShape)); err != nil {
			return err
		}
	}
	for s := range bench.Choose(b.Shape, b.Random, b.Seed) {
		if err := b.timeServers(ctx, &report, s.Stack().Network(), workload{name: s.Name, batch: s.Batch, steps: s.Steps}); err != nil {
			return err
		}
	}
	return report.write(c, b.JSON)
}

func (b *benchCommand) timeServers(ctx context.Context, report *servingReport, net *rnn.Network, w workload) error {
	plan, err := b.servingPlan(net, w)
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "lstmrt-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, plan.Request.Model+".lstm")
	if err := lstmrt.Save(path, net); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt) // so that no server outlives us
	defer stop()
	servers := make(map[bool]load.Addresses)
	for batching, size := range map[bool]int{false: 1, true: serve.DefaultLimits().Batch} {
		// The clients wait for their answers, so nothing needs to be refused or held back.
		server, err := load.Start(ctx, program, append(b.Computing.args(), path, "--max-batch", strconv.Itoa(size),
			"--max-queue", strconv.Itoa(4**b.Clients), "--queue-timeout", "1h", "--request-memory", "1024GiB")...)
		if err != nil {
			return err
		}
		defer func() {
			stop()
			_ = server.Wait() // which says that it was killed
		}()
		servers[batching] = server.Addresses
	}
	for i, protocol := range append(slices.Clone(load.Protocols), load.GRPC, load.GRPCStream) {
		plan.Protocol, plan.Shared = protocol, i >= len(load.Protocols)
		for _, batching := range []bool{false, true} {
			result, err := servers[batching].Measure(ctx, plan)
			if err != nil {
				return err
			}
			report.Results = append(report.Results, servingRow{w.name, plan.Protocol, plan.Shared, batching, result})
		}
	}
	return nil
}

// servingPlan sends single steps as those of live sequences, if the model can stream.
func (b *benchCommand) servingPlan(net *rnn.Network, w workload) (load.Plan, error) {
	in, err := bench.NewInput(net, w.batch, w.steps)
	if err != nil {
		return load.Plan{}, err
	}
	x := exchange.Floats(exchange.X, []int{w.batch, w.steps, net.InputSize()}, in.X)
	for _, id := range in.IDs {
		x.Ints = append(x.Ints, int64(id))
	}
	model, err := lstmrt.New(net, lstmrt.WithBackend("cpu"))
	if err != nil {
		return load.Plan{}, err
	}
	defer model.Close()
	_, cannotStream := model.NewStream()
	return load.Plan{
		Clients: *b.Clients, Duration: b.Time, Sequences: w.batch == 1 && w.steps == 1 && cannotStream == nil,
		Request: load.Request{Model: "model", Inputs: []array.Named{x}, Outputs: []string{exchange.Y}},
	}, nil
}

// args spells the flags for another process.
func (f *ComputeFlags) args() []string {
	return []string{
		"--backend=" + f.Backend, "--precision=" + f.Precision, fmt.Sprint("--threads=", f.Threads), fmt.Sprint("--device=", f.Device),
		fmt.Sprint("--tf32=", f.TF32), fmt.Sprint("--no-gpu-tuning=", f.NoGPUTuning), fmt.Sprint("--no-gpu-graphs=", f.NoGPUGraphs),
	}
}

func (r *servingReport) write(c *console, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(c.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n\nname\tprotocol\tshared\tbatching\tmean batch\tsteps/s\tsteps/CPU-s\tmedian ms\tp99 ms\n", r.Setup)
	for _, row := range r.Results {
		fmt.Fprintf(table, "%s\t%s\t%t\t%t\t%10.1f\t%7.0f\t%11.0f\t%9.3f\t%7.3f\n",
			row.Name, row.Protocol, row.Shared, row.Batching, row.MeanBatch, row.StepsPerSecond, row.StepsPerCPUSecond, 1e3*row.Median, 1e3*row.P99)
	}
	return table.Flush()
}
