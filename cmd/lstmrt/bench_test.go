package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/bench"
	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/internal/must"
)

func TestBenchTimesWhatItIsAsked(t *testing.T) {
	standard := bench.Shapes
	bench.Shapes = standard[:3] // the large ones take too long on the slowest kernels
	t.Cleanup(func() { bench.Shapes = standard })

	model, bidirectional := smallModel(t), smallModel(t, "--bidirectional")
	typical := []string{"step 1x1", "sequence 1x100", "batch 32x100"}
	for _, test := range []struct{ args, want []string }{
		{nil, []string{"step-128 1x1", "step-256x2 1x1", "seq-32 1x100"}},
		{[]string{"--shape", "3,5,2,2,4,6", "--shape", "step-128"}, []string{"3,5,2,2,4,6 4x6", "step-128 1x1"}},
		{[]string{"--train", "--shape", "3,5,2,2,4,6,ragged"}, []string{"3,5,2,2,4,6,ragged 4x6"}},
		{[]string{"--train", smallModel(t, "--vocabulary", "9", "--outputs", "4"), "--batch", "2", "--steps", "3"}, []string{"call 2x3"}},
		{[]string{model}, typical},
		{[]string{bidirectional}, typical},
		{[]string{smallModel(t, "--vocabulary", "9", "--outputs", "4")}, typical},
		{[]string{smallModel(t, "--vocabulary", "1")}, typical},
		{[]string{model, "--batch", "3"}, []string{"call 3x100"}},
		{[]string{model, "--steps", "7"}, []string{"call 1x7"}},
		{[]string{casesDir + "/tf1-adam-slots", "--chain", "lstm", "--batch", "2", "--steps", "5"}, []string{"call 2x5"}},
	} {
		var report bench.Report
		out := command(t, "", append([]string{"bench", "--json", "--time", "0s"}, test.args...)...).succeeds(t)
		must.Succeed(t, json.Unmarshal([]byte(out), &report))
		var got []string
		for _, r := range report.Results {
			got = append(got, fmt.Sprintf("%s %dx%d", r.Name, r.Batch, r.Steps))
			if len(r.Timings) != 1 || r.Timings[0].Rounds == 0 {
				t.Errorf("%q: %s was not timed: %+v", test.args, r.Name, r)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%q timed %q, want %q", test.args, got, test.want)
		}
	}
}

func TestBenchTableNamesItsSettings(t *testing.T) {
	table := command(t, "", "bench", "--shape", "step-128", "--time", "0s", "--backend", "gonum", "--threads", "3").succeeds(t)
	for _, want := range []string{"gonum kernels", "3 threads", "µs/call", "step-128"} {
		if !strings.Contains(table, want) {
			t.Errorf("%q is missing from\n%s", want, table)
		}
	}
}

func TestBenchTimesTheParts(t *testing.T) {
	if kernels := cpu.Available()[0]; !strings.HasPrefix(kernels, "avx") {
		t.Skipf("the %s kernels have no probes", kernels)
	}
	args := strings.Fields("bench --parts --threads 1 --backend cpu --time 0s --shape step-128 --shape 3,5,2,2,4,9,ragged")
	var report bench.Report
	must.Succeed(t, json.Unmarshal([]byte(command(t, "", append(args, "--json")...).succeeds(t)), &report))
	for _, r := range report.Results {
		if len(r.Parts) != 3 || len(r.Timings) != 1 || r.Speedup != 0 {
			t.Errorf("%s has the parts %v beside %v", r.Name, r.Parts, r.Timings)
		}
	}
	if table := command(t, "", args...).succeeds(t); len(report.Results) != 2 || !strings.Contains(table, "products  activations  waits") {
		t.Errorf("%d results, and the table\n%s", len(report.Results), table)
	}
}

func TestBenchRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"--batch 2":                 "need a MODEL",
		"--layers 2":                "need a MODEL",
		"m --shape step-128":        "not both",
		"m --batch 0":               "--batch is 0",
		"m --steps -1":              "--steps is -1",
		"--time -1s":                "--time is -1s",
		"--train --precision int16": "always in float32",
		"--parts":                   "give --threads 1",
		"--threads -1":              "--threads is -1",
		"--shape seq-33":            "seq-32",
		"--shape 1,1,1,3,1,1":       "1 or 2",
	} {
		command(t, "", strings.Fields("bench "+line)...).fails(t, wrongUsage, want)
	}
	command(t, "", strings.Fields("bench --parts --threads 1 --backend gonum")...).fails(t, failure, "avx512 or avx2")
	command(t, "", "bench", "absent.lstm").fails(t, failure, "absent.lstm")
	command(t, "", "bench", smallModel(t), "--batch", "2000000000").fails(t, failure, "smaller batch")
}
