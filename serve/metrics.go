package serve

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// metrics are a server's own, so that a process can have several. No label's value comes from a client.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	gauge(factory, "lstmrt_request_memory_bytes", "The memory reckoned for unanswered requests.", s.requestMemory.used.Load)
	gauge(factory, "lstmrt_sequence_memory_bytes", "The memory reckoned for live sequences.", s.sequenceMemory.used.Load)
	return &metrics{registry, factory.NewCounterVec(
		prometheus.CounterOpts{Name: "lstmrt_requests_total", Help: "Inference requests, by how they ended."}, []string{"model", "protocol", "outcome"})}
}

type modelMeters struct {
	durations, batches prometheus.Histogram
	steps, expired     prometheus.Counter
}

func (x *metrics) register(m *model) modelMeters {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"model": m.name}, x.registry))
	gauge(factory, "lstmrt_queued_requests", "Requests that wait or are being computed.", m.queued)
	gauge(factory, "lstmrt_sequences", "Sequences whose state the server holds.", func() int {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		return len(m.sequences)
	})
	gauge(factory, "lstmrt_model_ready", "1 if the model is ready.", func() int { return oneIf(m.ready()) })
	gauge(factory, "lstmrt_model_on_gpu", "1 if the model can use a GPU.", func() int { return oneIf(m.broken.Load() == nil && m.Placement().GPU != "") })
	return modelMeters{
		durations: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "lstmrt_request_duration_seconds", Help: "The time in the server of requests that succeeded.", Buckets: prometheus.ExponentialBuckets(50e-6, 2, 18)}),
		batches: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "lstmrt_batch_size", Help: "The sequences in each backend call.", Buckets: prometheus.ExponentialBuckets(1, 2, 10)}),
		steps:   factory.NewCounter(prometheus.CounterOpts{Name: "lstmrt_steps_total", Help: "Time steps served, of all sequences."}),
		expired: factory.NewCounter(prometheus.CounterOpts{Name: "lstmrt_expired_sequences_total", Help: "Sequences freed for being idle."}),
	}
}

func (x *modelMeters) observe(result outcome, took time.Duration, in *lstmrt.Input) {
	if result != succeeded {
		return
	}
	sizes, steps := rnn.Call{Steps: in.Steps, Lengths: in.Lengths}, 0
	for b := range in.Batch {
		steps += sizes.Length(b)
	}
	x.steps.Add(float64(steps))
	x.durations.Observe(took.Seconds())
}

func gauge[T number](factory promauto.Factory, name, help string, read func() T) {
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
