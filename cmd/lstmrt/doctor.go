package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	syscpu "golang.org/x/sys/cpu"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/cpu"
	"github.com/lstmrt/lstmrt/cudnn"
)

type doctorCommand struct {
	JSON   bool        `help:"Print JSON."`
	Tuning TuningFlags `embed:""`
}

func (*doctorCommand) Help() string {
	return `Each backend runs a small model, and is compared with a float64 reference. The command fails if one of them errs or disagrees. Having no GPU is not a failure, but having one that cannot be used is.

Example:

	lstmrt doctor --device 1`
}

type diagnosis struct {
	Platform string            `json:"platform"`
	Versions map[string]string `json:"versions"`
	Cores    int               `json:"cores"`
	Features []string          `json:"cpu_features"`
	Kernels  []string          `json:"cpu_kernels"` // best first
	GPU      *cudnn.Info       `json:"gpu,omitzero"`
	NoGPU    string            `json:"no_gpu,omitzero"` // the reason
	Tests    []testResult      `json:"self_tests"`
}

type testResult struct {
	Backend string `json:"backend"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
}

func (d *doctorCommand) Run(ctx context.Context, c *console) error {
	report := diagnosis{
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Versions: versions(),
		Cores: runtime.GOMAXPROCS(0), Features: cpuFeatures(), Kernels: cpu.Available(),
	}
	backends := []string{"cpu", "gonum", "auto"}
	info, err := describeGPU(d.Tuning.Device)
	if err == nil {
		report.GPU = &info
	} else {
		report.NoGPU = err.Error()
	}
	if !errors.Is(err, cudnn.ErrNoGPU) {
		backends = append(backends, "cudnn")
	}
	var failed error
	for _, backend := range backends {
		detail, err := selfTest(ctx, d.Tuning.TF32, append(d.Tuning.options(), lstmrt.WithBackend(backend)))
		if err != nil {
			detail, failed = err.Error(), errors.Join(failed, fmt.Errorf("the %s backend failed its self-test: %w", backend, err))
		}
		report.Tests = append(report.Tests, testResult{backend, err == nil, detail})
	}
	if d.JSON {
		return errors.Join(failed, printJSON(c.out, report))
	}
	return errors.Join(failed, report.print(c.out))
}

func describeGPU(device int) (cudnn.Info, error) {
	gpu, err := cudnn.Open(cudnn.Options{Device: device})
	if err != nil {
		return cudnn.Info{}, err
	}
	info := gpu.Info()
	return info, gpu.Close()
}

func versions() map[string]string {
	found := map[string]string{"go": runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		found["lstmrt"] = build.Main.Version
		for _, module := range build.Deps {
			if module.Path == "gonum.org/v1/gonum" {
				found["gonum"] = module.Version
			}
		}
	}
	return found
}

// cpuFeatures lists the vector extensions that matter for speed.
func cpuFeatures() []string {
	has := map[string]bool{
		"avx2": syscpu.X86.HasAVX2, "fma": syscpu.X86.HasFMA,
		"avx512f": syscpu.X86.HasAVX512F, "avx512dq": syscpu.X86.HasAVX512DQ, "avx512vl": syscpu.X86.HasAVX512VL,
		"neon": syscpu.ARM64.HasASIMD, "sve": syscpu.ARM64.HasSVE,
	}
	maps.DeleteFunc(has, func(_ string, present bool) bool { return !present })
	return slices.Sorted(maps.Keys(has))
}

func (d diagnosis) print(w io.Writer) error {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%-13s %s\n", label, printableLines(value)) }
	for _, name := range slices.Sorted(maps.Keys(d.Versions)) {
		line(name, d.Versions[name])
	}
	line("CPU", strings.Join(append([]string{d.Platform, count(d.Cores, "core")}, d.Features...), ", "))
	line("CPU kernels", strings.Join(d.Kernels, ", "))
	if d.GPU == nil {
		line("GPU", d.NoGPU)
	} else {
		line("GPU", fmt.Sprintf("%s, compute capability %s, %d MiB", d.GPU.Name, d.GPU.Capability, d.GPU.MemoryBytes>>20))
		line("CUDA driver", d.GPU.Driver)
		line("cuDNN", d.GPU.CUDNN)
	}
	printTable(&text, "BACKEND\tSELF-TEST\tDETAIL", d.Tests, func(_ int, t testResult) []any {
		return []any{t.Backend, map[bool]string{true: "ok", false: "FAILED"}[t.OK], t.Detail}
	})
	_, err := io.WriteString(w, text.String())
	return err
}
