//go:build !noasm

package cpu

import "golang.org/x/sys/cpu"

const avx512Lanes, avx2Lanes = 16, 8

func assemblyKernels() []kernels {
	var found []kernels
	if cpu.X86.HasAVX512 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		found = append(found, kernels{"avx512", avx512Lanes})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		found = append(found, kernels{"avx2", avx2Lanes})
	}
	return found
}

// run does a job. It calls the kernels by name so that the job can stay on the stack.
func (k kernels) run(j *job) {
	switch k.lanes {
	case avx512Lanes:
		announce(j, k.lanes)
		runAVX512(j)
	case avx2Lanes:
		announce(j, k.lanes)
		runAVX2(j)
	default:
		runPortable(j, k.lanes)
	}
}

// runAVX512 equals runPortable(j, avx512Lanes).
//
//go:noescape
func runAVX512(j *job)

// runAVX2 equals runPortable(j, avx2Lanes).
//
//go:noescape
func runAVX2(j *job)
