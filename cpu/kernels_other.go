//go:build noasm || !(amd64 || arm64)

package cpu

func assemblyKernels() []kernels { return nil }

func (k kernels) run(j *job) { runPortable(j, k.lanes) }

func (kernels) activate(a *activation, values []float32) { activatePortable(a, values) }

func (kernels) rectify(r *rectifier, values []float32) { rectifyPortable(r, values) }

func (kernels) exponentiate(row []float32, logs bool) float32 { return exponentiatePortable(row, logs) }

func (kernels) unwind(j *unwinding) { unwindPortable(j) }

func (kernels) adam(a *adam, weights, gradient, m, v []float32) {
	adamPortable(a, weights, gradient, m, v)
}
