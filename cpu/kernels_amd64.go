//go:build !noasm

package cpu

import "golang.org/x/sys/cpu"

const avx512Lanes, avx2Lanes = 16, 8

func assemblyKernels() []kernels {
	var found []kernels
	if cpu.X86.HasAVX512 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		found = append(found, kernels{"avx512", avx512Lanes, cpu.X86.HasAVX512VNNI})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		found = append(found, kernels{"avx2", avx2Lanes, true})
	}
	return found
}

// run does a job. It calls the kernels by name so that the job can stay on the stack.
func (k kernels) run(j *job) {
	switch k.lanes {
	case avx512Lanes:
		if announce(j, k.lanes); j.rounds() {
			runRoundedAVX512(j)
		} else {
			runAVX512(j)
		}
	case avx2Lanes:
		if announce(j, k.lanes); j.rounds() {
			runRoundedAVX2(j)
		} else {
			runAVX2(j)
		}
	default:
		runPortable(j, k.lanes)
	}
}

func (k kernels) activate(a *activation, values []float32) {
	switch announceWrite(values); k.lanes {
	case avx512Lanes:
		activateAVX512(a, values)
	case avx2Lanes:
		activateAVX2(a, values)
	default:
		activatePortable(a, values)
	}
}

func (k kernels) rectify(r *rectifier, values []float32) {
	switch announceWrite(values); k.lanes {
	case avx512Lanes:
		rectifyAVX512(r, values)
	case avx2Lanes:
		rectifyAVX2(r, values)
	default:
		rectifyPortable(r, values)
	}
}

func (k kernels) exponentiate(row []float32, logs bool) float32 {
	switch announceWrite(row); k.lanes {
	case avx512Lanes:
		return exponentiateAVX512(row, logs)
	case avx2Lanes:
		return exponentiateAVX2(row, logs)
	default:
		return exponentiatePortable(row, logs)
	}
}

func (k kernels) unwind(j *unwinding) {
	switch announceUnwinding(j); k.lanes {
	case avx512Lanes:
		unwindAVX512(j)
	case avx2Lanes:
		unwindAVX2(j)
	default:
		unwindPortable(j)
	}
}

func (k kernels) adam(a *adam, weights, gradient, m, v []float32) {
	announceRead(gradient)
	switch announceWrite(weights, m, v); k.lanes {
	case avx512Lanes:
		adamAVX512(a, weights, gradient, m, v)
	case avx2Lanes:
		adamAVX2(a, weights, gradient, m, v)
	default:
		adamPortable(a, weights, gradient, m, v)
	}
}

// Each of these equals the function whose name ends in Portable instead.

//go:noescape
func runAVX512(j *job)

//go:noescape
func runAVX2(j *job)

// These two are the same kernel with room for terms in 16-bit integers.

//go:noescape
func runRoundedAVX512(j *job)

//go:noescape
func runRoundedAVX2(j *job)

//go:noescape
func activateAVX512(a *activation, values []float32)

//go:noescape
func activateAVX2(a *activation, values []float32)

//go:noescape
func rectifyAVX512(r *rectifier, values []float32)

//go:noescape
func rectifyAVX2(r *rectifier, values []float32)

//go:noescape
func exponentiateAVX512(row []float32, logs bool) (total float32)

//go:noescape
func exponentiateAVX2(row []float32, logs bool) (total float32)

//go:noescape
func unwindAVX512(j *unwinding)

//go:noescape
func unwindAVX2(j *unwinding)

//go:noescape
func adamAVX512(a *adam, weights, gradient, m, v []float32)

//go:noescape
func adamAVX2(a *adam, weights, gradient, m, v []float32)
