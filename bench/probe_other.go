//go:build noasm || !amd64

package bench

var probes map[string]probe
