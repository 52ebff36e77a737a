package bench_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"os"
	"reflect"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/rnn"
)

// report has a race for each list of microseconds, on a million operations.
func report(races ...[]float64) *bench.Report {
	stack := rnn.Geometry{Input: 25, Hidden: 25, Layers: 1}.Zeros("lstm")
	r := &bench.Report{Setup: "an example"}
	for k, race := range races {
		var timings []bench.Timing
		for i, microseconds := range race {
			timings = append(timings, bench.Timing{Name: []string{"us", "a", "b"}[i], Seconds: microseconds / 1e6, Spread: 0.04})
		}
		r.Add(bench.NewResult([]string{"first", "second"}[k], stack.Network(), lstmrt.Input{Batch: 4, Steps: 25}, timings))
	}
	return r
}

func ExampleReport_WriteTable() {
	_ = report([]float64{10, 20, 30}, []float64{100, 900, 800}).WriteTable(os.Stdout)
	// Output:
	// an example
	//
	// name    batch  steps  us µs/call      a µs/call       b µs/call       GFLOP/s  speedup
	// first       4     25       10.00 ±2%       20.00 ±2%       30.00 ±2%    100.0     2.00
	// second      4     25      100.00 ±2%      900.00 ±2%      800.00 ±2%     10.0     8.00
	//
	// speedup over the fastest peer, geometric mean: 4.00
	// over a: 4.24
	// over b: 4.90
}

func TestTheChartScalesBarsToTheFastest(t *testing.T) {
	r := report([]float64{10, 20, 40}, []float64{20, 10, 10})
	r.Setup = "</text> & more"
	var text bytes.Buffer
	if err := r.WriteChart(&text); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
		Bars  []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal(text.Bytes(), &svg); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(svg.Bars); got != "[{420} {210} {105} {210} {420} {420}]" || svg.Texts[1] != r.Setup {
		t.Errorf("the bars are %s, and the texts %q", got, svg.Texts)
	}
}

func TestJSONHoldsTheWholeReport(t *testing.T) {
	for speedup, want := range map[float64]*bench.Report{
		0:   report([]float64{10}, []float64{20}),
		0.5: report([]float64{10, 10}, []float64{40, 10}),
	} {
		var text bytes.Buffer
		if err := want.WriteJSON(&text); err != nil {
			t.Fatal(err)
		}
		got := new(bench.Report)
		if err := json.Unmarshal(text.Bytes(), got); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, want) || math.Abs(got.Speedup-speedup) > 1e-9 {
			t.Errorf("got %+v, want %+v with a speedup of %g", got, want, speedup)
		}
	}
}
