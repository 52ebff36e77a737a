//go:build !noasm

package bench

// probes holds the loops that measure the machine, by the name of the CPU kernels whose vectors they use.
var probes = map[string]probe{
	"avx2":   {12 * 8, multiplyAVX2, readAVX2},
	"avx512": {12 * 16, multiplyAVX512, readAVX512},
}

func multiplyAVX2(n int)

func multiplyAVX512(n int)

//go:noescape
func readAVX2(n int, from *byte)

//go:noescape
func readAVX512(n int, from *byte)
