//go:build noasm || !amd64

package cpu

func assemblyKernels() []kernels { return nil }

func (k kernels) run(j *job) { runPortable(j, k.lanes) }
