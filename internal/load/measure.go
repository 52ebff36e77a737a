package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Plan is a number of clients that each send a request as soon as their last is answered.
type Plan struct {
	Protocol Protocol
	Clients  int
	Duration time.Duration
	Request  Request
	// Sequences makes each client's requests the steps of a sequence that the server holds.
	Sequences bool
	// Shared puts all clients of gRPC on one connection, as those behind a gateway are.
	Shared bool
}

// A Result is what a server did under a plan. Latencies are in seconds.
type Result struct {
	StepsPerSecond    float64 `json:"steps_per_second"`
	StepsPerCPUSecond float64 `json:"steps_per_cpu_second"` // of the server's process; 0 if that is too little to measure
	Median            float64 `json:"median_latency"`
	P99               float64 `json:"p99_latency"`
	MeanBatch         float64 `json:"mean_batch"`
}

// Measure runs a plan against a server that has no other clients. Connecting is not timed.
func (a Addresses) Measure(ctx context.Context, plan Plan) (Result, error) {
	clients := make([]Client, plan.Clients)
	for i := range clients {
		if first, ok := clients[0].(*grpcClient); ok && plan.Shared {
			clients[i] = &grpcClient{ClientConn: first.ClientConn, streaming: first.streaming}
			continue
		}
		var err error
		if clients[i], err = a.Dial(plan.Protocol); err != nil {
			return Result{}, err
		}
		defer clients[i].Close()
	}
	if _, err := plan.run(ctx, clients, 0, true); err != nil {
		return Result{}, err
	}
	before, errBefore := a.Metrics()
	began := time.Now()
	latencies, err := plan.run(ctx, clients, plan.Duration, false)
	elapsed := time.Since(began)
	after, errAfter := a.Metrics()
	if err := errors.Join(errBefore, err, errAfter); err != nil {
		return Result{}, err
	}
	rise := func(name string) float64 { return after[name] - before[name] }
	labels := `{model="` + plan.Request.Model + `"}`
	steps := rise("lstmrt_steps_total" + labels)
	slices.Sort(latencies)
	result := Result{
		StepsPerSecond: steps / elapsed.Seconds(), Median: latencies[len(latencies)/2], P99: latencies[len(latencies)*99/100],
		MeanBatch: rise("lstmrt_batch_size_sum"+labels) / rise("lstmrt_batch_size_count"+labels),
	}
	if seconds := rise("process_cpu_seconds_total"); seconds > 0 {
		result.StepsPerCPUSecond = steps / seconds
	}
	return result, nil
}

// run has every client send at least one request, and returns the latencies of all.
func (p *Plan) run(ctx context.Context, clients []Client, duration time.Duration, start bool) ([]float64, error) {
	var group sync.WaitGroup
	var failure atomic.Pointer[error]
	latencies, end := make([][]float64, len(clients)), time.Now().Add(duration)
	for i, client := range clients {
		request := p.Request
		if p.Sequences {
			request.Parameters = map[string]any{"sequence_id": i + 1, "sequence_start": start, "sequence_end": false}
		}
		group.Go(func() {
			for more := true; more; more = time.Now().Before(end) && failure.Load() == nil {
				sent := time.Now()
				if _, err := client.Infer(ctx, &request); err != nil {
					failure.CompareAndSwap(nil, &err)
				}
				latencies[i] = append(latencies[i], time.Since(sent).Seconds())
			}
		})
	}
	group.Wait()
	if err := failure.Load(); err != nil {
		return nil, *err
	}
	return slices.Concat(latencies...), nil
}
