//go:build !noasm

package cpu

const neonLanes = 4

// Go itself needs NEON on arm64, so there is nothing to detect.
func assemblyKernels() []kernels { return []kernels{{name: "neon", lanes: neonLanes}} }

func (k kernels) run(j *job) {
	if k.lanes == neonLanes {
		announce(j, k.lanes)
		runNEON(j)
	} else {
		runPortable(j, k.lanes)
	}
}

func (k kernels) activate(a *activation, values []float32) {
	if announceWrite(values); k.lanes == neonLanes {
		activateNEON(a, values)
	} else {
		activatePortable(a, values)
	}
}

func (k kernels) rectify(r *rectifier, values []float32) {
	if announceWrite(values); k.lanes == neonLanes {
		rectifyNEON(r, values)
	} else {
		rectifyPortable(r, values)
	}
}

func (k kernels) exponentiate(row []float32, logs bool) float32 {
	if announceWrite(row); k.lanes == neonLanes {
		return exponentiateNEON(row, logs)
	}
	return exponentiatePortable(row, logs)
}

func (k kernels) unwind(j *unwinding) {
	if announceUnwinding(j); k.lanes == neonLanes {
		unwindNEON(j)
	} else {
		unwindPortable(j)
	}
}

func (k kernels) adam(a *adam, weights, gradient, m, v []float32) {
	announceRead(gradient)
	if announceWrite(weights, m, v); k.lanes == neonLanes {
		adamNEON(a, weights, gradient, m, v)
	} else {
		adamPortable(a, weights, gradient, m, v)
	}
}

// Each of these equals the function whose name ends in Portable instead.

//go:noescape
func runNEON(j *job)

//go:noescape
func activateNEON(a *activation, values []float32)

//go:noescape
func rectifyNEON(r *rectifier, values []float32)

//go:noescape
func exponentiateNEON(row []float32, logs bool) (total float32)

//go:noescape
func unwindNEON(j *unwinding)

//go:noescape
func adamNEON(a *adam, weights, gradient, m, v []float32)
