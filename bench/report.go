package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// A Report holds the races of the same contenders on several shapes. The first
// contender is the subject, and any others are its peers.
type Report struct {
	Setup   string   `json:"setup"`            // the platform and the settings, in words
	Machine string   `json:"machine,omitzero"` // its measured limits, in words
	Results []Result `json:"results"`
	// Speedup is the geometric mean of the results' speedups.
	Speedup float64 `json:"speedup,omitzero"`
	// Against holds the same against each peer alone.
	Against map[string]float64 `json:"against,omitempty"`
}

// A Result is one race.
type Result struct {
	Name    string   `json:"name"`
	Batch   int      `json:"batch"`
	Steps   int      `json:"steps"`
	Timings []Timing `json:"timings"`
	// GFLOPS is the rate of the subject's matrix arithmetic.
	GFLOPS float64 `json:"gflops"`
	// Speedup is the time of the fastest peer over the subject's; 0 without peers.
	Speedup float64 `json:"speedup,omitzero"`
	// Limit is the [Machine.Limit] of the call, if that was measured.
	Limit float64 `json:"limit,omitzero"`
	// Parts are the timings of the call's [Machine.Parts], if they ran in its race.
	Parts []Timing `json:"parts,omitempty"`
	// Distance is how far the subject's results lie from the float64 reference, if that was measured.
	Distance *float64 `json:"distance,omitempty"`
}

// Setup describes this platform, followed by the given settings.
func Setup(settings string) string {
	return fmt.Sprintf("%s/%s, %s, %s", runtime.GOOS, runtime.GOARCH, runtime.Version(), settings)
}

// NewResult derives a result from the timings of a call to a network.
func NewResult(name string, net *rnn.Network, in lstmrt.Input, timings []Timing) Result {
	result := Result{Name: name, Batch: in.Batch, Steps: in.Steps, Timings: timings, GFLOPS: flops(net, in) / timings[0].Seconds / 1e9}
	for i, peer := range timings[1:] {
		if ratio := peer.Seconds / timings[0].Seconds; i == 0 || ratio < result.Speedup {
			result.Speedup = ratio
		}
	}
	return result
}

// Add appends a result and updates the mean speedups.
func (r *Report) Add(result Result) {
	r.Results = append(r.Results, result)
	r.Speedup = r.mean(func(r Result) float64 { return r.Speedup })
	for i, peer := range result.Timings[1:] {
		if r.Against == nil {
			r.Against = map[string]float64{}
		}
		r.Against[peer.Name] = r.mean(func(r Result) float64 { return r.Timings[1+i].Seconds / r.Timings[0].Seconds })
	}
}

func (r *Report) mean(of func(Result) float64) float64 {
	logs := 0.0
	for _, result := range r.Results {
		logs += math.Log(of(result))
	}
	return math.Exp(logs / float64(len(r.Results)))
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteTable writes the report for people to read.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n\n", strings.TrimSpace(r.Setup+"\n"+r.Machine))
	for i, result := range r.Results {
		headings, cells := result.columns()
		if i == 0 {
			fmt.Fprintln(table, strings.Join(headings, "\t"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if r.Speedup > 0 {
		fmt.Fprintf(table, "\nspeedup over the fastest peer, geometric mean: %.2f\n", r.Speedup)
		for _, peer := range r.Results[0].Timings[1:] {
			fmt.Fprintf(table, "over %s: %.2f\n", peer.Name, r.Against[peer.Name])
		}
	}
	return table.Flush()
}

func (r Result) columns() (headings, cells []string) {
	add := func(heading, format string, values ...any) {
		headings, cells = append(headings, heading), append(cells, fmt.Sprintf(format, values...))
	}
	add("name", "%s", r.Name)
	add("batch", "%5d", r.Batch)
	add("steps", "%5d", r.Steps)
	for _, t := range r.Timings {
		add(t.Name+" µs/call", "%10.2f ±%.0f%%", t.Seconds*1e6, 100*t.Spread/2)
	}
	add("GFLOP/s", "%7.1f", r.GFLOPS)
	if r.Limit > 0 {
		var shares []string
		for _, t := range r.Timings {
			shares = append(shares, fmt.Sprintf("%3.0f%%", 100*r.Limit/t.Seconds))
		}
		add("of limit", "%s", strings.Join(shares, " "))
	}
	for _, part := range r.Parts {
		add(part.Name, "%3.0f%%", 100*part.Seconds/r.Timings[0].Seconds)
	}
	if r.Speedup > 0 {
		add("speedup", "%7.2f", r.Speedup)
	}
	if r.Distance != nil {
		add("error", "%.1e", *r.Distance)
	}
	return headings, cells
}
